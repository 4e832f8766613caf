"""What the gain network sees of log-Mel frames. It needs no later frame, and no absolute level."""

import math
from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns._numeric.fastmath import f32
from kaldi_ns._numeric.jit import kernel
from kaldi_ns.features.mel import bin_map, mel_bins
from kaldi_ns.features.options import FeatureOptions

STRIDE = 2  # Frames in one step of the network.
VIEWS = STRIDE + 2  # Each frame of a step, then the mean spectrum, then the floor.
CONDITIONS = 5
EXCESS_UNIT = 3  # Nats.

_MEMORY = 150  # Frames over which the mean spectrum forgets.
_RISE = 0.012  # Nats by which the floor may rise in a frame.
_FALL = 0.003  # And by which the peak may fall.
_PREVIEW = 600  # Frames.
_OUTLINE_VALUES, _FINE_VALUES = 28, 60


class Views(NamedTuple):
    steps: Floats  # (steps, VIEWS, bins)
    excess: Floats  # (frames, bins) of each bin over its floor


class Viewer:
    """Follows the mean spectrum, the floor and the peak of one recording."""

    def __init__(self, features: FeatureOptions) -> None:
        self._white, self._frames = mel_bins(features).white, 0
        self._tracks = np.zeros((4, features.bins), np.float32)

    def preview(self, log_mel: Floats) -> Viewer:
        """If a recording's start is at hand, follow it backward first, so as to start warm."""
        if not self._frames:
            self(log_mel[: min(len(log_mel), _PREVIEW) // STRIDE * STRIDE][::-1])
        return self

    def __call__(self, log_mel: Floats) -> Views:
        """View the next (frames, bins) log powers, which must fill whole steps."""
        views = Views(*_view(float32(log_mel), self._white, self._tracks, self._frames))
        self._frames += len(log_mel)
        return views


def is_outline(features: FeatureOptions) -> bool:
    """Whether features hold only a spectrum's outline, as those of GMM recognisers do.

    Such recognisers need all noise gone. Those that see more are hurt most by changed speech.
    """
    return _values(features) < _OUTLINE_VALUES


def is_fine(features: FeatureOptions) -> bool:
    """Whether features are as fine as those of end-to-end recognisers, and of our own audio."""
    return _values(features) >= _FINE_VALUES


def conditions(features: FeatureOptions, grid: FeatureOptions, remove_talkers: bool) -> Floats:
    """(CONDITIONS,) facts of the job, for a network that works in the Mel setting `grid`."""
    coarseness = math.log(mel_bins(features).spacing / mel_bins(grid).spacing)
    missing = 1 - _values(features) / features.bins, 1 - bin_map(features, grid).covered.mean()
    return float32([is_outline(features), remove_talkers, coarseness, *missing])


def grid_maps(features: FeatureOptions, grid: FeatureOptions) -> tuple[Floats, Floats]:
    """(bins, grid bins) weights that carry views to the grid, and (grid bins, bins) ones back."""
    there = bin_map(features, grid)
    return there.weights * there.covered, bin_map(grid, features).weights


def _values(features: FeatureOptions) -> int:
    return features.num_ceps if features.is_mfcc else features.bins


@kernel
def _view(log_mel: Floats, white: Floats, tracks: Floats, earlier: int) -> tuple[Floats, Floats]:
    frames, bins = log_mel.shape
    steps = np.empty((frames // STRIDE, VIEWS, bins), np.float32)
    excess = np.empty_like(log_mel)
    mean, smooth, floor, peak = tracks[0], tracks[1], tracks[2], tracks[3]
    for t in range(frames):
        x, step, share = log_mel[t], steps[t // STRIDE], f32(1 / (earlier + t + 1))
        slow, fast = max(share, f32(1 / _MEMORY)), max(share, f32(0.3))
        rise, fall = (f32(1e4), f32(1e4)) if earlier + t < 3 else (f32(_RISE), f32(_FALL))
        for d in range(bins):
            mean[d] += slow * (x[d] - mean[d])
            smooth[d] += fast * (x[d] - smooth[d])
            floor[d] = min(floor[d] + rise, smooth[d])
            peak[d] = max(peak[d] - fall, smooth[d])
            excess[t, d] = min(max(x[d] - floor[d], f32(-4)), f32(12)) * f32(1 / EXCESS_UNIT)
            step[t % STRIDE, d] = max(x[d] - mean[d], f32(-12)) * f32(1 / 2.5)
        if t % STRIDE == STRIDE - 1:
            total = f32(0)
            for d in range(bins):
                total += peak[d]
            level = total / f32(bins) - f32(4)
            for d in range(bins):
                step[STRIDE, d] = max(mean[d] - level - white[d], f32(-18)) * f32(1 / 3)
                step[STRIDE + 1, d] = max(floor[d] - mean[d], f32(-12)) * f32(1 / 3)
    return steps, excess
