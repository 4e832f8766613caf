"""Kaldi's resampler, for `--allow-downsample` and `--allow-upsample`."""

import math

import numpy as np

from kaldi_ns._numeric.arrays import Floats, float32

_ZEROS = 6  # Of the sinc, on each side.


def resampled(samples: Floats, rate: int, wanted: int) -> Floats:
    """Through a Hann-windowed sinc. It is a short filter, but the features have to be Kaldi's."""
    import scipy.signal  # Slow to import, and seldom needed.

    common, cutoff = math.lcm(rate, wanted), 0.99 * min(rate, wanted) / 2
    reach = int(_ZEROS / (2 * cutoff) * common)
    phase = 2 * cutoff * np.arange(-reach, reach + 1) / common
    taps = np.sinc(phase) * (1 + np.cos(np.pi * phase / _ZEROS)) * cutoff / common
    up, down = common // rate, common // wanted
    return float32(scipy.signal.resample_poly(float32(samples), up, down, window=float32(taps)))
