"""Denoising features as they arrive."""

import numpy as np
from numpy.typing import ArrayLike

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns._numeric.blas import one_thread
from kaldi_ns.errors import InputError
from kaldi_ns.features.checks import SAMPLE_FRAMES
from kaldi_ns.pipeline.core import Pipeline
from kaldi_ns.pipeline.reader import Frames
from kaldi_ns.pipeline.utterance import Utterance

_CHECKS = (200, 1000, SAMPLE_FRAMES)  # The features are judged when this many frames have come.


class Stream:
    """One live utterance, from `Denoiser.stream`. Chunk sizes do not change the output."""

    def __init__(self, pipeline: Pipeline, key: str, speaker: str | None) -> None:
        self._pipeline, self._key, self._speaker = pipeline, key, speaker
        self._utterance: Utterance | None = None
        self._waiting: Floats = np.empty((0, 0), np.float32)  # Features that have no answer yet.
        self._start: list[Floats] = []  # The first frames, until they have been judged.
        self._frames, self._finished = 0, False

    @one_thread
    def accept(self, features: ArrayLike) -> Floats:
        """Take (frames, columns) features, and return the denoised frames that are now ready."""
        reader, chunk, columns = self._pipeline.reader, np.asarray(features), self._waiting.shape[1]
        if self._finished:
            raise InputError("The stream has finished: start another")
        if chunk.ndim == 2 and not chunk.size:
            return chunk.astype(np.float32)
        chunk = reader.matrix(chunk)
        if columns not in (0, chunk.shape[1]):
            raise InputError(f"Expected (frames, {columns}) features, not the shape {chunk.shape}")
        self._judge(chunk)
        frames = Frames.of(chunk, reader.options(chunk.shape[1]))
        if self._utterance is None:
            self._utterance = self._pipeline.utterance(frames.options, self._key, self._speaker)
        self._waiting = np.concatenate([self._waiting.reshape(-1, chunk.shape[1]), chunk])
        return self._answered(self._utterance.accept(frames.log_mel))

    @one_thread
    def finish(self) -> Floats:
        """Return the frames that were waiting for look-ahead."""
        self._finished, start, self._start = True, self._start, []
        if start:
            self._pipeline.reader.check(np.concatenate(start))
        return self._answered(self._utterance.finish() if self._utterance else [])

    def _judge(self, chunk: Floats) -> None:
        if self._frames < SAMPLE_FRAMES:
            start, frames = [*self._start, chunk[:SAMPLE_FRAMES].copy()], self._frames + len(chunk)
            if any(self._frames < count <= frames for count in _CHECKS):
                start = [np.concatenate(start)]
                self._pipeline.reader.check(start[0], whole=frames >= SAMPLE_FRAMES)
            self._start, self._frames = start if frames < SAMPLE_FRAMES else [], frames

    def _answered(self, parts: list[Floats]) -> Floats:
        ready = [self._waiting[:0]]
        for speech in parts:
            features, self._waiting = np.split(self._waiting, [len(speech)])
            options = self._pipeline.reader.options(features.shape[1])
            ready.append(Frames.of(features, options).moved(speech))
        return np.concatenate(ready)
