"""Gaussian mixtures with diagonal covariances."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints, float32
from kaldi_ns.features.mel import BinMap

VARIANCE_FLOOR = 0.01

# Bins narrower than the spacing of harmonics vary more than steady noise does. This is the
# variance that they gain when their width falls by a factor of e.
_HARMONIC_VARIANCE = 0.3


class Moments(NamedTuple):
    """Sufficient statistics of each component: (components,) counts, and sums over frames."""

    counts: Floats
    sums: Floats
    squares: Floats

    @classmethod
    def of(cls, frames: Floats, posterior: Floats, uncertainty: Floats | float = 0.0) -> Self:
        """From (frames, bins) values, their variances, and (frames, components) weights."""
        values = (np.ones(len(frames), np.float32), frames, frames * frames + uncertainty)
        return cls(*((posterior.T @ value).astype(np.float64) for value in values))

    def plus(self, other: Self) -> Self:
        return type(self)(*(ours + theirs for ours, theirs in zip(self, other, strict=True)))

    def shifted(self, offset: float) -> Self:
        """Of the same frames with `offset` added to each value."""
        sums = self.sums + offset * self.counts[:, None]
        return type(self)(self.counts, sums, self.squares + offset * (self.sums + sums))


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: Floats  # (components,)
    means: Floats  # (components, bins)
    variances: Floats  # (components, bins)

    def __len__(self) -> int:
        return len(self.weights)

    @classmethod
    def from_moments(cls, moments: Moments) -> Self:
        counts = np.maximum(moments.counts, 1e-6)[:, None]
        means = moments.sums / counts
        variances = np.maximum(moments.squares / counts - means**2, VARIANCE_FLOOR)
        return cls(float32(counts[:, 0] / counts.sum()), float32(means), float32(variances))

    def moments(self, frames: float = 1.0) -> Moments:
        """The statistics that so many frames drawn from this mixture would have."""
        counts = frames * self.weights.astype(np.float64)
        second = self.means.astype(np.float64) ** 2 + self.variances
        return Moments(counts, counts[:, None] * self.means, counts[:, None] * second)

    def log_joint(self, frames: Floats) -> Floats:
        """(frames, components) log of weight times density."""
        precisions = 1 / self.variances
        spread = np.log(2 * np.pi * self.variances) + self.means**2 * precisions
        scores = frames @ (self.means * precisions).T - (frames * frames) @ (precisions.T / 2)
        scores += np.log(self.weights) - spread.sum(1) / 2
        return scores

    def posterior(self, frames: Floats) -> tuple[Floats, Floats]:
        """(frames, components) posteriors, and (frames,) log-likelihoods."""
        scores = self.log_joint(frames)
        best = scores.max(1, keepdims=True)
        np.exp(np.maximum(scores - best, -40, out=scores), out=scores)
        total = scores.sum(1, keepdims=True)
        scores /= total
        return scores, (best + np.log(total))[:, 0]

    def shifted(self, offset: Floats | float) -> Self:
        return type(self)(self.weights, float32(self.means + offset), self.variances)

    def select(self, components: Ints) -> Self:
        weights = self.weights[components]
        return type(self)(
            weights / weights.sum(), self.means[components], self.variances[components]
        )

    def grouping(self, size: int) -> Floats:
        """(components, groups) memberships, by joining the pairs that cost least (Ward's rule)."""
        weights, means = self.weights.astype(np.float64), self.means.astype(np.float64)
        norms = np.sum(means**2, 1)
        cost = (norms[:, None] + norms - 2 * means @ means.T) / (1 / weights[:, None] + 1 / weights)
        np.fill_diagonal(cost, np.inf)
        group = np.arange(len(self))
        for _ in range(len(self) - size):
            a, b = divmod(int(cost.argmin()), len(self))
            joined = (weights[a] + weights) * cost[a] + (weights[b] + weights) * cost[b]
            joined = (joined - weights * cost[a, b]) / (weights[a] + weights[b] + weights)
            cost[a] = cost[:, a] = joined
            cost[b] = cost[:, b] = np.inf
            weights[a] += weights[b]
            group[group == b] = a
        return float32(group[:, None] == np.unique(group))

    def merged(self, membership: Floats) -> Self:
        """One Gaussian for each group, with the group's mean and variance."""
        return self.from_moments(Moments(*(membership.T @ value for value in self.moments())))

    def mapped(self, bins: BinMap) -> Self:
        """This mixture as another Mel setting would see it."""
        if bins.is_identity:
            return self
        source, target = bins.source, bins.target
        # The mean log power of a scattering bin lies half its variance under the log mean power.
        means = bins.interpolate(self.means - source.white + source.scatter / 2)
        means += target.white - target.scatter / 2
        narrowing = float(np.log(source.spacing / target.spacing))
        envelope = bins.interpolate(np.maximum(self.variances - source.scatter, VARIANCE_FLOOR))
        envelope += _HARMONIC_VARIANCE * max(narrowing, 0) * np.minimum(envelope, 1)
        # Where the source says nothing, the edge is extended and trusted less.
        variances = envelope + target.scatter + 2.0 * ~bins.covered
        return type(self)(self.weights, float32(means), float32(variances))
