"""Noise as a fixed number of Gaussians, fitted by EM (Fujimoto 2014, sections 2.3 and 3.1)."""

import math

import numpy as np

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.models.mixture import Mixture, Moments
from kaldi_ns.noise.carry import Learned
from kaldi_ns.noise.sources import Sources
from kaldi_ns.vts.engine import Noise
from kaldi_ns.vts.estimates import Estimate

_BIC_ROUNDS = 8


class FiniteMixture:
    """A learner that keeps the number of Gaussians that it starts with. One is plain VTS."""

    def __init__(self, sources: Sources, earlier: Learned | None = None) -> None:
        start = Mixture(sources.weights, sources.means, sources.variances)
        self._frames = len(sources.gate)
        self._anchor = start.moments(len(start))  # One frame each, so that none starves.
        self._earlier = earlier.moments if earlier and len(earlier.bases) == len(start) else None
        self.estimate = Estimate(start.means[:0], start.variances[:0])  # That of the last update.

    def update(self, estimate: Estimate, posterior: Floats) -> Noise:
        moments = Moments.of(estimate.mean, posterior, estimate.variance)
        moments = moments.plus(self._earlier) if self._earlier else moments
        mixture = Mixture.from_moments(moments.plus(self._anchor))
        self.estimate, self.learned = estimate, Learned(np.arange(len(mixture)), moments)
        return Noise(mixture.means, mixture.variances, np.tile(mixture.weights, (self._frames, 1)))


def bic(estimate: Estimate, size: int) -> float:
    """The Bayesian information criterion of `size` Gaussians; less is better (eq. 11).

    Sizes can be compared only on the same estimate of the noise.
    """
    (frames, bins), noise = estimate.mean.shape, estimate.mean
    rank = noise.mean(1).argsort().argsort()
    posterior = float32(rank[:, None] * size // frames == np.arange(size))
    whole = Mixture.from_moments(Moments.of(noise, posterior, estimate.variance))
    anchor = whole.merged(np.ones((size, 1), np.float32)).moments(1)
    for _ in range(_BIC_ROUNDS):
        mixture = Mixture.from_moments(Moments.of(noise, posterior, estimate.variance).plus(anchor))
        posterior, likelihoods = mixture.posterior(noise)
    return float((size * (2 * bins + 1) - 1) * math.log(frames) - 2 * likelihoods.sum())
