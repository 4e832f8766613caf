"""What `denoise-feats` and `compute-feats` share: labels in, and features and by-products out."""

import contextlib
import logging
from dataclasses import dataclass
from typing import Any, NamedTuple

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import InputError, prefixed
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.ctm import format_ctm, read_ctm
from kaldi_ns.io.reports import Report
from kaldi_ns.io.specifiers import open_output
from kaldi_ns.io.writer import writing
from kaldi_ns.pipeline.core import Pipeline, Request, Result
from kaldi_ns.pipeline.given_labels import checked_labels
from kaldi_ns.pipeline.loop import Loop
from kaldi_ns.pipeline.report import Tally

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableOptions(Options):
    COMMON = ("compress", "labels", "write_labels")

    compress: bool = option(False, "Write compressed features")
    labels: str | None = option(None, "CTM file of labels, in place of the label search")
    write_num_frames: str | None = option(None, "Table to write the numbers of frames to")
    write_labels: str | None = option(None, "CTM file to write the labels to")
    write_noise: str | None = option(None, "Table to write the noise estimates to")
    write_speech_probability: str | None = option(None, "Table of each frame's chance of speech")
    write_variance: str | None = option(None, "Table of the speech estimates' variances")


class Done(NamedTuple):
    features: Floats
    report: Report
    result: Result | None = None  # If by-products were asked for.


class FeatureOutput:
    """Denoises utterances, in any thread, and writes all that the options ask for."""

    def __init__(self, pipeline: Pipeline, values: Values) -> None:
        self._pipeline, self._options, self._labels = pipeline, TableOptions.among(values), None
        options, settings = self._options, pipeline.settings
        if options.labels:
            pipeline.check_takes_labels()
            labels = read_ctm(options.labels)
            with prefixed(options.labels):
                self._labels = checked_labels(labels, pipeline.models.labels.labels)
        elif options.write_labels and not settings.method.needs_labels:
            raise InputError(f"--method={settings.suppression.method} finds no labels to write")
        self._by_products = {
            "noise": (options.write_noise, "FloatMatrix"),
            "variance": (options.write_variance, "FloatMatrix"),
            "speech_probability": (options.write_speech_probability, "FloatVector"),
        }
        self._detailed = options.write_labels or any(s for s, _ in self._by_products.values())

    def denoise(self, request: Request) -> Done:
        if self._labels is not None:
            request = request._replace(labels=self._labels.get(request.key))
            if request.labels is None:
                log.warning(
                    f"{self._options.labels} has no labels for {request.key}, which goes without"
                )
        tally = Tally()
        result = self._pipeline.analyse(request, tally) if self._detailed else None
        features = result.features if result else self._pipeline.denoise(request, tally)
        return Done(features, tally.report(), result)

    def write_all(
        self, loop: Loop[Any, Done], wspecifier: str, durations: str | None = None
    ) -> dict[str, Report]:
        options, settings, reports = self._options, self._pipeline.settings, {}
        htk = settings.extractor.output_format == "htk"
        kind = "HtkMatrix" if htk else "CompressedMatrix" if options.compress else "FloatMatrix"
        tables = {"features": (wspecifier, kind), "frames": (options.write_num_frames, "Int32")}
        tables |= self._by_products | {"seconds": (durations, "Double")}
        with contextlib.ExitStack() as stack:
            writers = {n: stack.enter_context(writing(s, k)) for n, (s, k) in tables.items() if s}
            ctm = options.write_labels and stack.enter_context(open_output(options.write_labels))
            for key, (features, reports[key], result) in loop:
                values = dict(vars(result)) if result else {}
                values |= {"frames": len(features), "seconds": reports[key].seconds}
                values["features"] = (features, _htk_kind(settings.features)) if htk else features
                for name, write in writers.items():
                    write(key, values[name])
                if ctm and result:
                    ctm.write(format_ctm(key, result.labels, confidences=True))
        return reports


def _htk_kind(options: FeatureOptions) -> int:
    """HTK's code for MFCC or FBANK, with its flag for an energy or for C0, as Kaldi sets them."""
    return (0o6 if options.is_mfcc else 0o7) | (0o100 if options.has_energy else 0o20000)
