"""Composition: the model of two sounds heard together, from the model of each.

In the log-Mel domain, noisy = log(exp(speech) + exp(noise)). A first-order expansion of that about
each pair of means gives one Gaussian for each pair (Fujimoto 2014, eqs. 1 to 4).

Arrays here have the speech Gaussians last, because that is the axis long enough for vector code.
"""

from typing import Any, NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns._numeric.fastmath import exp, f32, log
from kaldi_ns._numeric.jit import inner, kernel
from kaldi_ns.models.mixture import Mixture


class Composite(NamedTuple):
    """Every pairing of L noise Gaussians with K speech Gaussians over D bins."""

    speech_mean: Floats  # (D, K), with the channel added
    speech_variance: Floats  # (D, K)
    noise_mean: Floats  # (L, D)
    noise_variance: Floats  # (L, D)
    mean: Floats  # (L, D, K)
    variance: Floats  # (L, D, K)
    jacobian: Floats  # (L, D, K): H, the share of the power that is speech


class Expansion(NamedTuple):
    """Two corrections to the first-order expansion. With both zero it is the papers'."""

    # Sounds of like power add or cancel by their phases. This is the variance that it adds.
    phase: float
    # A source that varies is heard even when its mean is masked. This rounds the corner of the
    # mismatch function in proportion to the variances; pi / 8 would match its mean.
    rounding: float


def compose(
    speech_mean: Floats,
    speech_variance: Floats,
    noise_mean: Floats,
    noise_variance: Floats,
    expansion: Expansion,
) -> Composite:
    """Compose (D, K) speech with (L, D) noise."""
    sources = speech_mean, speech_variance, noise_mean, noise_variance
    return Composite(*sources, *compose_all(*sources, *map(float, expansion)))


def overlay(sound: Mixture, noise: Mixture, expansion: Expansion) -> Mixture:
    """The mixture of two independent sounds heard together."""
    columns = float32(sound.means.T), float32(sound.variances.T)
    composite = compose(*columns, noise.means, noise.variances, expansion)
    means, variances = (
        values.swapaxes(1, 2).reshape(-1, values.shape[1])
        for values in (composite.mean, composite.variance)
    )
    weights = np.outer(noise.weights, sound.weights).ravel()
    return Mixture(weights, float32(means), float32(variances))


@inner
def compose_one(
    speech: Any, speech_variance: Any, noise: Any, noise_variance: Any, phase: Any, rounding: Any
) -> tuple[Any, Any, Any]:
    """The mean, variance and Jacobian in one bin."""
    width = np.sqrt(f32(1) + f32(rounding) * (speech_variance + noise_variance))
    lead = (noise - speech) / width
    ratio = f32(1) + exp(min(lead, f32(20)))
    h = f32(1) / ratio
    rest = f32(1) - h
    variance = h * h * speech_variance + rest * (rest * noise_variance + f32(4 * phase) * h)
    return speech + width * max(log(ratio), lead), variance, h


@kernel
def compose_all(
    speech_mean: Floats,
    speech_variance: Floats,
    noise_mean: Floats,
    noise_variance: Floats,
    phase: float,
    rounding: float,
) -> tuple[Floats, Floats, Floats]:
    """The last three arrays of a `Composite`."""
    shape = (len(noise_mean), speech_mean.shape[0], speech_mean.shape[1])
    mean, variance = np.empty(shape, np.float32), np.empty(shape, np.float32)
    jacobian = np.empty(shape, np.float32)
    for n in range(shape[0]):
        for d in range(shape[1]):
            level, spread = noise_mean[n, d], noise_variance[n, d]
            for k in range(shape[2]):
                mean[n, d, k], variance[n, d, k], jacobian[n, d, k] = compose_one(
                    speech_mean[d, k], speech_variance[d, k], level, spread, phase, rounding
                )
    return mean, variance, jacobian
