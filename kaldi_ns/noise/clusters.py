"""Gaussian clusters with Normal-Gamma priors, their means and variances integrated out.

This is what the collapsed Gibbs samplers share (Fujimoto 2014, eqs. 17, 18 and 21 to 28). It is in
double precision, on frames that are centred on the speech's level, because eq. 25 cancels.
"""

import math
from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints, float32
from kaldi_ns._numeric.fastmath import times
from kaldi_ns._numeric.jit import helper, inner, kernel
from kaldi_ns.models.mixture import Moments
from kaldi_ns.noise.carry import Learned
from kaldi_ns.noise.options import MAX_CLUSTERS, NoiseOptions
from kaldi_ns.noise.sources import Sources
from kaldi_ns.vts.estimates import Estimate

UNSEATED = -1
_RATE_FLOOR = 1e-4  # Constant frames would make the Gamma's rate zero.


class Prior(NamedTuple):
    """B base measures (eq. 10). The Gamma's "scale" r in the paper is a rate."""

    mean: Floats  # (B, D)
    rate: Floats  # (B, D)
    precision: float  # xi
    shape: float  # eta


class Clusters(NamedTuple):
    """Statistics of C slots. Slot b < B stays empty, and stands for a new cluster of base b."""

    prior: Prior
    base: Ints  # (C,) the base measure of each slot
    counts: Floats  # (C,)
    sums: Floats  # (C, D)
    squares: Floats  # (C, D)
    mean: Floats  # (C, D) of the predictive Student's t
    inverse_width: Floats  # (C, D): xi / (2 r (xi + 1))
    log_norm: Floats  # (C,)
    scores: Floats  # (C,) scratch space


class Partition:
    """The state that a sampler keeps between sweeps: which slot each frame is in."""

    def __init__(self, sources: Sources, options: NoiseOptions, earlier: Learned) -> None:
        shape, bases = float(options.prior_shape), len(sources.means)
        rate = shape * sources.variances.astype(np.float64)
        self.prior = Prior(
            sources.means.astype(np.float64), rate, float(options.prior_precision), shape
        )
        self.base = np.arange(2 * bases + MAX_CLUSTERS) % bases
        self._earlier = slice(2 * bases, 2 * bases + len(earlier.bases))
        self.base[self._earlier], self.earlier = earlier.bases, earlier.moments
        self._starts_empty = options.start_empty
        self.assignment: Ints = np.empty(0, np.int64)

    def start(self, posterior: Floats) -> None:
        """Before the first sweep, give each base's frames a cluster, or seat no frame at all.

        Gibbs sampling moves one frame at a time, so it is slow to split a cluster that is too wide.
        """
        if not len(self.assignment):
            seats = len(self.prior.mean) + posterior.argmax(1)
            self.assignment = np.full_like(seats, UNSEATED) if self._starts_empty else seats

    def learned(self, estimate: Estimate) -> Learned:
        """Each slot's statistics, with the values that were last seated."""
        seats = float32(self.assignment[:, None] == np.arange(len(self.base)))
        moments = Moments.of(estimate.mean, seats, estimate.variance)
        for total, earlier in zip(moments, self.earlier, strict=True):
            total[self._earlier] += earlier
        return Learned(self.base, moments)


@helper
def gather(
    prior: Prior, base: Ints, earlier: Moments, assignment: Ints, values: Floats, spread: Floats
) -> Clusters:
    """Clusters of (T, D) values that are known up to the variances in `spread`.

    Those that `earlier` frames made have the slots after the first two for each base.
    """
    slots, bins = len(base), values.shape[1]
    wide = np.zeros((4, slots, bins))
    counts, log_norm, scores = np.zeros(slots), np.zeros(slots), np.zeros(slots)
    clusters = Clusters(prior, base, counts, wide[0], wide[1], wide[2], wide[3], log_norm, scores)
    for i in range(len(earlier.counts)):
        slot = 2 * len(prior.mean) + i
        counts[slot] = earlier.counts[i]
        for d in range(bins):
            wide[0, slot, d], wide[1, slot, d] = earlier.sums[i, d], earlier.squares[i, d]
    for t in range(len(values)):
        if assignment[t] != UNSEATED:
            count(clusters, assignment[t], values, spread, t, 1.0)
    for slot in range(slots):
        if slot < len(prior.mean) or counts[slot] > 0:
            refresh(clusters, slot)
    return clusters


@inner
def count(
    clusters: Clusters, slot: int, values: Floats, spread: Floats, t: int, sign: float
) -> None:
    """Add frame t to a cluster's statistics (eq. 27), or with sign -1 cancel it (eq. 21)."""
    clusters.counts[slot] += sign
    for d in range(values.shape[1]):
        x = np.float64(values[t, d])
        clusters.sums[slot, d] += sign * x
        clusters.squares[slot, d] += sign * (x * x + spread[t, d])


@inner
def refresh(clusters: Clusters, slot: int) -> None:
    """Update a cluster's predictive distribution from its statistics (eqs. 22 to 25)."""
    prior, b, bins = clusters.prior, clusters.base[slot], clusters.mean.shape[1]
    precision = prior.precision + clusters.counts[slot]
    shape = prior.shape + clusters.counts[slot] / 2
    share, widening = 1 / precision, precision / (precision + 1)
    for d in range(bins):
        start = prior.precision * prior.mean[b, d]
        mean = (start + clusters.sums[slot, d]) * share
        scatter = clusters.squares[slot, d] + start * prior.mean[b, d] - precision * mean * mean
        width = widening / max(2 * prior.rate[b, d] + scatter, _RATE_FLOOR)
        clusters.mean[slot, d], clusters.inverse_width[slot, d] = mean, width
    product = 1.0
    for d in range(bins):  # Each factor is near one, so 128 of them stay in range.
        product = times(product, clusters.inverse_width[slot, d] * shape)
    if shape < 8:
        gammas = math.lgamma(shape + 0.5) - math.lgamma(shape) - math.log(math.pi * shape) / 2
    else:  # The same to 1e-7, by Stirling's series.
        gammas = (1 / (24 * shape * shape) - 1) / (8 * shape) - math.log(math.pi) / 2
    clusters.log_norm[slot] = math.log(min(max(product, 1e-300), 1e300)) / 2 + bins * gammas


@inner
def log_predictive(clusters: Clusters, slot: int, values: Floats, spread: Floats, t: int) -> float:
    """Log density of frame t under a cluster (eq. 18). One logarithm serves all the bins."""
    product = 1.0
    for d in range(values.shape[1]):
        distance = (values[t, d] - clusters.mean[slot, d]) ** 2 + spread[t, d]
        product = times(product, 1 + clusters.inverse_width[slot, d] * distance)
    shape = clusters.prior.shape + clusters.counts[slot] / 2
    return float(clusters.log_norm[slot] - (shape + 0.5) * math.log(min(product, 1e300)))


@inner
def unseat(clusters: Clusters, slot: int, values: Floats, spread: Floats, t: int) -> None:
    """Take frame t out of its cluster."""
    count(clusters, slot, values, spread, t, -1.0)
    refresh(clusters, slot)


@inner
def seat(
    clusters: Clusters, weights: Floats, values: Floats, spread: Floats, t: int, uniform: float
) -> int:
    """Draw a slot for frame t, by prior `weights` times the predictive density (eqs. 14 and 26).

    `weights` covers the slots up to the last one in use, and is used up.
    """
    bases, free = len(clusters.prior.mean), len(weights)
    for slot in range(len(weights) - 1, bases - 1, -1):
        if clusters.counts[slot] == 0:
            free = slot
    best, scores = -np.inf, clusters.scores
    for slot in range(len(weights)):
        scores[slot] = -np.inf
        if weights[slot] > 0 and (slot >= bases or free < len(clusters.base)):
            scores[slot] = log_predictive(clusters, slot, values, spread, t)
            best = max(best, scores[slot])
    total = 0.0
    for slot in range(len(weights)):
        if scores[slot] > best - 40:
            total += weights[slot] * math.exp(scores[slot] - best)
        weights[slot] = total
    slot = 0
    while slot < len(weights) - 1 and weights[slot] <= uniform * total:
        slot += 1
    if slot < bases:
        clusters.base[free], slot = slot, free
    count(clusters, slot, values, spread, t, 1.0)
    refresh(clusters, slot)
    return slot


@kernel
def occupied(
    counts: Floats, mean: Floats, inverse_width: Floats, precision: float, shape: float
) -> tuple[Ints, Floats, Floats]:
    """The slots in use, with their expected means and variances (eq. 28)."""
    slots = np.nonzero(counts)[0]
    means = np.empty((len(slots), mean.shape[1]), np.float32)
    variances = np.empty_like(means)
    for i, slot in enumerate(slots):
        factor = (precision + counts[slot]) / (precision + counts[slot] + 1)
        for d in range(mean.shape[1]):
            means[i, d] = mean[slot, d]
            variances[i, d] = factor / (inverse_width[slot, d] * (2 * shape + counts[slot]))
    return slots, means, variances
