"""The public entry point: features or audio in, the same without noise out."""

import copy
import functools
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kaldi_ns._numeric.arrays import Bools, Floats, float32, generator
from kaldi_ns._numeric.blas import one_thread
from kaldi_ns.errors import InputError, UtteranceError
from kaldi_ns.features import checks
from kaldi_ns.features.layout import layout_of
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io import model_files
from kaldi_ns.io.config import OptionParser
from kaldi_ns.io.files import PathLike
from kaldi_ns.labels import n_best
from kaldi_ns.labels.model import LabelModel
from kaldi_ns.labels.stretches import OTHER, Stretch, from_frames, to_frames
from kaldi_ns.noise.methods import METHODS
from kaldi_ns.pipeline import blocks
from kaldi_ns.pipeline.narrowband import is_narrowband
from kaldi_ns.pipeline.settings import Settings
from kaldi_ns.pipeline.stream import Stream
from kaldi_ns.pipeline.suppressor import Models, Suppressor


@dataclass(frozen=True, eq=False)
class Result:
    """Denoised features, and what was found on the way."""

    features: Floats  # (frames, columns)
    noise: Floats  # (frames, columns): the noise alone, as the same kind of features
    variance: Floats  # (frames, columns) of the model's estimate of the features
    speech_probability: Floats  # (frames,)
    labels: list[Stretch]  # Empty if the method used none.


class Denoiser:
    """Removes noise from Kaldi features, or from audio.

    Options are those of `kaldi-ns denoise-feats`, with `_` for `-`. They win over `config`, which
    is one or more Kaldi config files, such as the one that made the features.

    The result for an utterance depends only on it, its `key` and the options. A denoiser may be
    shared between threads, and pickled.
    """

    def __init__(self, *, config: PathLike | Iterable[PathLike] = (), **options: Any) -> None:
        parser = OptionParser(Settings.groups())
        for name in options:
            parser.kind(name)
        paths = [config] if isinstance(config, str | os.PathLike) else config
        options = parser.read_configs(paths) | options
        self.settings = Settings.of(**options)
        self._assumes_rate = not options.keys() & {"sample_frequency", "high_freq"}
        self._method = METHODS[self.settings.suppression.method]
        files, corrects = self.settings.models, self.settings.suppression.corrects
        self.models = Models(
            model_files.read_speech_model(files.speech_model),
            model_files.read_label_model(files.label_model)
            if self._method.needs_labels or files.label_model
            else None,
            model_files.read_correction(files.correction_model) if corrects else None,
        )
        self._trusts = False
        self._start()

    def __getstate__(self) -> dict[str, Any]:
        names = "settings", "models", "_method", "_assumes_rate", "_trusts"
        return {name: getattr(self, name) for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start()

    @one_thread
    def __call__(
        self,
        features: ArrayLike,
        key: str = "",
        *,
        speaker: str | None = None,
        labels: Iterable[Stretch] | None = None,
    ) -> Floats:
        """Denoise one utterance's (frames, columns) features, giving float32 of the same shape.

        `speaker` picks a speaker of an adapted speech model. `labels` replace the label search.
        """
        matrix, options, log_mel = self.read(features)
        (speech,) = self._run(log_mel, options, key, speaker, labels, detailed=False)
        return layout_of(options).moved(matrix, log_mel, speech)

    @one_thread
    def analyse(
        self,
        features: ArrayLike,
        key: str = "",
        *,
        speaker: str | None = None,
        labels: Iterable[Stretch] | None = None,
    ) -> Result:
        """Denoise as a call does, and also give the noise, the uncertainty and the labels."""
        matrix, options, log_mel = self.read(features)
        speech, noise, variance, voiced, *lanes = self._run(
            log_mel, options, key, speaker, labels, detailed=True
        )
        layout = layout_of(options)
        denoised = layout.moved(matrix, log_mel, speech)
        return Result(
            denoised,
            layout.moved(matrix, log_mel, noise),
            layout.variances(denoised, speech, variance),
            voiced,
            self._stretches(lanes[0] > 0.5, lanes[1]) if lanes else [],
        )

    @one_thread
    def labels(
        self, features: ArrayLike, *, speaker: str | None = None, count: int = 1
    ) -> list[list[Stretch]]:
        """Only search for labels. Gives up to `count` different answers, the best first."""
        _, options, log_mel = self.read(features)
        suppressor = self._suppressor(options, self._known(speaker), True)
        memory, confidences, answers = suppressor.no_memory, [], []
        for window in blocks.windows(log_mel):
            seen = log_mel[window.seen]
            hypotheses, confidence, level = suppressor.search.recognise(
                seen, memory.search_level, count, strict=True
            )
            memory = memory.after(memory._replace(search_level=level), window.advance, len(seen))
            confidences.append(confidence[window.inner])
            answers.append([h._replace(present=h.present[window.inner]) for h in hypotheses])
        confidence = np.concatenate(confidences)
        return [self._stretches(present, confidence) for present in n_best.joined(answers, count)]

    def audio(self, samples: ArrayLike, rate: int, key: str = "") -> Floats:
        """Denoise mono audio on any scale, giving float32 of the same length and timing."""
        audio = np.array(samples, np.float32)
        if audio.ndim != 1:
            raise InputError(f"Expected mono audio, not an array of shape {audio.shape}")
        peak = float(np.abs(audio).max(initial=0))
        scale = 32768 if peak <= 4 else 1  # Kaldi's floor under the logarithm assumes 16 bits.
        audio *= scale
        self.audio_in_place(audio, rate, key)
        return audio / scale

    @one_thread
    def audio_in_place(self, samples: Floats, rate: int, key: str = "") -> None:
        """As `audio`, for float32 or int16 samples on the 16-bit scale, with no second copy."""
        # These two import SciPy's FFT, which callers with features need not wait for.
        from kaldi_ns.features.extract import extract
        from kaldi_ns.features.resynthesis import analysis_options, apply_gains

        options = analysis_options(rate)
        log_mel = extract(samples, options, generator(self.settings.suppression.seed, key))
        if len(log_mel):
            checks.check_values(log_mel, options)
            (gains,) = self._run(log_mel, options, key, None, None, detailed=False)
            gains -= log_mel
            apply_gains(samples, gains, options, self.settings.suppression.mix_back)

    def stream(self, key: str = "", *, speaker: str | None = None) -> Stream:
        """Start denoising features as they arrive, looking at most 300 ms ahead."""

        def suppressor_for(columns: int) -> Suppressor:
            options = self._options(columns)
            return self._suppressor(options, self._known(speaker), self._method.needs_labels)

        rng = generator(self.settings.suppression.seed, key)
        return Stream(suppressor_for, self.check, self.settings.features.frame_shift, rng)

    def check(self, matrices: Sequence[Floats]) -> None:
        """Raise `InputError` if features are not of the stated kind. Several show more than one."""
        if self.settings.extractor.subtract_mean:
            raise InputError("Features made with --subtract-mean=true cannot be denoised")
        checks.check_sample(matrices, self.settings.features)
        if self._assumes_rate:
            self._check_rate(matrices)
        self._checked[matrices[0].shape[1]] += sum(map(len, matrices))

    def read(self, features: ArrayLike) -> tuple[Floats, FeatureOptions, Floats]:
        """Check features. Return them as float32, the options that made them, and their log-Mel."""
        matrix = np.asarray(features)
        if matrix.ndim != 2:
            raise InputError(f"Expected (frames, columns) features, not the shape {matrix.shape}")
        checks.check_values(matrix, self.settings.features)
        matrix = float32(matrix)
        # One look at a kind of features is enough, except at an utterance that looks normalised.
        unseen = self._checked[matrix.shape[1]] < checks.SAMPLE_FRAMES
        if not self._trusts and (unseen or checks.is_centred(matrix)):
            self.check([matrix])
        options = self._options(matrix.shape[1])
        return matrix, options, layout_of(options).log_mel(matrix)

    def trusting(self) -> "Denoiser":
        """A copy that skips the checks, for features that are known to follow the options."""
        trusting = copy.copy(self)
        trusting._trusts = True
        return trusting

    @property
    def label_names(self) -> list[str]:
        """The labels of the label model, the target voice first."""
        return self._label_model.labels

    def suppressor(self, options: FeatureOptions) -> Suppressor:
        """The part that works on blocks of log-Mel frames, for training."""
        return self._suppressor(options, None, self._method.needs_labels)

    def _start(self) -> None:
        self._checked = Counter[int]()  # Frames that passed the checks, by their width.
        self._options = functools.cache(self._options_for)
        self._suppressor = functools.lru_cache(maxsize=16)(self._new_suppressor)

    def _check_rate(self, matrices: Sequence[Floats]) -> None:
        options = self._options(matrices[0].shape[1])

        def has_speech(log_mel: Floats) -> bool:
            suppressor = self._suppressor(options, None, True)
            found = suppressor.search.recognise(log_mel, suppressor.no_memory.search_level)
            return bool(found.confidence[:, 0].mean() > 0.2)

        utterances = [layout_of(options).log_mel(m[: checks.SAMPLE_FRAMES]) for m in matrices]
        if is_narrowband(utterances, self.models.speech, options, has_speech):
            raise InputError(
                "The features seem to be of 8 kHz audio. Pass the config file that made them with "
                "--config, or give --sample-frequency (16000, if that is right after all)"
            )

    def _options_for(self, columns: int) -> FeatureOptions:
        options = checks.options_for_width(self.settings.features, columns)
        checks.check_width(options, columns)
        return options

    def _known(self, speaker: str | None) -> str | None:
        return speaker if speaker in self.models.speech.speakers else None

    def _new_suppressor(
        self, options: FeatureOptions, speaker: str | None, labelled: bool
    ) -> Suppressor:
        models = self.models._replace(labels=self._label_model if labelled else None)
        return Suppressor(models.for_speaker(speaker), replace(self.settings, features=options))

    @functools.cached_property
    def _label_model(self) -> LabelModel:
        """A method that needs no labels loads their model only if it is asked for some."""
        return self.models.labels or model_files.read_label_model()

    def _run(
        self,
        log_mel: Floats,
        options: FeatureOptions,
        key: str,
        speaker: str | None,
        labels: Iterable[Stretch] | None,
        detailed: bool,
    ) -> Sequence[Floats]:
        if labels is not None and not self._method.takes_labels:
            raise InputError(f"--method={self.settings.suppression.method} cannot use labels")
        labelled = labels is not None or self._method.needs_labels
        suppressor = self._suppressor(options, self._known(speaker), labelled)
        given = None if labels is None else self._lanes(list(labels), len(log_mel))
        memory, rng = suppressor.no_memory, generator(self.settings.suppression.seed, key)

        def process(window: blocks.Window) -> list[Floats]:
            nonlocal memory
            seen = log_mel[window.seen]
            lanes = None if given is None else given[window.seen]
            analysis = suppressor.analyse(seen, lanes, memory, rng)
            if window.own.stop < len(log_mel):
                memory = memory.after(analysis.found, window.advance, len(seen))
            speech = suppressor.denoise(seen, analysis)
            return [speech, *suppressor.by_products(analysis)] if detailed else [speech]

        return blocks.stitched(log_mel, process)

    def _lanes(self, labels: list[Stretch], frames: int) -> Floats:
        unknown = {stretch.label for stretch in labels} - set(self.label_names)
        if unknown and OTHER not in self.label_names:
            raise InputError(f"The label model has neither '{min(unknown)}' nor '{OTHER}'")
        # Times in other units, or from the start of a recording, would leave no speech at all.
        last, seconds = max((stretch.start for stretch in labels), default=0), frames * self._shift
        if last > seconds + 0.5:
            raise UtteranceError(f"a label starts at {last:g} s, but it lasts {seconds:g} s")
        return to_frames(labels, self.label_names, frames, self._shift)

    def _stretches(self, present: Bools, confidence: Floats) -> list[Stretch]:
        return from_frames(present, confidence, self.label_names, self._shift)

    @property
    def _shift(self) -> float:
        return self.settings.features.frame_shift / 1000
