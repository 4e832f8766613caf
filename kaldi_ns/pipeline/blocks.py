"""Long input: overlapping blocks of frames, each handing its memory to the next."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.labels.stretches import runs

_LONGEST = 1000  # Frames in a block, without its context.
_CONTEXT = 40  # Frames that a block also sees at each side.
_FADE = 20  # Frames at each side of a boundary over which one block gives way to the next.
_RAMP = np.linspace(0, 1, 2 * _FADE + 2, dtype=np.float32)[1:-1]

_STEADY = 400  # Frames that a background must last to get blocks of its own,
_CHANGE = 1.0  # and the nats by which it must differ.
_STEP = 10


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


def windows(log_mel: Floats) -> Iterator[Window]:
    """Blocks that cover a recording, and that end where its background changes."""
    frames = len(log_mel)
    changes = _changes(log_mel) if frames > _LONGEST else []
    for begin, end in itertools.pairwise([0, *changes, frames]):
        count = -(-(end - begin) // _LONGEST)
        cuts = (begin + (end - begin) * i // count for i in range(count + 1))
        for start, stop in itertools.pairwise(cuts):
            seen = slice(max(start - _CONTEXT, 0), min(stop + _CONTEXT, frames))
            yield Window(seen, slice(start, stop))


def _changes(log_mel: Floats) -> list[int]:
    """Frames where the floor of the next few seconds differs from that of the last few.

    A block takes its background from its quietest frames, so it would miss the louder of two.
    """
    steps = log_mel[: len(log_mel) // _STEP * _STEP].reshape(-1, _STEP, log_mel.shape[1]).mean(1)
    span = _STEADY // _STEP
    floors = steps[: 1 - span].copy()
    for lag in range(1, span):
        np.minimum(floors, steps[lag : lag + len(floors)], out=floors)
    rise = floors[span:].mean(1) - floors[:-span].mean(1)
    # A rise shows from the moment that it happens, and a fall until that moment.
    found = [
        start + np.argmax(rise[start:stop] > 0.8 * rise[start:stop].max())
        for start, stop in runs(rise > _CHANGE)
    ]
    found += [
        stop - 1 - np.argmax(rise[start:stop][::-1] < 0.8 * rise[start:stop].min())
        for start, stop in runs(rise < -_CHANGE)
    ]
    changes = [0]
    for step in sorted(found):
        if (frame := int(step + span) * _STEP) - changes[-1] >= _STEADY:
            changes.append(frame)
    return changes[1:]


def stitched(frames: int, blocks: Iterable[tuple[Window, Sequence[Floats]]]) -> list[Floats]:
    """Join the results of each window, whose rows are the frames that it saw, without seams."""
    results: list[Floats] = []
    for window, parts in blocks:
        if not results:
            results = [np.empty((frames, *part.shape[1:]), np.float32) for part in parts]
        for result, part in zip(results, parts, strict=True):
            if window.own.start == 0:
                result[window.seen] = part
                continue
            old, new = result[window.own.start - _FADE : window.seen.stop], part[_CONTEXT - _FADE :]
            old[: len(_RAMP)] += (_RAMP * (new[: len(_RAMP)] - old[: len(_RAMP)]).T).T
            old[len(_RAMP) :] = new[len(_RAMP) :]
    return results
