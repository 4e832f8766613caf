"""Digital silence: frames that hold no sound, and so say nothing of the noise or the speech."""

import functools

import numpy as np

from kaldi_ns._numeric.arrays import Bools, Floats, float32
from kaldi_ns._numeric.fastmath import f32, plus
from kaldi_ns._numeric.jit import kernel
from kaldi_ns.features.mel import mel_bins
from kaldi_ns.features.options import FeatureOptions

_FLAT = 0.12  # Nats. Zeros give one value in every bin, which compression blurs a little.


def silent(log_mel: Floats, options: FeatureOptions) -> Bools:
    """Which of (frames, bins) log powers are those of zeros, with or without dither."""
    return _silent(log_mel, *_dither(options))


@functools.lru_cache(maxsize=64)
def _dither(options: FeatureOptions) -> tuple[Floats, float]:
    """The log powers of the dither alone, and how far from them its frames stay on average."""
    bins = mel_bins(options)
    level = bins.white_level + 2 * np.log(max(options.dither, 1e-9))
    spread = float(np.sqrt(bins.scatter).mean())
    return float32(bins.white + level - bins.scatter / 2), 1.3 * spread + 0.15


@kernel
def _silent(log_mel: Floats, dither: Floats, tolerance: float) -> Bools:
    frames, bins = log_mel.shape
    result = np.empty(frames, np.bool_)
    for t in range(frames):
        relief, distance, middle = f32(0), f32(0), log_mel[t, bins // 2]
        for d in range(bins):
            relief = plus(relief, abs(log_mel[t, d] - middle))
            distance = plus(distance, abs(log_mel[t, d] - dither[d]))
        result[t] = relief < _FLAT * bins or distance < tolerance * bins
    return result
