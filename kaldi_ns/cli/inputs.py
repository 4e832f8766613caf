"""What the commands share in getting ready: their pipeline, their tables, and their safety."""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.config.options import Options, option, warn_of_unused
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import InputError, UtteranceError
from kaldi_ns.features.options import ExtractorOptions, FeatureOptions, SpeakerOptions
from kaldi_ns.io.files import refuse_overwriting
from kaldi_ns.io.specifiers import files_read, files_written
from kaldi_ns.io.tables import read_matrices
from kaldi_ns.io.text_tables import read_numbers, read_words
from kaldi_ns.labels.search import SearchOptions
from kaldi_ns.noise.options import NoiseOptions
from kaldi_ns.pipeline.core import Pipeline
from kaldi_ns.pipeline.loop import Loop
from kaldi_ns.pipeline.reader import Frames
from kaldi_ns.pipeline.settings import ModelOptions, Settings, SuppressionOptions
from kaldi_ns.vts.engine import EngineOptions

log = logging.getLogger(__name__)

Output = TypeVar("Output")

DENOISING: list[type[Options]] = [SuppressionOptions, ModelOptions]
DENOISING += [EngineOptions, NoiseOptions, SearchOptions]
EXTRACTION: list[type[Options]] = [FeatureOptions, SpeakerOptions, ExtractorOptions]
# The extractors' options that have done their work by the time that there are features.
SPENT = ExtractorOptions.names() - {"subtract_mean"}

_INPUT_OPTIONS = ("labels", "utt2spk", "vtln_map", "segments", "speech_model", "correction_model")


@dataclass(frozen=True)
class ThreadOptions(Options):
    num_threads: int = option(1, "Utterances to work on at once", within=(1, 256))


@dataclass(frozen=True)
class ChannelOptions(Options):
    channel: int = option(-1, "Channel to take; -1 expects mono", within=(-1, 1023))


def pipeline_of(values: Values, searches: bool = False, **forced: object) -> Pipeline:
    """`searches` if the command wants labels, whether or not the method does."""
    settings = Settings.of(values | forced)
    warn_of_unused(values.keys(), settings.unused(searches))
    return Pipeline(settings)


def protect_inputs(values: Values, inputs: Iterable[str], outputs: Iterable[str | None]) -> None:
    """Refuse to run if an output, or a `--write-` option, names a file that the command reads."""
    inputs = [*inputs, *(values.get(name) or "" for name in _INPUT_OPTIONS)]
    outputs = [*outputs, *(value for name, value in values.items() if name.startswith("write_"))]
    refuse_overwriting(
        [name for specifier in inputs for name in files_read(specifier)],
        [name for specifier in outputs for name in files_written(specifier or "")],
    )


class Speakers:
    """The tables of `--utt2spk` and `--vtln-map`."""

    def __init__(self, pipeline: Pipeline) -> None:
        options, adapted = pipeline.settings.speakers, pipeline.models.speech.speakers
        self.of = read_words(options.utt2spk) if options.utt2spk else {}
        self._warps = read_numbers(options.vtln_map) if options.vtln_map else None
        if adapted and not options.utt2spk:
            raise InputError("The speech model is adapted to speakers, so it needs --utt2spk")
        if adapted and (unknown := set(self.of.values()) - adapted.keys()):
            log.warning(f"{len(unknown)} speakers, such as {min(unknown)}, get the unadapted model")

    def warp(self, key: str) -> float | None:
        if self._warps is not None and self.of.get(key, key) not in self._warps:
            raise UtteranceError("--vtln-map has no warp factor for it")
        return (self._warps or {}).get(self.of.get(key, key))


def over_features(
    rspecifier: str,
    pipeline: Pipeline,
    work: Callable[[str, Frames, str | None], Output],
    threads: int = 1,
) -> Loop[Floats, Output]:
    """A loop that gives `work` each key of a table, with its checked features and its speaker."""
    speakers = Speakers(pipeline)

    def read(key: str, features: Floats) -> Output:
        frames = pipeline.reader.read(features, speakers.warp(key))
        return work(key, frames, speakers.of.get(key))

    return Loop(pipeline.reader.previewed(read_matrices(rspecifier)), read, threads)


def read_log_mel(
    rspecifier: str, pipeline: Pipeline
) -> tuple[FeatureOptions, Iterator[tuple[str, Floats]]]:
    """For training: the options that made a table, and each key with its frames."""
    utterances = iter(over_features(rspecifier, pipeline, lambda key, frames, speaker: frames))
    if (first := next(utterances, None)) is None:
        raise InputError(f"{rspecifier} has no usable features")
    options = pipeline.reader.options(first[1].features.shape[1])

    def frames() -> Iterator[tuple[str, Floats]]:
        for key, (_, seen, log_mel) in itertools.chain([first], utterances):
            if seen.bins != options.bins:
                raise InputError(f"{key} has {seen.bins} bins, and others have {options.bins}")
            yield key, log_mel

    return options, frames()
