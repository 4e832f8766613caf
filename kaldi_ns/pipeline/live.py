"""Denoising features and audio as they arrive.

Both streams work in pieces whose ends depend only on the input, so chunk sizes change nothing.
"""

import collections
import functools

import numpy as np
from numpy.typing import ArrayLike

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.errors import InputError
from kaldi_ns.features.checks import SAMPLE_FRAMES, checked_samples
from kaldi_ns.labels.changes import Change, ChangeFinder
from kaldi_ns.models.gains import Verdict
from kaldi_ns.pipeline.core import Pipeline
from kaldi_ns.pipeline.reader import Frames
from kaldi_ns.pipeline.utterance import Utterance

_CHECKS = (200, 1000, SAMPLE_FRAMES)  # The features are judged when this many frames have come.
_UNREAD_CHANGES = 1000  # That a stream keeps, for a caller who never asks.


class _Live:
    """What both streams have: an utterance, its changes of label, and an end."""

    _utterance: Utterance

    def __init__(self, shift: float) -> None:
        self._shift, self._finished = shift, False
        self._changes = collections.deque[Change](maxlen=_UNREAD_CHANGES)

    def changes(self) -> list[Change]:
        """Each beginning and end of speech or of a sound that was found since the last call."""
        return [self._changes.popleft() for _ in range(len(self._changes))]

    @functools.cached_property
    def _finder(self) -> ChangeFinder:
        return ChangeFinder(self._utterance.labels, self._shift)

    def _check_open(self) -> None:
        if self._finished:
            raise InputError("The stream has finished: start another")

    def _gains(self, log_mel: Floats | None) -> Floats:
        """The gains that more frames bring or, given None, all that are still due."""
        verdict: Verdict = (
            self._utterance.finish() if log_mel is None else self._utterance.accept(log_mel)
        )
        self._changes += self._finder.accept(verdict.chances)
        if log_mel is None:
            self._changes += self._finder.finish()
        return verdict.gains


class Stream(_Live):
    """Live features, from `Denoiser.stream`."""

    def __init__(self, pipeline: Pipeline, key: str, speaker: str | None) -> None:
        super().__init__(pipeline.settings.features.frame_shift / 1000)
        self._pipeline, self._key, self._speaker = pipeline, key, speaker
        self._waiting: Floats = np.empty((0, 0), np.float32)  # Features that have no answer yet,
        self._passed = 0  # of which this many have gone to the utterance.
        self._start: list[Floats] = []  # The first frames, until they have been judged.
        self._frames = 0

    def accept(self, features: ArrayLike) -> Floats:
        """Take (frames, columns) features, and return the denoised frames that are now ready."""
        self._check_open()
        reader, chunk, columns = self._pipeline.reader, np.asarray(features), self._waiting.shape[1]
        if chunk.ndim == 2 and not chunk.size:
            return chunk.astype(np.float32)
        chunk = reader.matrix(chunk)
        if columns not in (0, chunk.shape[1]):
            raise InputError(f"Expected (frames, {columns}) features, not the shape {chunk.shape}")
        self._judge(chunk)
        if not columns:
            try:
                self._options, self._waiting = reader.options(chunk.shape[1]), chunk[:0]
            except InputError:
                reader.check(chunk, whole=False)  # It may know why the width is wrong.
                raise
            self._utterance = self._pipeline.utterance(
                self._options, self._key, self._speaker, True
            )
        self._waiting, ready = np.concatenate([self._waiting, chunk]), [chunk[:0]]
        while len(self._waiting) - self._passed >= self._utterance.wanted:
            ready.append(self._pass_on(self._utterance.wanted))
        return np.concatenate(ready)

    def finish(self) -> Floats:
        """Return the frames that were waiting for look-ahead."""
        ready, start, self._start = [self._waiting[:0]], self._start, []
        if start:
            self._pipeline.reader.check(np.concatenate(start))
        if left := len(self._waiting) - self._passed:
            ready.append(self._pass_on(left))
        if self._frames and not self._finished:
            ready.append(self._answered(self._gains(None)))
        self._finished = True
        return np.concatenate(ready)

    def _judge(self, chunk: Floats) -> None:
        if self._frames < SAMPLE_FRAMES:
            start, frames = [*self._start, chunk[:SAMPLE_FRAMES].copy()], self._frames + len(chunk)
            if any(self._frames < count <= frames for count in _CHECKS):
                start = [np.concatenate(start)]
                self._pipeline.reader.check(start[0], whole=frames >= SAMPLE_FRAMES)
            self._start, self._frames = start if frames < SAMPLE_FRAMES else [], frames

    def _pass_on(self, count: int) -> Floats:
        frames = Frames.of(self._waiting[self._passed : self._passed + count], self._options)
        self._passed += count
        return self._answered(self._gains(frames.log_mel))

    def _answered(self, gains: Floats) -> Floats:
        features, self._waiting = self._waiting[: len(gains)], self._waiting[len(gains) :]
        self._passed -= len(gains)
        return Frames.of(features, self._options).moved(gains)


class AudioStream(_Live):
    """Live mono audio on any scale, from `Denoiser.audio_stream`."""

    def __init__(self, pipeline: Pipeline, rate: int, key: str) -> None:
        self._sound, self._utterance = pipeline.audio(rate, key, live=True)
        super().__init__(self._sound.shift)

    def accept(self, samples: ArrayLike) -> Floats:
        """Take any number of samples, and return the denoised ones that are now ready."""
        self._check_open()
        self._sound.take(checked_samples(samples))
        ready: list[Floats] = [np.empty(0, np.float32)]
        while self._sound.frames_ready >= self._utterance.wanted:
            ready.append(self._pass_on(self._utterance.wanted))
        return np.concatenate(ready)

    def finish(self) -> Floats:
        """Return the rest. In all, as many samples come out as went in, and aligned with them."""
        if self._finished:
            return np.empty(0, np.float32)
        self._finished, left = True, self._sound.frames_ready
        ready = [self._pass_on(left)] if left else []
        return np.concatenate([*ready, self._sound.apply(self._gains(None)), self._sound.finish()])

    def _pass_on(self, count: int) -> Floats:
        return self._sound.apply(self._gains(self._sound.frames(count)))
