"""Easing off on speech that comes from across a room, or that lies deep in noise.

There, any mask also takes parts of the speech, and a large end-to-end recogniser misses those more
than it minds the noise and the echo. Smaller recognisers want all the help that they can get.
"""

import math

import numpy as np

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns._numeric.fastmath import exp, f32, log, plus
from kaldi_ns._numeric.jit import inner, kernel
from kaldi_ns.features.mel import mel_bins
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.models.views import EXCESS_UNIT, STRIDE

_LOUD, _SHARP = 5.0, 2.5  # Nats over the floor, and nats of change within two steps.
_FAR, _NEAR = 0.5, 0.75  # Sharp falls for each sharp rise.
_DOUBT = 30  # Falls and rises that are counted beforehand, so that a voice starts as near.
_KEEP = 1 - 1 / 2000  # Of the counts, at each rise.
_NO_SOUND, _SOUND = 0.5, 0.9  # Chances of a sudden sound, which is to go from any distance.
_DEEP, _CLEAR = 7.0, 9.5  # dB of speech over the noise in its pauses.
_LEFT_IN = 0.55  # The share of the input that deep noise brings back, for a restraint of one.
_FADING = 1 - 1 / 1500  # Of the levels, at each frame.
_NO_PAUSE = 0.02  # What a frame of speech counts for as a pause, since there may be no other.


class Restraint:
    """Follows one recording. A room's echo blunts the ends of sounds, but not their starts."""

    def __init__(self, features: FeatureOptions, most: float) -> None:
        """`most` is the share of its log gains that distant speech is spared."""
        self._most, self._energy = most, mel_bins(features).energy
        self._recent = np.zeros((2, features.bins), np.float32)
        self._counts, self._levels = np.zeros(2), np.zeros(4)

    def hear(self, excess: Floats) -> None:
        """Take the next frames' `Views.excess`."""
        _count_edges(excess, self._recent, self._counts)

    def apply(self, log_mel: Floats, gains: Floats, chances: Floats) -> None:
        """Ease (frames, bins) log gains in place. Their `chances` start with that of speech."""
        _ease(log_mel, gains, chances, self._energy, self._counts, self._levels, self._most)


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
def _ease(
    log_mel: Floats,
    gains: Floats,
    chances: Floats,
    energy: Floats,
    counts: Floats,
    levels: Floats,
    most: float,
) -> None:
    distance = 1 - _ramp((counts[0] + _DOUBT) / (counts[1] + _DOUBT), _FAR, _NEAR)
    depth = 1 - _ramp(_followed_snr(log_mel, gains, chances, energy, levels), _DEEP, _CLEAR)
    for t in range(len(gains)):
        sound = 0.0
        for i in range(1, chances.shape[1]):
            sound = max(sound, chances[t, i])
        ease = most * chances[t, 0] * (1 - _ramp(sound, _NO_SOUND, _SOUND))
        kept, share = f32(1 - ease * distance), f32(_LEFT_IN * ease * depth)
        if share > 0:
            for d in range(gains.shape[1]):
                mixed = f32(2) * log(share + (f32(1) - share) * exp(gains[t, d] * f32(0.5)))
                gains[t, d] = max(gains[t, d] * kept, min(mixed, f32(0)))
        else:
            for d in range(gains.shape[1]):
                gains[t, d] *= kept


@inner
def _followed_snr(
    log_mel: Floats, gains: Floats, chances: Floats, energy: Floats, levels: Floats
) -> float:
    """dB of what the gains keep of speech over what they remove in pauses, with earlier frames.

    The noise is a mean of logarithms, which a sudden sound hardly moves.
    """
    for t in range(len(gains)):
        whole, kept, middle = f32(0), f32(0), log_mel[t, len(energy) // 2]
        for d in range(len(energy)):
            whole = plus(whole, energy[d] * exp(log_mel[t, d] - middle))
            kept = plus(kept, energy[d] * exp(log_mel[t, d] + gains[t, d] - middle))
        speech, pause = chances[t, 0] + 1e-6, 1 + _NO_PAUSE - chances[t, 0]
        removed = middle + math.log(max(whole - kept, 1e-6 * whole))
        news = speech, speech * kept * math.exp(np.float64(middle)), pause, pause * removed
        for i in range(len(news)):
            levels[i] = _FADING * levels[i] + news[i]
    return float(10 * (np.log(levels[1] / levels[0]) - levels[3] / levels[2]) / math.log(10))


@inner
def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0.0), 1.0)
