"""Long and live input: overlapping blocks of frames, each handing its memory to the next."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kaldi_ns.arrays import Floats

_LONGEST = 1000  # Frames in a block, without its context.
_CONTEXT = 40  # Frames that a block also sees at each side.
_FADE = 20  # Frames at each side of a boundary over which one block gives way to the next.

_STREAM_HOP = 10
_STREAM_PAST = 400
LOOK_AHEAD_MS = 300


class Window(NamedTuple):
    seen: slice  # The frames that a block is given.
    own: slice  # Those among them that it answers for.

    @property
    def advance(self) -> int:
        return int(self.own.stop - self.own.start)

    @property
    def inner(self) -> slice:
        """`own`, counted from the start of `seen`."""
        return slice(self.own.start - self.seen.start, self.own.stop - self.seen.start)


def windows(frames: int) -> Iterator[Window]:
    """Equal blocks that cover a recording. A short utterance is one block."""
    count = -(-frames // _LONGEST)
    for start, stop in itertools.pairwise(frames * i // count for i in range(count + 1)):
        yield Window(
            slice(max(start - _CONTEXT, 0), min(stop + _CONTEXT, frames)), slice(start, stop)
        )


def stitched(frames: int, process: Callable[[Window], Sequence[Floats]]) -> Sequence[Floats]:
    """Process each window in turn, and join the results, whose rows are frames, without seams."""
    first, *rest = windows(frames)
    parts = process(first)
    if not rest:
        return parts
    results = [np.empty((frames, *part.shape[1:]), np.float32) for part in parts]
    for result, part in zip(results, parts, strict=True):
        result[first.seen] = part
    ramp = np.linspace(0, 1, 2 * _FADE + 2, dtype=np.float32)[1:-1]
    for window in rest:
        for result, part in zip(results, process(window), strict=True):
            old, new = result[window.own.start - _FADE : window.seen.stop], part[_CONTEXT - _FADE :]
            old[: len(ramp)] += (ramp * (new[: len(ramp)] - old[: len(ramp)]).T).T
            old[len(ramp) :] = new[len(ramp) :]
    return results


class SlidingWindows:
    """Windows over frames as they arrive. Where they fall depends only on the count of frames."""

    def __init__(self, frame_shift_ms: float) -> None:
        wait = int(LOOK_AHEAD_MS / frame_shift_ms)
        self._hop = max(1, min(_STREAM_HOP, wait // 3))
        self._ahead = wait + 1 - self._hop
        self._frames: Floats | None = None
        self._done = 0  # Of the frames that are held.

    def push(self, chunk: Floats) -> Iterator[tuple[Floats, Window]]:
        """Take more frames, and yield each window that they complete, with its frames."""
        held = self._frames = (
            chunk.copy() if self._frames is None else np.vstack([self._frames, chunk])
        )
        while self._done + self._hop + self._ahead <= len(held):
            yield self._next(held, self._hop)
        forgotten = max(self._done - _STREAM_PAST, 0)
        self._frames, self._done = held[forgotten:], self._done - forgotten

    def flush(self) -> Iterator[tuple[Floats, Window]]:
        if self._frames is not None and self._done < len(self._frames):
            yield self._next(self._frames, len(self._frames) - self._done)

    def _next(self, held: Floats, size: int) -> tuple[Floats, Window]:
        own = slice(self._done, self._done + size)
        seen = slice(max(own.start - _STREAM_PAST, 0), min(own.stop + self._ahead, len(held)))
        self._done = own.stop
        return held[seen], Window(seen, own)
