"""Leaving a share of the input in the output.

A large end-to-end recogniser copes with mild noise and echo better than with what any mask does to
speech. So where speech stands clear of its background, much of the input stays.
"""

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns._numeric.fastmath import exp, f32, log
from kaldi_ns._numeric.jit import inner, kernel

_LEAST, _MOST = (
    0.08,
    0.55,
)  # Of the amplitude, in speech that is buried and in speech that is clear.
_BURIED, _CLEAR = 5.3, 7.2  # Nats of contrast.
_NO_SOUND, _SOUND = 0.5, 0.9  # Chances of a sudden sound, which is to go whatever the contrast.


@kernel
def shares_to_keep(contrast: Floats, chances: Floats) -> Floats:
    """(frames,) shares, from `Views.contrast` and the (frames, labels) chances, speech first."""
    shares = contrast.copy()
    for t in range(len(shares)):
        sound = f32(0)
        for i in range(1, chances.shape[1]):
            sound = max(sound, chances[t, i])
        share = _LEAST + (_MOST - _LEAST) * _ramp(contrast[t], _BURIED, _CLEAR)
        shares[t] = share * chances[t, 0] * (1 - _ramp(sound, _NO_SOUND, _SOUND))
    return shares


@kernel
def mixed_back(gains: Floats, shares: Floats) -> Floats:
    """(frames, bins) log power gains, once each frame has its share of the input's amplitude."""
    mixed = gains.copy()
    for t in range(len(gains)):
        share = shares[t]
        for d in range(gains.shape[1]):
            mixed[t, d] = f32(2) * log(share + (f32(1) - share) * exp(gains[t, d] * f32(0.5)))
    return mixed


@inner
def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0.0), 1.0)
