"""The infinite Gaussian mixture: a Chinese restaurant process (Fujimoto 2014, section 4).

With labels there is one restaurant for each group of `Sources`. It is open only in the group's
frames, and its new clusters draw their base measure from the group's Gaussians.
"""

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints
from kaldi_ns._numeric.jit import kernel
from kaldi_ns.models.mixture import Moments
from kaldi_ns.noise.carry import Learned
from kaldi_ns.noise.clusters import UNSEATED, Partition, Prior, gather, occupied, seat, unseat
from kaldi_ns.noise.options import NoiseOptions
from kaldi_ns.noise.sources import Sources
from kaldi_ns.vts.engine import Noise
from kaldi_ns.vts.estimates import Estimate


class InfiniteMixture:
    """A learner whose every update is one sweep of collapsed Gibbs sampling."""

    def __init__(
        self,
        sources: Sources,
        options: NoiseOptions,
        stride: int,
        rng: np.random.Generator,
        earlier: Learned | None = None,
    ) -> None:
        self.partition = Partition(
            sources, options, earlier or Learned.nothing(sources.means.shape[1])
        )
        self._sources, self._stride, self._rng = sources, stride, rng
        self._concentration = float(options.concentration)

    def update(self, estimate: Estimate, posterior: Floats) -> Noise:
        partition, sources, frames = self.partition, self._sources, len(posterior)
        partition.start(posterior)
        self._estimate = estimate
        return Noise(
            *_sweep(
                *partition.prior,
                partition.base,
                *partition.earlier,
                partition.assignment,
                *estimate,
                sources.weights,
                sources.group,
                sources.gate,
                self._stride,
                self._concentration,
                self._rng.permutation(frames),
                self._rng.random(frames),
            )
        )

    @property
    def learned(self) -> Learned:
        return self.partition.learned(self._estimate)


@kernel
def _sweep(
    prior_mean: Floats,
    prior_rate: Floats,
    precision: float,
    shape: float,
    base: Ints,
    counts: Floats,
    sums: Floats,
    squares: Floats,
    assignment: Ints,
    values: Floats,
    spread: Floats,
    base_weights: Floats,
    group: Ints,
    gate: Floats,
    stride: int,
    concentration: float,
    order: Ints,
    uniforms: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Reseat every frame (algorithm 1, lines 8 to 16), and return the arrays of a `Noise`."""
    prior = Prior(prior_mean, prior_rate, precision, shape)
    clusters = gather(prior, base, Moments(counts, sums, squares), assignment, values, spread)
    guests = np.zeros(gate.shape[1])
    for slot in range(len(base)):
        guests[group[base[slot]]] += clusters.counts[slot]
    weights, slots = np.empty(len(base)), max(assignment.max() + 1, len(group))
    if len(counts):
        slots = max(slots, 2 * len(group) + len(counts))
    for t in order:
        if assignment[t] != UNSEATED:
            unseat(clusters, assignment[t], values, spread, t)
            guests[group[base[assignment[t]]]] -= 1
        for slot in range(slots):  # eq. 16
            g = group[base[slot]]
            size = (
                concentration * base_weights[slot] if slot < len(group) else clusters.counts[slot]
            )
            weights[slot] = gate[t * stride, g] * size / (guests[g] + concentration)
        assignment[t] = seat(clusters, weights[:slots], values, spread, t, uniforms[t])
        guests[group[base[assignment[t]]]] += 1
        slots = max(slots, assignment[t] + 1)

    used, means, variances = occupied(
        clusters.counts, clusters.mean, clusters.inverse_width, precision, shape
    )
    frame_prior = np.empty((len(gate), len(used)), np.float32)
    for i, slot in enumerate(used):  # eq. 29
        g = group[base[slot]]
        for t in range(len(gate)):
            # The first cluster is never ruled out, so that every frame has one.
            frame_prior[t, i] = max(gate[t, g], 1e-4 * (i == 0)) * clusters.counts[slot] / guests[g]
    return means, variances, frame_prior
