"""Noise as a fixed number of Gaussians, fitted by EM (Fujimoto 2014, sections 2.3 and 3.1)."""

import math

import numpy as np

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.models.mixture import Mixture, Moments
from kaldi_ns.noise.sources import Sources
from kaldi_ns.vts.engine import Noise
from kaldi_ns.vts.estimates import Estimate


class FiniteMixture:
    """A learner that keeps the number of Gaussians that it starts with. One is plain VTS."""

    def __init__(self, sources: Sources) -> None:
        start = Mixture(sources.weights, sources.means, sources.variances)
        self._mixture, self._frames = start, len(sources.gate)
        self._anchor = start.moments(len(start))  # One frame each, so that none starves.
        self._estimates = np.empty_like(start.means[:0])

    def update(self, estimate: Estimate, posterior: Floats) -> Noise:
        moments = Moments.of(estimate.mean, posterior, estimate.variance)
        mixture = Mixture.from_moments(moments.plus(self._anchor))
        self._mixture, self._estimates = mixture, estimate.mean
        return Noise(mixture.means, mixture.variances, np.tile(mixture.weights, (self._frames, 1)))

    def bic(self) -> float:
        """The Bayesian information criterion of the last update; less is better (eq. 11)."""
        frames, bins = self._estimates.shape
        parameters = len(self._mixture) * (2 * bins + 1) - 1
        log_likelihood = float(self._mixture.posterior(self._estimates)[1].sum())
        return float(parameters * math.log(frames) - 2 * log_likelihood)
