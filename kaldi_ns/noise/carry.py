"""What a live estimate of the noise hands from one hop to the next, and slowly forgets."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints
from kaldi_ns.models.mixture import Moments
from kaldi_ns.noise.particles import Start, Swarm
from kaldi_ns.noise.sources import Sources
from kaldi_ns.vts.engine import Noise
from kaldi_ns.vts.estimates import Estimate

_MEMORY = 200  # Frames over which a cluster's statistics fade by a factor of e.
_LEAST_COUNT, _MOST_CLUSTERS = 0.5, 8  # That are worth their cost.


class Learned(NamedTuple):
    """The statistics of C clusters."""

    bases: Ints  # (C,) the Gaussian of `Sources` that each began from
    moments: Moments

    @classmethod
    def nothing(cls, bins: int) -> Learned:
        return cls(np.zeros(0, np.int64), Moments(np.zeros(0), *np.zeros((2, 0, bins))))


class Carry:
    """Of one stream. All is relative to the speech's level, and moves when that does."""

    def __init__(self, bins: int) -> None:
        self.own = 0  # The frames of this hop that will not be in the next.
        self.size = 0  # Of the candidates for a finite mixture, the one that was last chosen,
        self.estimates: list[Estimate] = []  # and the noise since.
        self._level = 0.0
        self._names: list[Hashable] = []
        self._moments = Learned.nothing(bins).moments
        self._start: Start | None = None
        self._homes = np.empty((0, bins), np.float32)  # The means of those that it refers to.

    def advance(self, own: int, level: float) -> None:
        """Get ready for a hop whose frames are relative to `level`."""
        change, kept = self._level - level, math.exp(-self.own / _MEMORY)
        self.own, self._level = own, level
        self._moments = Moments(*(kept * values for values in self._moments.shifted(change)))
        means = [self._homes, *(estimate.mean for estimate in self.estimates)]
        for values in means + ([self._start.swarm.mean, self._start.means] if self._start else []):
            values += change

    def learned(self, sources: Sources) -> Learned:
        """The clusters that are still open. Those of a sound end with it."""
        bases = {name: base for base, name in enumerate(sources.names)}
        rows = [row for row, name in enumerate(self._names) if name in bases]
        return Learned(
            np.array([bases[self._names[row]] for row in rows], np.int64),
            Moments(*(values[rows] for values in self._moments)),
        )

    def keep(self, sources: Sources, learned: Learned, every: bool) -> None:
        """Keep the largest clusters, or `every` one."""
        counts, names = learned.moments.counts, sources.names
        rows = np.arange(len(counts))
        if not every:
            rows = np.argsort(-counts, kind="stable")[:_MOST_CLUSTERS]
            rows = rows[counts[rows] >= _LEAST_COUNT]
        self._names = [names[base] for base in learned.bases[rows]]
        self._moments = Moments(*(values[rows] for values in learned.moments))

    def particles(self, homes: Noise, size: int) -> Start:
        """The particles that the last hop left, each with the new home nearest to its old one."""
        if self._start is None:
            return Start.afresh(homes, size)._replace(own=self.own)
        nearest = np.square(self._homes[:, None] - homes.means).sum(2).argmin(1)
        (mean, variance, home), sounding, means, _ = self._start
        sounding = np.bincount(nearest, sounding, len(homes.means)).astype(np.float32)
        return Start(Swarm(mean, variance, nearest[home]), sounding, means, self.own)

    def keep_particles(self, homes: Noise, start: Start, means: Floats, frames: int) -> None:
        """Keep what the filter left in `start`, and the last `frames` of the `means` it found."""
        means = np.concatenate([start.means, means[: self.own]])
        self._homes = homes.means.copy()
        self._start = start._replace(
            sounding=homes.prior[self.own - 1], means=means[max(len(means) - frames, 0) :]
        )
