"""What `denoise-feats` and `compute-feats` share: labels in, and features and by-products out."""

import contextlib
import logging
from dataclasses import dataclass

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.cli.parsing import Values
from kaldi_ns.cli.utterances import read_speakers
from kaldi_ns.config.options import Options, option
from kaldi_ns.errors import InputError
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.ctm import format_ctm, read_ctm
from kaldi_ns.io.specifiers import open_output
from kaldi_ns.io.tables import Writer
from kaldi_ns.labels.stretches import SPEECH
from kaldi_ns.noise.methods import METHODS
from kaldi_ns.pipeline.denoiser import Denoiser, Result

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableOptions(Options):
    compress: bool = option(False, "Write compressed features")
    labels: str | None = option(None, "CTM file of labels, in place of the label search")
    write_num_frames: str | None = option(None, "Table to write the numbers of frames to")
    write_labels: str | None = option(None, "CTM file to write the labels to")
    write_noise: str | None = option(None, "Table to write the noise estimates to")
    write_speech_probability: str | None = option(None, "Table of each frame's chance of speech")
    write_variance: str | None = option(None, "Table of the speech estimates' variances")


class FeatureOutput(contextlib.ExitStack):
    """Denoises utterances, in any thread, and writes all that the options ask for."""

    def __init__(self, denoiser: Denoiser, values: Values) -> None:
        super().__init__()
        self._denoiser, self._options = denoiser, TableOptions.among(values)
        options, name = self._options, denoiser.settings.suppression.method
        if options.labels and not METHODS[name].takes_labels:
            raise InputError(f"--method={name} cannot use --labels")
        if options.write_labels and not (options.labels or METHODS[name].needs_labels):
            raise InputError(f"--method={name} finds no labels for --write-labels")
        self.speakers = read_speakers(denoiser)
        self._labels = read_ctm(options.labels) if options.labels else None
        # Labels that never name the target voice would have all of it removed.
        if self._labels is not None and not any(
            stretch.label == SPEECH for stretches in self._labels.values() for stretch in stretches
        ):
            raise InputError(f"{options.labels} has no '{SPEECH}', the label of the target voice")
        self._by_products = {
            "noise": (options.write_noise, "FloatMatrix"),
            "variance": (options.write_variance, "FloatMatrix"),
            "speech_probability": (options.write_speech_probability, "FloatVector"),
        }
        self._detailed = options.write_labels or any(s for s, _ in self._by_products.values())

    def denoise(self, key: str, features: Floats) -> Floats | Result:
        labels = None if self._labels is None else self._labels.get(key)
        if self._labels is not None and labels is None:
            log.warning(f"{self._options.labels} has no labels for {key}, which goes without")
        run = self._denoiser.analyse if self._detailed else self._denoiser
        return run(features, key, speaker=self.speakers.get(key), labels=labels)

    def open(self, wspecifier: str, htk: bool = False) -> "FeatureOutput":
        options = self._options
        kind = "HtkMatrix" if htk else "CompressedMatrix" if options.compress else "FloatMatrix"
        self._htk_kind = _htk_kind(self._denoiser.settings.features) if htk else None
        self._features = self.enter_context(Writer(wspecifier, kind))
        self._lengths = self._ctm = None
        if options.write_num_frames:
            self._lengths = self.enter_context(Writer(options.write_num_frames, "Int32"))
        if options.write_labels:
            self._ctm = self.enter_context(open_output(options.write_labels))
        self._writers = {
            name: self.enter_context(Writer(specifier, kind))
            for name, (specifier, kind) in self._by_products.items()
            if specifier
        }
        return self

    def write(self, key: str, output: Floats | Result) -> None:
        features = output.features if isinstance(output, Result) else output
        self._features.write(
            key, features if self._htk_kind is None else (features, self._htk_kind)
        )
        if self._lengths:
            self._lengths.write(key, len(features))
        for name, writer in self._writers.items():
            writer.write(key, getattr(output, name))
        if self._ctm and isinstance(output, Result):
            self._ctm.write(format_ctm(key, output.labels, confidences=True))


def _htk_kind(options: FeatureOptions) -> int:
    """HTK's code for MFCC or FBANK, with its flag for an energy or for C0, as Kaldi sets them."""
    return (0o6 if options.is_mfcc else 0o7) | (0o100 if options.has_energy else 0o20000)
