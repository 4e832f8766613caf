"""What `denoise-feats` and `compute-feats` share: labels in, and features and by-products out."""

import contextlib
import logging
from dataclasses import dataclass

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import InputError, prefixed
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.ctm import format_ctm, read_ctm
from kaldi_ns.io.specifiers import open_output
from kaldi_ns.io.tables import Writer
from kaldi_ns.pipeline.core import Pipeline, Result
from kaldi_ns.pipeline.given_labels import checked_labels
from kaldi_ns.pipeline.reader import Frames

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableOptions(Options):
    COMMON = ("compress", "labels", "write_num_frames", "write_labels")

    compress: bool = option(False, "Write compressed features")
    labels: str | None = option(None, "CTM file of labels, in place of the label search")
    write_num_frames: str | None = option(None, "Table to write the numbers of frames to")
    write_labels: str | None = option(None, "CTM file to write the labels to")
    write_noise: str | None = option(None, "Table to write the noise estimates to")
    write_speech_probability: str | None = option(None, "Table of each frame's chance of speech")
    write_variance: str | None = option(None, "Table of the speech estimates' variances")


class FeatureOutput(contextlib.ExitStack):
    """Denoises utterances, in any thread, and writes all that the options ask for."""

    def __init__(self, pipeline: Pipeline, values: Values) -> None:
        super().__init__()
        self._pipeline, self._options = pipeline, TableOptions.among(values)
        options, name = self._options, pipeline.settings.suppression.method
        if options.labels:
            pipeline.check_takes_labels()
        elif options.write_labels and not pipeline.settings.method.needs_labels:
            raise InputError(f"--method={name} finds no labels for --write-labels")
        self._labels = None
        if options.labels:
            labels = read_ctm(options.labels)
            with prefixed(options.labels):
                self._labels = checked_labels(labels, pipeline.models.labels.labels)
        self._by_products = {
            "noise": (options.write_noise, "FloatMatrix"),
            "variance": (options.write_variance, "FloatMatrix"),
            "speech_probability": (options.write_speech_probability, "FloatVector"),
        }
        self._detailed = options.write_labels or any(s for s, _ in self._by_products.values())

    def denoise(self, key: str, frames: Frames, speaker: str | None) -> Floats | Result:
        labels = None if self._labels is None else self._labels.get(key)
        if self._labels is not None and labels is None:
            log.warning(f"{self._options.labels} has no labels for {key}, which goes without")
        run = self._pipeline.analyse if self._detailed else self._pipeline.denoise
        return run(frames, key, speaker, labels)

    def open(self, wspecifier: str, htk: bool = False) -> "FeatureOutput":
        options = self._options
        kind = "HtkMatrix" if htk else "CompressedMatrix" if options.compress else "FloatMatrix"
        self._htk_kind = _htk_kind(self._pipeline.settings.features) if htk else None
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
