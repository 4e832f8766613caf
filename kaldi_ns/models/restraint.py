"""Easing off on speech that comes from across a room.

There, any mask also takes parts of the speech, and a large end-to-end recogniser misses those more
than it minds the noise and the echo. Smaller recognisers want all the help that they can get.
"""

import numpy as np

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns._numeric.fastmath import f32
from kaldi_ns._numeric.jit import inner, kernel
from kaldi_ns.models.views import EXCESS_UNIT, STRIDE

_LOUD, _SHARP = 5.0, 2.5  # Nats over the floor, and nats of change within two steps.
_FAR, _NEAR = 0.5, 0.75  # Sharp falls for each sharp rise.
_DOUBT = 30  # Falls and rises that are counted beforehand, so that a voice starts as near.
_KEEP = 1 - 1 / 2000  # Of the counts, at each rise.
_NO_SOUND, _SOUND = 0.5, 0.9  # Chances of a sudden sound, which is to go from any distance.


class Restraint:
    """Follows one recording. A room's echo blunts the ends of sounds, but not their starts."""

    def __init__(self, bins: int, most: float) -> None:
        """`most` is the share of its log gains that distant speech is spared."""
        self._most = most
        self._recent, self._counts = np.zeros((2, bins), np.float32), np.zeros(2)

    def hear(self, excess: Floats) -> None:
        """Take the next frames' `Views.excess`."""
        _count_edges(excess, self._recent, self._counts)

    def apply(self, gains: Floats, chances: Floats) -> None:
        """Ease (frames, bins) log gains in place. Their `chances` start with that of speech."""
        _ease(gains, chances, self._counts, self._most)


@kernel
def _count_edges(excess: Floats, recent: Floats, counts: Floats) -> None:
    for step in range(len(excess) // STRIDE):
        falls = rises = 0
        for d in range(excess.shape[1]):
            before, now = recent[0, d], f32(0)
            for t in range(STRIDE):
                now += excess[STRIDE * step + t, d] * f32(EXCESS_UNIT / STRIDE)
            falls += (before > f32(_LOUD)) & (before - now > f32(_SHARP))
            rises += (now > f32(_LOUD)) & (now - before > f32(_SHARP))
            recent[0, d], recent[1, d] = recent[1, d], now
        kept = _KEEP**rises
        counts[0], counts[1] = kept * counts[0] + falls, kept * counts[1] + rises


@kernel
def _ease(gains: Floats, chances: Floats, counts: Floats, most: float) -> None:
    distance = 1 - _ramp((counts[0] + _DOUBT) / (counts[1] + _DOUBT), _FAR, _NEAR)
    for t in range(len(gains)):
        sound = 0.0
        for i in range(1, chances.shape[1]):
            sound = max(sound, chances[t, i])
        kept = f32(1 - most * distance * chances[t, 0] * (1 - _ramp(sound, _NO_SOUND, _SOUND)))
        for d in range(gains.shape[1]):
            gains[t, d] *= kept


@inner
def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0.0), 1.0)
