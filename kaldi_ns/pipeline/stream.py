"""Denoising features as they arrive."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns._numeric.blas import one_thread
from kaldi_ns.errors import InputError
from kaldi_ns.features.checks import check_values
from kaldi_ns.features.layout import layout_of
from kaldi_ns.pipeline.blocks import SlidingWindows, Window
from kaldi_ns.pipeline.suppressor import Memory, Suppressor

_CHECKED_FRAMES = 200  # The features are checked once, when this many have come.


class Stream:
    """One live utterance, from `Denoiser.stream`. Chunk sizes do not change the output."""

    def __init__(
        self,
        suppressor_for: Callable[[int], Suppressor],
        check: Callable[[Sequence[Floats]], None],
        frame_shift_ms: float,
        rng: np.random.Generator,
    ) -> None:
        self._suppressor_for, self._check, self._rng = suppressor_for, check, rng
        self._windows = SlidingWindows(frame_shift_ms)
        self._memory: Memory | None = None
        self._columns = 0
        self._checked = self._finished = False

    @one_thread
    def accept(self, features: ArrayLike) -> Floats:
        """Take (frames, columns) features, and return the denoised frames that are now ready."""
        chunk = float32(features)
        if self._finished:
            raise InputError("The stream has finished: start another")
        if chunk.ndim != 2 or self._columns not in (0, chunk.shape[1]):
            raise InputError(f"Expected (frames, {self._columns or 'columns'}), not {chunk.shape}")
        if not chunk.size:
            return chunk
        check_values(chunk, self._suppressor_for(chunk.shape[1]).settings.features)
        self._columns = chunk.shape[1]
        return self._denoise(self._windows.push(chunk))

    @one_thread
    def finish(self) -> Floats:
        """Return the frames that were waiting for look-ahead."""
        self._finished = True
        return self._denoise(self._windows.flush())

    def _denoise(self, windows: Iterable[tuple[Floats, Window]]) -> Floats:
        ready: list[Floats] = [np.empty((0, self._columns), np.float32)]
        for features, window in windows:
            if not self._checked and (self._finished or len(features) >= _CHECKED_FRAMES):
                self._check([features])
                self._checked = True
            suppressor = self._suppressor_for(self._columns)
            layout, memory = (
                layout_of(suppressor.settings.features),
                self._memory or suppressor.no_memory,
            )
            log_mel = layout.log_mel(features)
            analysis = suppressor.analyse(log_mel, None, memory, self._rng)
            self._memory = memory.after(analysis.found, window.advance, len(features))
            speech = suppressor.denoise(log_mel, analysis)
            ready.append(layout.moved(features, log_mel, speech)[window.inner])
        return np.concatenate(ready)
