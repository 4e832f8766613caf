"""A first look at a block of frames: the level of its speech, and its steady background."""

from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints, row_maxima
from kaldi_ns._numeric.fastmath import exp, f32, log, plus
from kaldi_ns._numeric.jit import kernel
from kaldi_ns.models.mixture import Mixture

# Loudness is a frame's mean log power, so these are in nats; one nat is 4.3 dB.
_QUIET_RANGE = 2.0  # The background is the frames this near the quiet ones,
_LOUD_RANGE = 1.0  # that are not this near the loud ones,
_QUIET_SHARE = 0.2  # and at least this share of all.
_PEAK_SHARE = 0.03  # The loudest frames count alike, so that a click does not set the level.
_MIN_VARIANCE = 0.02


class Level(NamedTuple):
    """The mean log power of the loud frames of speech, and how many frames say so."""

    value: float = 0.0
    frames: float = 0.0

    def joined(self, other: Level) -> Level:
        frames = self.frames + other.frames
        return Level(self.value + (other.value - self.value) * other.frames / frames, frames)


class Survey(NamedTuple):
    level: Level
    quiet: Floats  # (frames, bins) of background, the quietest first

    def background(self, components: int, level: float) -> Mixture:
        """The background relative to a level, as one Gaussian for each range of loudness."""
        size = min(components, len(self.quiet))
        means, variances = _moments(self.quiet, size)
        return Mixture(np.full(size, 1 / size, np.float32), means - f32(level), variances)


def survey(frames: Floats, labels: Floats | None = None, leading: int = 0) -> Survey:
    """Survey (T, D) frames, given (T, labels) confidences if known, those of speech first.

    The background comes from the quietest frames, wherever they are. The papers take the first
    ten, which in real segments often hold speech; `leading` does that.
    """
    loudness, usable = _loudness(frames)
    weights = usable.copy()
    if labels is not None:
        events = row_maxima(labels[:, 1:])
        weights *= labels[:, 0] * (1 - 0.9 * events) + 1e-3
        if np.count_nonzero(calm := usable * (events < 0.5)) >= 20:
            usable = calm
    order = loudness.argsort(kind="stable")
    quiet = frames[:leading] if leading else frames[_quiet(loudness, order, usable)]
    return Survey(Level(*_level(frames, order, weights, _moments(quiet, 1)[0][0])), quiet)


@kernel
def _loudness(frames: Floats) -> tuple[Floats, Floats]:
    """Each frame's loudness, and 1 unless it is digital silence, which says nothing of noise."""
    loudness, usable = np.empty(len(frames), np.float32), np.empty(len(frames), np.float32)
    sounding = 0
    for t in range(len(frames)):
        total, relief = f32(0), f32(0)
        for d in range(frames.shape[1]):
            total = plus(total, frames[t, d])
            relief = plus(relief, abs(frames[t, d] - frames[t, 0]))
        loudness[t], usable[t] = total / frames.shape[1], relief > 0.02 * frames.shape[1]
        sounding += usable[t] > 0
    if sounding == 0:
        usable[:] = 1
    return loudness, usable


@kernel
def _quiet(loudness: Floats, order: Ints, usable: Floats) -> Ints:
    ranked, size = np.empty_like(order), 0
    for t in order:
        ranked[size] = t
        size += usable[t] > 0
    low, high = loudness[ranked[size // 10]], loudness[ranked[int(size * (1 - _PEAK_SHARE))]]
    limit, count = min(low + _QUIET_RANGE, high - _LOUD_RANGE), max(1, int(size * _QUIET_SHARE))
    while count < size and loudness[ranked[count]] < limit:
        count += 1
    return ranked[:count]


@kernel
def _moments(frames: Floats, parts: int) -> tuple[Floats, Floats]:
    means = np.zeros((parts, frames.shape[1]), np.float32)
    variances = np.full((parts, frames.shape[1]), _MIN_VARIANCE, np.float32)
    for part in range(parts):
        rows = frames[len(frames) * part // parts : len(frames) * (part + 1) // parts]
        share = f32(1 / len(rows))
        for t in range(len(rows)):
            for d in range(rows.shape[1]):
                means[part, d] += share * rows[t, d]
        for t in range(len(rows)):
            for d in range(rows.shape[1]):
                variances[part, d] += share * (rows[t, d] - means[part, d]) ** 2
    return means, variances


@kernel
def _level(frames: Floats, order: Ints, weights: Floats, noise: Floats) -> tuple[float, float]:
    """The power-weighted mean loudness of what is left after subtracting the noise."""
    size, bins = frames.shape
    excess = np.empty(size * bins, np.float32)
    for t in range(size):
        for d in range(bins):
            excess[t * bins + d] = frames[t, d] - noise[d]
    for i in range(len(excess)):
        excess[i] += log(max(f32(1) - exp(-excess[i]), f32(0.1) * exp(-max(excess[i], f32(0)))))
    allowance, peak = _PEAK_SHARE * weights.sum(), np.inf
    loudness = np.empty(size)
    for t in order[::-1]:
        summed = f32(0)
        for value in excess[t * bins : (t + 1) * bins]:
            summed = plus(summed, value)
        loudness[t] = summed / bins
        if allowance >= 0 and weights[t] > 0:
            allowance, peak = allowance - weights[t], loudness[t]
    total, weighted, clear = 0.0, 0.0, 1e-3
    for t in range(size):
        weight = weights[t] * exp(f32(min(loudness[t] - peak, 0.0)))
        total, weighted = total + weight, weighted + weight * loudness[t]
        clear += weight * min(max(loudness[t], 0.0), 1.0)
    return weighted / total + noise.sum() / bins, clear
