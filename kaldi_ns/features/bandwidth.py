"""Telling features of 8 kHz audio from those of 16 kHz, when nobody says.

At 8 kHz the same number of Mel bins covers half the band. Each sums fewer FFT bins, so its log
power scatters more from frame to frame. That holds for any sound, and best for noise.
"""

import functools
from dataclasses import replace

import numpy as np

from kaldi_ns.arrays import Floats
from kaldi_ns.fastmath import f32, log
from kaldi_ns.features.mel import mel_bins
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.jit import kernel

_FRAMES = 1000
_LEAST_FRAMES = 25
_LAG = 3  # Frames this far apart share no samples.
# For steady noise the ratio is near 1 at 16 kHz and over 2 at 8 kHz. Speech adds a little to both.
_THRESHOLD = 1.6


def likely_options(log_mel: Floats, options: FeatureOptions) -> FeatureOptions:
    """Filter-bank options, with a sample rate of 8 kHz if the frames show it."""
    if len(log_mel) >= _LEAST_FRAMES and scatter_ratio(log_mel, options) > _THRESHOLD:
        return replace(options, sample_frequency=8000.0)
    return options


def scatter_ratio(log_mel: Floats, options: FeatureOptions) -> float:
    """The scatter of the upper bins, over what steady noise would have with these options."""
    return _scatter(log_mel[:_FRAMES]) / _expected(options)


@functools.cache
def _expected(options: FeatureOptions) -> float:
    """Of a second difference over bins whose triangles overlap by half, and a first over time."""
    return 2 * 3.6 * float(np.exp(np.log(mel_bins(options).scatter[options.bins // 2 : -1]).mean()))


@kernel
def _scatter(frames: Floats) -> float:
    """The geometric mean over frames, which a few bursts do not move, of the mean square."""
    bins, total, count = frames.shape[1], 0.0, 0
    for t in range(len(frames) - _LAG):
        a, b, square = frames[t], frames[t + _LAG], f32(0)
        for d in range(bins // 2, bins - 1):
            square += (a[d - 1] - b[d - 1] - f32(2) * (a[d] - b[d]) + a[d + 1] - b[d + 1]) ** 2
        if square > 1e-4:  # Digital silence says nothing.
            total, count = total + log(square / f32(bins - 1 - bins // 2)), count + 1
    return float(np.exp(total / count)) if count else 0.0
