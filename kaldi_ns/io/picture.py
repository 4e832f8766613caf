"""A picture of an utterance: spectrograms above a lane for each label."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.errors import InputError
from kaldi_ns.features.mel import mel, mel_bins
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.files import PathLike, replacing
from kaldi_ns.labels.stretches import SPEECH, Stretch

_COLUMNS = 4000  # More frames than this cannot be told apart in the picture.
_DB = 10 / np.log(10)


def draw(
    path: PathLike,
    title: str,
    panels: Mapping[str, Floats],
    stretches: Sequence[Stretch],
    labels: Sequence[str],
    options: FeatureOptions,
) -> None:
    """Draw (frames, bins) log-Mel panels on one colour scale. The suffix gives the format."""
    kind = Path(path).suffix[1:].lower() or "png"
    if kind not in FigureCanvasAgg.get_supported_filetypes():
        raise InputError(f"Cannot draw a '{kind}' file: use png, pdf or svg")
    lanes = 0.2 * len(labels) + 0.1
    figure = Figure((10, 1.8 * len(panels) + lanes + 0.8), layout="constrained")
    *axes, lane_axis = figure.subplots(
        len(panels) + 1, sharex=True, height_ratios=[1.8] * len(panels) + [lanes]
    )
    frames, edges = len(next(iter(panels.values()))), mel_bins(options).edges
    step, seconds = 1 + frames // _COLUMNS, frames * options.frame_shift / 1000
    top = max(float(values.max()) for values in panels.values()) * _DB
    ticks = [hertz for hertz in (250, 1000, 2000, 4000, 16000) if edges[0] < mel(hertz) < edges[-1]]
    extent = 0, seconds, edges[:2].mean(), edges[-2:].mean()
    for axis, (name, values) in zip(axes, panels.items(), strict=True):
        decibels = values[::step].T * _DB - top
        image = axis.imshow(
            decibels, "magma", vmin=-60, vmax=0, aspect="auto", origin="lower", extent=extent
        )
        axis.set_title(name, loc="left")
        axis.set_yticks(mel(np.array(ticks)), ticks)
        axis.set_ylabel("Hz")
    figure.colorbar(image, ax=axes, label="dB under the peak", shrink=0.6)

    for row, label in enumerate(labels):
        spans = [(s.start, s.end - s.start) for s in stretches if s.label == label]
        lane_axis.broken_barh(spans, (row - 0.35, 0.7), color="C0" if label == SPEECH else "C1")
    # Without parse_math=False, a key or a label with dollar signs would be read as a formula.
    lane_axis.set_yticks(range(len(labels)), labels, parse_math=False)
    lane_axis.set(xlim=(0, seconds), ylim=(len(labels) - 0.5, -0.5), xlabel="Seconds")
    lane_axis.set_axisbelow(True)
    lane_axis.grid(axis="y", color="0.92")
    figure.suptitle(title, parse_math=False)
    with replacing(path) as draft:
        figure.savefig(draft, format=kind, dpi=100)
