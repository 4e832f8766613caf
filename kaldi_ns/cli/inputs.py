"""What the commands share in getting ready: their pipeline, their tables, and their safety."""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import InputError, UtteranceError
from kaldi_ns.features.options import ExtractorOptions, FeatureOptions, SpeakerOptions
from kaldi_ns.io.files import refuse_overwriting
from kaldi_ns.io.sound import Audio
from kaldi_ns.io.sources import audio_of
from kaldi_ns.io.specifiers import files_read, files_written, is_folder
from kaldi_ns.io.tables import read_entries
from kaldi_ns.io.text_tables import read_numbers, read_words
from kaldi_ns.pipeline.core import Pipeline, Request
from kaldi_ns.pipeline.extraction import frames_of
from kaldi_ns.pipeline.loop import Loop
from kaldi_ns.pipeline.models import model_paths
from kaldi_ns.pipeline.settings import ModelOptions, Settings

log = logging.getLogger(__name__)


EXTRACTION: list[type[Options]] = [FeatureOptions, SpeakerOptions, ExtractorOptions]
# The extractors' options that have done their work by the time that there are features.
SPENT = ExtractorOptions.names() - {"subtract_mean", "output_format"}

_INPUT_OPTIONS = ("labels", "utt2spk", "vtln_map", "segments")
_DETAILS = {"write_labels", "write_noise", "write_variance"}
_WIDEBAND = 16000


@dataclass(frozen=True)
class ThreadOptions(Options):
    num_threads: int = option(1, "Utterances to work on at once", within=(1, 256))


@dataclass(frozen=True)
class ChannelOptions(Options):
    channel: int = option(-1, "Channel to take; -1 expects mono", within=(-1, 1023))


def pipeline_of(values: Values, searches: bool = False, **forced: object) -> Pipeline:
    """`searches` if the command wants labels, whether or not the method does."""
    pipeline = Pipeline(Settings.of(values | forced))
    pipeline.warn_of_unused(values.keys(), searches or bool(_DETAILS & values.keys()), searches)
    return pipeline


def protect_inputs(values: Values, inputs: Sequence[str], outputs: Iterable[str | None]) -> None:
    """Refuse to run if an output, or a `--write-` option, names a file that the command reads."""
    folders = [Path(name) for name in inputs if is_folder(name)]
    inputs = [*inputs, *(str(path) for folder in folders for path in folder.rglob("*"))]
    inputs = [*inputs, *(values.get(name) or "" for name in _INPUT_OPTIONS)]
    outputs = [*outputs, *(value for name, value in values.items() if name.startswith("write_"))]
    files = [*values.get("config", ()), *map(str, model_paths(ModelOptions.among(values)))]
    refuse_overwriting(
        files + [name for specifier in inputs for name in files_read(specifier)],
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


def over_features[Output](
    rspecifier: str, pipeline: Pipeline, work: Callable[[Request], Output], threads: int = 1
) -> Loop[Any, Output]:
    """A loop that gives `work` each utterance of a table, checked."""
    speakers = Speakers(pipeline)

    def read(key: str, features: Floats) -> Output:
        frames = pipeline.reader.read(features, speakers.warp(key))
        return work(Request(frames, key, speakers.of.get(key)))

    return Loop(pipeline.reader.previewed(read_entries(rspecifier)), read, threads)


def over_features_or_audio[Output](
    source: str, pipeline: Pipeline, work: Callable[[Request], Output], threads: int = 1
) -> Loop[Any, Output]:
    """As `over_features`, but also for an audio file, a folder or a wav.scp, at any rate."""
    if (recordings := audio_of(source)) is None:
        return over_features(source, pipeline, work, threads)
    speakers, stated = Speakers(pipeline), pipeline.settings

    def extract(key: str, audio: Audio) -> Output:
        rate = min(max(audio.rate, 4000), _WIDEBAND)
        settings = stated.with_defaults({"sample_frequency": rate, "allow_downsample": True})
        frames = frames_of(key, audio, settings, speakers.warp(key))
        return work(Request(frames, key, speakers.of.get(key)))

    return Loop(recordings, extract, threads)


def read_log_mel(
    rspecifier: str, pipeline: Pipeline
) -> tuple[FeatureOptions, Iterator[tuple[str, Floats]]]:
    """For training: the options that made a table, and each key with its frames."""
    utterances = iter(over_features(rspecifier, pipeline, lambda request: request.frames))
    first = next(utterances)
    options = pipeline.reader.options(first[1].features.shape[1])

    def frames() -> Iterator[tuple[str, Floats]]:
        for key, (_, seen, log_mel) in itertools.chain([first], utterances):
            if seen.bins != options.bins:
                raise InputError(f"{key} has {seen.bins} bins, and others have {options.bins}")
            yield key, log_mel

    return options, frames()
