"""Estimates of the speech, the noise and the channel, given the posteriors.

Under each composed Gaussian an estimate is linear in the frame, so its posterior mean is one matrix
product with a table of offsets and slopes.
"""

from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints, float32
from kaldi_ns._numeric.fastmath import f32, plus
from kaldi_ns._numeric.jit import kernel
from kaldi_ns.vts.compose import Composite
from kaldi_ns.vts.pairs import expectation
from kaldi_ns.vts.posteriors import Posteriors


class Estimate(NamedTuple):
    mean: Floats  # (T, D)
    variance: Floats  # (T, D)


def speech_estimate(
    frames: Floats, composite: Composite, posteriors: Posteriors, residual: float
) -> Floats:
    """(T, D) clean speech (Fujimoto 2014, eq. 7).

    With `residual` 0, each Gaussian gives its MAP estimate. With 1, it keeps all that it does not
    explain of the frame, as in Jitsuhiro 2008, step (e).
    """
    table = _speech_table(*composite[:2], *composite[4:], residual)
    offset, slope = _expected(table, frames, posteriors)
    return float32(offset + slope * frames)


def speech_variance(
    frames: Floats, composite: Composite, posteriors: Posteriors, residual: float
) -> Floats:
    """(T, D) variance of `speech_estimate`: within each Gaussian, and between them."""
    offset, slope = _speech_table(*composite[:2], *composite[4:], residual).swapaxes(0, 1)
    prior = composite.speech_variance
    within = prior - (composite.jacobian * prior) ** 2 / composite.variance
    table = np.stack([offset, slope, within + offset**2, 2 * offset * slope, slope**2], axis=1)
    a, b, constant, linear, square = _expected(table, frames, posteriors)
    second_moment = constant + frames * (linear + frames * square)
    return float32(np.maximum(second_moment - (a + b * frames) ** 2, 0))


def noise_estimate(
    frames: Floats, composite: Composite, posteriors: Posteriors, residual: float
) -> Estimate:
    """The noise in each frame. With `residual` 1 this is Fujimoto 2014, eq. 5.

    That equation gives the noise all that is unexplained, speech included. With 0, the noise gets
    its conditional mean, and a variance that keeps masked bins from looking steady.
    """
    offset, slope, variance = _expected(_noise_table(*composite[2:], residual), frames, posteriors)
    return Estimate(offset + slope * frames, np.ascontiguousarray(variance))


def channel_evidence(
    composite: Composite, posteriors: Posteriors, voiced: Floats
) -> tuple[Floats, Floats]:
    """(D,) gradient and curvature of the log-likelihood with respect to the speech's channel."""
    pairs = posteriors.pairs
    return _channel_evidence(pairs.design, pairs.starts, posteriors.joint, voiced, *composite[4:])


def _expected(table: Floats, frames: Floats, posteriors: Posteriors) -> Floats:
    """(values, T, D) posterior means of an (L, values, D, K) table."""
    noises, values, bins, size = table.shape
    flat, pairs = table.reshape(noises, values * bins, size), posteriors.pairs
    means = expectation(posteriors.joint, pairs.starts, pairs.frame, flat, len(frames))
    return means.reshape(len(frames), values, bins).swapaxes(0, 1)


@kernel
def _speech_table(
    speech_mean: Floats,
    speech_variance: Floats,
    mean: Floats,
    variance: Floats,
    jacobian: Floats,
    residual: float,
) -> Floats:
    noises, bins, size = mean.shape
    table = np.empty((noises, 2, bins, size), np.float32)
    for n in range(noises):
        for d in range(bins):
            for k in range(size):
                gain = jacobian[n, d, k] * speech_variance[d, k] / variance[n, d, k]
                slope = gain + f32(residual) * (f32(1) - gain)
                table[n, 0, d, k] = speech_mean[d, k] - slope * mean[n, d, k]
                table[n, 1, d, k] = slope
    return table


@kernel
def _noise_table(
    noise_mean: Floats,
    noise_variance: Floats,
    mean: Floats,
    variance: Floats,
    jacobian: Floats,
    residual: float,
) -> Floats:
    noises, bins, size = mean.shape
    table = np.empty((noises, 3, bins, size), np.float32)
    for n in range(noises):
        for d in range(bins):
            level, spread = noise_mean[n, d], noise_variance[n, d]
            for k in range(size):
                covariance = (f32(1) - jacobian[n, d, k]) * spread
                gain = covariance / variance[n, d, k]
                slope = gain + f32(residual) * (f32(1) - gain)
                table[n, 0, d, k] = level - slope * mean[n, d, k]
                table[n, 1, d, k] = slope
                table[n, 2, d, k] = f32(1 - residual) * max(spread - gain * covariance, f32(0))
    return table


@kernel
def _channel_evidence(
    design: Floats,
    starts: Ints,
    joint: Floats,
    voiced: Floats,
    mean: Floats,
    variance: Floats,
    jacobian: Floats,
) -> tuple[Floats, Floats]:
    noises, bins, size = mean.shape
    gradient, curvature = np.zeros(bins), np.zeros(bins)
    for n in range(noises):
        if starts[n + 1] == starts[n]:
            continue
        rows = slice(starts[n], starts[n + 1])
        sums = np.dot(design[rows].T, joint[rows])
        counts = sums[2 * bins]
        for d in range(bins):
            slope, bend = f32(0), f32(0)
            for k in range(size):
                pull = voiced[k] * jacobian[n, d, k] / variance[n, d, k]
                slope = plus(slope, pull * (sums[d, k] - counts[k] * mean[n, d, k]))
                bend = plus(bend, pull * jacobian[n, d, k] * counts[k])
            gradient[d] += slope
            curvature[d] += bend
    return gradient, curvature
