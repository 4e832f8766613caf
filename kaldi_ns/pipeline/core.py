"""Settings and models, put together. The commands and `Denoiser` are faces of this."""

import functools
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from kaldi_ns._numeric.arrays import Bools, Floats
from kaldi_ns._numeric.blas import one_thread
from kaldi_ns.config.options import warn_of_unused
from kaldi_ns.errors import InputError
from kaldi_ns.features.layout import layout_of
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.features.resynthesis import Resynthesis, analysis_options
from kaldi_ns.labels.stretches import Stretch, from_frames, with_talkers_as_speech
from kaldi_ns.models.correction import TRAINED_UNDER
from kaldi_ns.models.gains import Verdict
from kaldi_ns.pipeline.given_labels import lanes_of
from kaldi_ns.pipeline.models import Models
from kaldi_ns.pipeline.rate import is_narrowband
from kaldi_ns.pipeline.reader import FeatureReader, Frames
from kaldi_ns.pipeline.report import Tally
from kaldi_ns.pipeline.settings import AUDIO_MIX_BACK, Settings
from kaldi_ns.pipeline.suppressor import Details
from kaldi_ns.pipeline.utterance import Tools, Utterance


@dataclass(frozen=True, eq=False)
class Result:
    """Denoised features, and what was found on the way."""

    features: Floats  # (frames, columns)
    noise: Floats  # (frames, columns): the noise alone, as the same kind of features
    variance: Floats  # (frames, columns) of the model's estimate of the features
    speech_probability: Floats  # (frames,)
    labels: list[Stretch]  # Empty if the method used none.


class Request(NamedTuple):
    """An utterance's features, and what else is known of it."""

    frames: Frames
    key: str = ""
    speaker: str | None = None
    labels: Sequence[Stretch] | None = None  # As `checked_labels` gives them.


class Pipeline:
    """Takes what its `reader` has read, and audio. Threads can share it."""

    def __init__(self, settings: Settings, models: Models | None = None) -> None:
        self.models = models or Models.read(settings)
        self.settings = (
            settings.with_defaults(TRAINED_UNDER) if self.models.correction else settings
        )
        self.reader = FeatureReader(settings, self._is_narrowband)
        self._tools = functools.lru_cache(maxsize=32)(self._new_tools)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pipeline, (self.settings, self.models)

    def warn_of_unused(
        self, given: Set[str], detailed: bool = False, searches: bool = False
    ) -> None:
        """Name options that do nothing, unless the caller wants details or labels."""
        models_run = bool(
            detailed or "labels" in given or self.models.taught or not self.models.network
        )
        unused = self.settings.unused(models_run, searches)
        if self.models.correction:
            unused["beside a correction of format version 1"] = {"restraint"}
        warn_of_unused(given, unused)

    def check_takes_labels(self) -> None:
        if not self.settings.method.takes_labels:
            raise InputError(f"--method={self.settings.suppression.method} cannot use labels")

    def utterance(
        self, options: FeatureOptions, key: str = "", speaker: str | None = None, live: bool = False
    ) -> Utterance:
        speaker = speaker if speaker in self.models.speech.speakers else None
        return Utterance(self._tools(options, speaker, False), key, live)

    def audio(self, rate: int, key: str, live: bool) -> tuple[Resynthesis, Utterance]:
        options = analysis_options(rate, fine=self.models.network is not None)
        return Resynthesis(options), Utterance(self._tools(options, None, True), key, live)

    def denoise(self, request: Request, tally: Tally | None = None) -> Floats:
        return request.frames.moved(self._judge(request, tally, False)[0].gains)

    def analyse(self, request: Request, tally: Tally | None = None) -> Result:
        frames, (verdict, details) = request.frames, self._judge(request, tally, True)
        assert details is not None
        denoised, present = frames.moved(verdict.gains), details.present > 0.5
        speech = frames.log_mel + verdict.gains
        return Result(
            denoised,
            frames.moved(details.noise),
            layout_of(frames.options).variances(denoised, speech, details.variance),
            verdict.chances[:, 0].copy(),
            self._stretches(present, details.confidence, frames) if present.size else [],
        )

    @one_thread
    def labels(self, request: Request, count: int = 1) -> list[list[Stretch]]:
        utterance = self.utterance(request.frames.options, request.key, request.speaker)
        answers, confidence = utterance.search(request.frames.log_mel, count)
        return [self._stretches(present, confidence, request.frames) for present in answers]

    @one_thread
    def _judge(
        self, request: Request, tally: Tally | None, detailed: bool
    ) -> tuple[Verdict, Details | None]:
        (_, options, log_mel), lanes = request.frames, None
        utterance = self.utterance(options, request.key, request.speaker)
        names = utterance.labels
        if request.labels is not None:
            names = self.models.labels.labels
            lanes = lanes_of(request.labels, names, len(log_mel), options.frame_shift / 1000)
            if not self.settings.suppression.remove_talkers:
                lanes = with_talkers_as_speech(lanes, names)
        verdict, details = utterance.whole(log_mel, lanes, detailed)
        if tally:
            tally.add(log_mel, verdict, options, names)
        return verdict, details

    def _new_tools(self, options: FeatureOptions, speaker: str | None, for_audio: bool) -> Tools:
        settings = replace(self.settings, features=options)
        share = (
            AUDIO_MIX_BACK if for_audio and not self.models.network else options.toolkit.mix_back
        )
        if settings.suppression.mix_back is None:
            settings = replace(settings, suppression=replace(settings.suppression, mix_back=share))
        return Tools(self.models.for_speaker(speaker), settings, for_audio)

    @one_thread
    def _is_narrowband(self, utterances: list[Floats], options: FeatureOptions) -> bool:
        def has_speech(log_mel: Floats) -> bool:
            return bool(self.utterance(options).search(log_mel, 1)[1][:, 0].mean() > 0.2)

        return is_narrowband(utterances, options, self.models.speech, has_speech)

    def _stretches(self, present: Bools, confidence: Floats, frames: Frames) -> list[Stretch]:
        return from_frames(
            present, confidence, self.models.labels.labels, frames.options.frame_shift / 1000
        )
