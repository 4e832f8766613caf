"""Batches for the gain network: random cuts of noisy frames, and what they should become."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.ndimage

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.features.mel import mel_bins
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.models.views import Viewer, Views, is_outline
from kaldi_ns.training.spool import Spool

FRAMES = 9216  # In a batch.
_GROUPS = 4  # Feature settings in a batch.
# Frames in a cut, and how often. Short ones teach it to keep a fragment that has no context.
_LENGTHS = {12: 0.02, 24: 0.04, 48: 0.04, 96: 0.1, 192: 0.2, 384: 0.37, 768: 0.23}
# Steps within which the network may look ahead, as live input allows, and how often.
_REACHES = {0: 0.6, 2: 0.08, 4: 0.1, 6: 0.16, 12: 0.06}
_FLOOR = 33  # dB under the speech.
_GRAIN, _GRAIN_FRAMES = 1.5, 11  # The most nats of flicker, and the frames that it is judged in.
_OUTLINE_DEPTH, _DETAIL_DEPTH = 40, 30  # dB by which noise is to fall, at most.
# Until a live stream has heard speech, nothing says how loud its noise is beside that. So it is to
# fall by these nats at least, until the clean frames first pass the second figure.
_OPENING_DEPTH, _ONSET = 4.0, -4.0


class Examples(NamedTuple):
    """Recordings of one setting. A row has the noisy bins, the clean ones, and the labels."""

    features: FeatureOptions
    remove_talkers: bool
    recordings: Sequence[Floats] | Spool


class Group(NamedTuple):
    """Cuts of one setting. Each array starts with (cuts, frames) or (cuts, steps)."""

    features: FeatureOptions
    remove_talkers: bool
    views: Views
    noisy: Floats  # Log powers relative to the speech's level,
    wanted: Floats  # as these are.
    labels: Floats


class Batch(NamedTuple):
    groups: list[Group]
    reach: int  # The network sees nothing past each run of this many steps; 0 for no limit.


def draw_batch(examples: Sequence[Examples], rng: np.random.Generator) -> Batch:
    length, reach = (int(rng.choice(list(c), p=list(c.values()))) for c in (_LENGTHS, _REACHES))
    sizes = np.array([len(e.recordings) for e in examples])
    count = min(FRAMES // _GROUPS // length, 32)
    chosen = rng.choice(len(examples), _GROUPS, p=sizes / sizes.sum())
    return Batch([_group(examples[i], count, length, not reach, rng) for i in chosen], reach)


def _group(
    examples: Examples, count: int, length: int, whole: bool, rng: np.random.Generator
) -> Group:
    features, recordings, cuts = examples.features, examples.recordings, []
    bins, deepest = features.bins, _OUTLINE_DEPTH if is_outline(features) else _DETAIL_DEPTH
    for index in rng.integers(len(recordings), size=count):
        rows = np.array(recordings[index], np.float32)
        level, floor = _floor(rows[:, :bins], rows[:, bins : 2 * bins], features)
        start = rng.integers(max(len(rows) - length, 0) + 1) if rng.random() < 0.8 else 0
        rows = rows.take(np.arange(start, start + length), axis=0, mode="wrap")
        noisy, clean = np.hsplit(rows[:, : 2 * bins] - level, 2)
        tone = floor if is_outline(features) else floor + _grain(noisy)
        power = np.exp(clean) + np.exp(tone) + np.exp(noisy) * 10 ** (-deepest / 10)
        wanted = np.minimum(np.log(power), noisy)
        if not whole:
            spoken = np.maximum.accumulate(
                np.maximum(clean.mean(1) > _ONSET, rows[:, 2 * bins] > 0.5)
            )
            wanted = np.where(spoken[:, None], wanted, np.minimum(wanted, noisy - _OPENING_DEPTH))
        # Another microphone, so that no recording comes twice.
        colour = np.interp(np.linspace(0, 5, bins), np.arange(6), rng.normal(0, 0.3, 6))
        heard = float32(noisy + colour)
        viewer = Viewer(features).preview(heard) if whole else Viewer(features)
        cuts.append((*viewer(heard), heard, float32(wanted + colour), rows[:, 2 * bins :]))
    steps, excess, *rest = map(np.array, zip(*cuts, strict=True))
    return Group(features, examples.remove_talkers, Views(steps, excess), *rest)


def _grain(noisy: Floats) -> Floats:
    """How each bin flickers. A chain model hears words in a pause that is smoother than noise."""
    tracks = noisy.T.ravel()  # SciPy's median is quick in one dimension only.
    flicker = tracks - scipy.ndimage.median_filter(tracks, _GRAIN_FRAMES)
    return float32(flicker.clip(-_GRAIN, _GRAIN).reshape(noisy.T.shape).T)


def _floor(noisy: Floats, clean: Floats, features: FeatureOptions) -> tuple[Floats, Floats]:
    """The speech's level, and the (bins,) room tone under it that the network should aim for.

    Nothing in noisy speech shows how deep a very clean silence was.
    """
    loudness = clean.mean(1)
    loud = clean[np.argsort(loudness)[-(len(clean) // 6 + 1) :]].mean(0)
    level = np.maximum(loud.mean(), np.median(noisy.mean(1)) - 1)
    order = np.linspace(-1, 1, features.bins)
    colour = np.polyval(np.polyfit(order, loud - loud.mean(), 3), order)
    depth = _FLOOR * np.log(10) / 10
    return level, float32(0.5 * colour + 0.15 * mel_bins(features).white - depth)
