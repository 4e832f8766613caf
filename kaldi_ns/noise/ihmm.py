"""The infinite HMM: a sticky hierarchical Dirichlet process, sampled by direct assignment.

Each state's transitions are drawn from DP(alpha + kappa, (alpha beta + kappa delta) / (alpha +
kappa)), around weights beta that all states share. Fujimoto 2014 names this as its next step.
"""

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints, float32
from kaldi_ns._numeric.jit import inner, kernel
from kaldi_ns.noise.clusters import UNSEATED, Partition, Prior, gather, occupied, seat, unseat
from kaldi_ns.noise.options import NoiseOptions
from kaldi_ns.noise.sources import Sources
from kaldi_ns.vts.engine import Noise
from kaldi_ns.vts.estimates import Estimate

ALPHA = 3.0  # How closely each state's transitions follow the shared weights.


class InfiniteHmm:
    """A learner whose every update draws the shared weights, then each frame's state."""

    def __init__(
        self, sources: Sources, options: NoiseOptions, stride: int, rng: np.random.Generator
    ) -> None:
        self.partition = Partition(sources, options)
        self._sources, self._stride, self._rng = sources, stride, rng
        self._gamma, self._kappa = float(options.concentration), float(options.stickiness)
        self._shared = np.full(len(self.partition.base), 1 / (len(sources.means) + 1))

    def update(self, estimate: Estimate, posterior: Floats) -> Noise:
        partition, sources, rng = self.partition, self._sources, self._rng
        partition.start(posterior)
        states = partition.assignment
        unused, counts = 1.0, np.zeros((len(partition.base),) * 2)
        if states[0] == UNSEATED:
            self._shared[:] = 0
        else:
            unused = self._draw_shared_weights()
            np.add.at(counts, (states[:-1], states[1:]), 1)
        gate = sources.gate[:, sources.group]
        used, means, variances = _sweep(
            *partition.prior,
            partition.base,
            states,
            *estimate,
            sources.weights / len(sources.gate.T),
            float32(gate[:: self._stride]),
            counts,
            self._shared,
            unused,
            self._kappa,
            rng.beta(1, self._gamma, len(states)),
            rng.random(len(states)),
        )
        # A frame's prior comes from the states on either side of it, not from its own.
        moves = (counts + ALPHA * self._shared)[np.ix_(used, used)] + self._kappa * np.eye(
            len(used)
        )
        moves /= moves.sum(1, keepdims=True)
        path = np.searchsorted(used, np.concatenate([states[:1], states, states[-1:]]))
        prior = np.repeat(moves[path[:-2]] * moves.T[path[2:]], self._stride, axis=0)[: len(gate)]
        prior = prior * gate[:, partition.base[used]]
        prior[:, 0] += 1e-12
        return Noise(means, variances, float32(prior / prior.sum(1, keepdims=True)))

    def _draw_shared_weights(self) -> float:
        """Draw beta, given the tables of each state's restaurant. Return what no state has."""
        states, shared, rng = self.partition.assignment, self._shared, self._rng
        moves = np.sort(states[:-1] * len(shared) + states[1:])
        source, target = np.divmod(moves, len(shared))
        seated = np.arange(len(moves)) - np.searchsorted(moves, moves)
        # A move that opens a table counts toward beta unless stickiness chose its dish.
        pull = ALPHA * shared[target]
        opens = rng.random(len(moves)) * (seated + pull + self._kappa * (source == target)) < pull
        tables = np.bincount(target[opens], minlength=len(shared))
        tables[states[0]] += 1
        draws = rng.gamma(np.append(tables, self._gamma))
        shared[:] = draws[:-1] / draws.sum()
        return float(draws[-1] / draws.sum())


@kernel
def _sweep(
    prior_mean: Floats,
    prior_rate: Floats,
    precision: float,
    shape: float,
    base: Ints,
    states: Ints,
    values: Floats,
    spread: Floats,
    base_weights: Floats,
    gate: Floats,
    moves: Floats,
    shared: Floats,
    unused: float,
    kappa: float,
    breaks: Floats,
    uniforms: Floats,
) -> tuple[Ints, Floats, Floats]:
    """Draw each frame's state given its neighbours', keeping the counts of `moves` true."""
    clusters = gather(Prior(prior_mean, prior_rate, precision, shape), base, states, values, spread)
    weights, slots, last = (
        np.empty(len(base)),
        max(states.max() + 1, len(base_weights)),
        len(states) - 1,
    )
    for t in range(len(states)):
        old = states[t]
        before, after = states[t - 1] if t > 0 else -1, states[t + 1] if t < last else -1
        if old != UNSEATED:
            unseat(clusters, old, values, spread, t)
            _count_moves(moves, before, old, after, -1.0)
            if clusters.counts[old] == 0:
                unused, shared[old] = unused + shared[old], 0.0
        for slot in range(slots):
            share = unused * base_weights[slot] if slot < len(base_weights) else shared[slot]
            weight = ALPHA * share
            if before >= 0:
                weight += moves[before, slot] + kappa * (slot == before)
            if after >= 0:
                again = slot == before
                onward = (
                    ALPHA * shared[after] + moves[slot, after] + (kappa + again) * (slot == after)
                )
                leaving = clusters.counts[slot] - (states[last] == slot) - again
                weight *= onward / (ALPHA + kappa + leaving + again)
            weights[slot] = gate[t, base[slot]] * weight
        new = states[t] = seat(clusters, weights[:slots], values, spread, t, uniforms[t])
        _count_moves(moves, before, new, after, 1.0)
        if clusters.counts[new] == 1:
            shared[new], unused = breaks[t] * unused, (1 - breaks[t]) * unused
        slots = max(slots, new + 1)
    return occupied(clusters.counts, clusters.mean, clusters.inverse_width, precision, shape)


@inner
def _count_moves(moves: Floats, before: int, state: int, after: int, sign: float) -> None:
    if before >= 0:
        moves[before, state] += sign
    if after >= 0:
        moves[state, after] += sign
