"""Settings and models, put together. The commands and `Denoiser` are faces of this."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from kaldi_ns._numeric.arrays import Bools, Floats, generator
from kaldi_ns._numeric.blas import one_thread
from kaldi_ns.errors import InputError
from kaldi_ns.features.checks import check_values
from kaldi_ns.features.layout import layout_of
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.labels.stretches import Stretch, from_frames
from kaldi_ns.pipeline.given_labels import lanes_of
from kaldi_ns.pipeline.models import Models
from kaldi_ns.pipeline.rate import is_narrowband
from kaldi_ns.pipeline.reader import FeatureReader, Frames
from kaldi_ns.pipeline.settings import Settings
from kaldi_ns.pipeline.suppressor import Suppressor
from kaldi_ns.pipeline.utterance import Utterance


@dataclass(frozen=True, eq=False)
class Result:
    """Denoised features, and what was found on the way."""

    features: Floats  # (frames, columns)
    noise: Floats  # (frames, columns): the noise alone, as the same kind of features
    variance: Floats  # (frames, columns) of the model's estimate of the features
    speech_probability: Floats  # (frames,)
    labels: list[Stretch]  # Empty if the method used none.


class Pipeline:
    """Takes what its `reader` has read, and labels that were checked. Threads can share it."""

    def __init__(self, settings: Settings, models: Models | None = None) -> None:
        self.settings, self.models = settings, models or Models.read(settings)
        self.reader = FeatureReader(settings, self._is_narrowband)
        self._suppressor = functools.lru_cache(maxsize=32)(self._new_suppressor)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pipeline, (self.settings, self.models)

    def utterance(
        self, options: FeatureOptions, key: str = "", speaker: str | None = None
    ) -> Utterance:
        speaker = speaker if speaker in self.models.speech.speakers else None
        rng = generator(self.settings.suppression.seed, key)
        return Utterance(self._suppressor(options, speaker), rng)

    @one_thread
    def denoise(
        self,
        frames: Frames,
        key: str = "",
        speaker: str | None = None,
        labels: Sequence[Stretch] | None = None,
    ) -> Floats:
        utterance = self.utterance(frames.options, key, speaker)
        return frames.moved(utterance.denoise(frames.log_mel, self._lanes(frames, labels)))

    @one_thread
    def analyse(
        self,
        frames: Frames,
        key: str = "",
        speaker: str | None = None,
        labels: Sequence[Stretch] | None = None,
    ) -> Result:
        utterance = self.utterance(frames.options, key, speaker)
        speech, details = utterance.describe(frames.log_mel, self._lanes(frames, labels))
        denoised, present = frames.moved(speech), details.present > 0.5
        return Result(
            denoised,
            frames.moved(details.noise),
            layout_of(frames.options).variances(denoised, speech, details.variance),
            details.voiced,
            self._stretches(present, details.confidence) if present.size else [],
        )

    @one_thread
    def labels(
        self, frames: Frames, speaker: str | None = None, count: int = 1
    ) -> list[list[Stretch]]:
        utterance = self.utterance(frames.options, "", speaker)
        answers, confidence = utterance.search(frames.log_mel, count)
        return [self._stretches(present, confidence) for present in answers]

    @one_thread
    def filter(self, samples: Floats, rate: int, key: str = "") -> None:
        """Denoise mono float32 or int16 samples on the 16-bit scale, in place."""
        # These two import SciPy's FFT, which callers with features need not wait for.
        from kaldi_ns.features.extract import extract
        from kaldi_ns.features.resynthesis import analysis_options, apply_gains

        options = analysis_options(rate)
        log_mel = extract(samples, options, generator(self.settings.suppression.seed, key))
        if len(log_mel):
            check_values(log_mel, options)
            gains = self.utterance(options, key).denoise(log_mel)
            gains -= log_mel
            apply_gains(samples, gains, options, self.settings.suppression.mix_back)

    def check_takes_labels(self) -> None:
        if not self.settings.method.takes_labels:
            raise InputError(f"--method={self.settings.suppression.method} cannot use labels")

    def _new_suppressor(self, options: FeatureOptions, speaker: str | None) -> Suppressor:
        return Suppressor(
            self.models.for_speaker(speaker), replace(self.settings, features=options)
        )

    @one_thread
    def _is_narrowband(self, utterances: list[Floats], options: FeatureOptions) -> bool:
        def has_speech(log_mel: Floats) -> bool:
            return bool(self.utterance(options).search(log_mel, 1)[1][:, 0].mean() > 0.2)

        return is_narrowband(utterances, options, self.models.speech, has_speech)

    def _lanes(self, frames: Frames, labels: Sequence[Stretch] | None) -> Floats | None:
        if labels is None:
            return None
        return lanes_of(labels, self.models.labels.labels, len(frames.log_mel), self._shift)

    def _stretches(self, present: Bools, confidence: Floats) -> list[Stretch]:
        return from_frames(present, confidence, self.models.labels.labels, self._shift)

    @property
    def _shift(self) -> float:
        return self.settings.features.frame_shift / 1000
