"""Audio in memory, and audio that comes in blocks. Samples are on Kaldi's 16-bit scale."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaldi_ns.errors import UtteranceError

BLOCK = 1 << 18  # Samples of each channel.


class Audio(NamedTuple):
    samples: NDArray[Any]  # (channels, samples): int16 if the source is, or else float32
    rate: int

    @property
    def seconds(self) -> float:
        return float(self.samples.shape[1] / self.rate)

    def channel(self, number: int) -> Audio:
        return Audio(self.samples[_only(number, len(self.samples))], self.rate)

    def in_blocks(self) -> Sound:
        channels, length = self.samples.shape
        blocks = (self.samples[:, start : start + BLOCK] for start in range(0, length, BLOCK))
        return Sound(self.rate, channels, length, peak_of(self.samples), blocks)


class Sound(NamedTuple):
    """Audio whose size is known, and whose (channels, samples) blocks can be read once."""

    rate: int
    channels: int
    length: int
    peak: float  # No sample is larger. It is NaN if one is.
    blocks: Iterator[NDArray[Any]]

    def whole(self) -> Audio:
        return Audio(next(self.in_parts([self.length])), self.rate)

    def channel(self, number: int) -> Sound:
        rows = _only(number, self.channels)
        return self._replace(channels=1, blocks=(block[rows] for block in self.blocks))

    def excerpts(self, spans: Sequence[tuple[int, int]]) -> Iterator[Audio]:
        """The samples from each start to its stop. Only what later spans need is held."""
        if list(spans) == [(0, self.length)]:
            yield self.whole()
            return
        edges = sorted({*range(0, self.length, BLOCK), *itertools.chain(*spans)})
        number = {edge: i for i, edge in enumerate(edges)}
        pieces = [range(number[start], number[stop]) for start, stop in spans]
        uses = Counter(itertools.chain(*pieces))
        parts, held = enumerate(self.in_parts(np.diff(edges))), dict[int, NDArray[Any]]()
        for wanted in pieces:
            while wanted[-1] not in held:
                index, part = next(parts)
                if uses[index]:
                    held[index] = part
            uses.subtract(wanted)
            taken = [held[i] if uses[i] else held.pop(i) for i in wanted]
            yield Audio(np.concatenate(taken, axis=1), self.rate)

    def in_parts(self, sizes: Iterable[int]) -> Iterator[NDArray[Any]]:
        """The samples again, in blocks of these sizes."""
        block = next(self.blocks, np.empty((self.channels, 0), np.float32))
        for size in sizes:
            part, filled = np.empty((self.channels, size), block.dtype), 0
            while filled < size:
                block = block if block.size else next(self.blocks)
                count = min(block.shape[1], size - filled)
                part[:, filled : filled + count], block = block[:, :count], block[:, count:]
                filled += count
            yield part


def peak_of(samples: NDArray[Any]) -> float:
    return float(np.maximum(samples.max(initial=0), -float(samples.min(initial=0))))


def _only(channel: int, channels: int) -> slice:
    if channel >= channels:
        raise UtteranceError(f"it has no channel {channel}")
    return slice(channel, channel + 1)
