"""Posteriors of the composed Gaussians (Fujimoto 2014, eq. 6), with the speech's transitions."""

from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints, float32
from kaldi_ns._numeric.fastmath import exp, f32, log, plus, sparse_product
from kaldi_ns._numeric.jit import helper, inner, kernel
from kaldi_ns.vts.compose import Composite
from kaldi_ns.vts.pairs import Pairs

# No state is ever less likely than this, so that every path can recover and nothing underflows.
_LEAK = 1e-7
# States under this share of a frame's probability are not followed through the transitions.
_BEAM = 3e-3
FACTORS = 6  # Variances that share one logarithm. The product of more might overflow.


class Chain(NamedTuple):
    """A Markov chain over K states."""

    initial: Floats  # (K,)
    forward: Floats  # (K, K) from, to; (0, 0) for frames that are independent
    backward: Floats  # (K, K) to, from

    @classmethod
    def of(cls, weights: Floats, transitions: Floats | None) -> Chain:
        matrix = np.empty((0, 0)) if transitions is None else transitions + _LEAK
        return cls(float32(weights + _LEAK), float32(matrix), float32(matrix.T))


class Posteriors(NamedTuple):
    pairs: Pairs
    joint: Floats  # (P, K) of each pair and speech Gaussian; a frame's sum to one
    noise: Floats  # (T, L) of each noise Gaussian
    speech: Floats  # (T, K) of each speech Gaussian


def posteriors(
    composite: Composite, pairs: Pairs, chain: Chain, bias: Floats, scale: float
) -> Posteriors:
    """Score the pairs, and weigh each frame's Gaussians.

    `bias` is (T, K), or (T, 0) for none: outside evidence on the speech Gaussians, as factors.
    `scale` multiplies the log-likelihoods, which treat neighbouring bins as independent
    evidence and so are too sure.
    """
    weights = score_weights(composite.mean, composite.variance, scale)
    joint = log_likelihoods(pairs.design, pairs.starts, weights)
    likelihood = _exponentiate(joint, pairs.frame, pairs.log_prior, len(bias))
    speech = smooth(likelihood * bias if bias.size else likelihood, *chain)
    noise = _share_out(joint, pairs.starts, pairs.frame, speech, likelihood)
    return Posteriors(pairs, joint, noise, speech)


@kernel
def score_weights(mean: Floats, variance: Floats, scale: float) -> Floats:
    """(L, 2 D + 1, K) weights that turn [x, x squared, 1] into scaled log-likelihoods."""
    noises, bins, size = mean.shape
    weights = np.zeros((noises, 2 * bins + 1, size), np.float32)
    half, product = f32(scale / 2), np.ones(size, np.float32)
    for n in range(noises):
        constant = weights[n, 2 * bins]
        for d in range(bins):
            linear, square = weights[n, d], weights[n, bins + d]
            for k in range(size):
                centre, precision = mean[n, d, k], half / variance[n, d, k]
                linear[k], square[k] = f32(2) * centre * precision, -precision
                constant[k] -= centre * centre * precision
                product[k] *= variance[n, d, k]
            if d % FACTORS == FACTORS - 1 or d == bins - 1:
                for k in range(size):
                    constant[k], product[k] = constant[k] - half * log(product[k]), 1
    return weights


@kernel
def log_likelihoods(design: Floats, starts: Ints, weights: Floats) -> Floats:
    """(P, K) scores: one matrix product for each noise Gaussian."""
    scores = np.empty((len(design), weights.shape[2]), np.float32)
    for n in range(len(weights)):
        if starts[n + 1] > starts[n]:
            rows = slice(starts[n], starts[n + 1])
            np.dot(design[rows], weights[n], scores[rows])
    return scores


@helper
def largest(values: Floats) -> float:
    """The maximum, taken over integers of the same order: only that becomes vector code."""
    bits = values.view(np.int32)
    best = np.int32(-(2**31))
    for k in range(len(bits)):
        best = max(best, np.int32(bits[k] ^ ((bits[k] >> 31) & 0x7FFFFFFF)))
    return np.int32(best ^ ((best >> 31) & 0x7FFFFFFF)).view(np.float32)  # type: ignore


@kernel
def _exponentiate(joint: Floats, frame: Ints, log_prior: Floats, frames: int) -> Floats:
    """Turn scores into likelihoods in place, each frame's best at one. Sum them over the noise."""
    best = np.full(frames, -np.inf, np.float32)
    for p in range(len(joint)):
        best[frame[p]] = max(best[frame[p]], largest(joint[p]) + log_prior[p])
    likelihood = np.zeros((frames, joint.shape[1]), np.float32)
    for p in range(len(joint)):
        t = frame[p]
        offset = log_prior[p] - best[t]
        for k in range(joint.shape[1]):
            joint[p, k] = exp(max(joint[p, k] + offset, f32(-25)))
            likelihood[t, k] += joint[p, k]
    return likelihood


@kernel
def _share_out(
    joint: Floats, starts: Ints, frame: Ints, speech: Floats, likelihood: Floats
) -> Floats:
    """Share each speech Gaussian's posterior among the noises, in place. Return their sums."""
    noise = np.zeros((len(speech), len(starts) - 1), np.float32)
    for n in range(len(starts) - 1):
        for p in range(starts[n], starts[n + 1]):
            t, total = frame[p], f32(0)
            for k in range(joint.shape[1]):
                joint[p, k] *= speech[t, k] / likelihood[t, k]
            for k in range(joint.shape[1]):
                total = plus(total, joint[p, k])
            noise[t, n] = total
    return noise


@kernel
def smooth(likelihood: Floats, initial: Floats, forward: Floats, backward: Floats) -> Floats:
    """(T, K) state posteriors from (T, K) likelihoods, by the forward-backward algorithm."""
    frames, size = likelihood.shape
    posterior = np.empty((frames, size), np.float32)
    carried, message = initial.copy(), np.empty(size, np.float32)
    active, beam = np.empty(size, np.uint32), f32(min(_BEAM, 0.5 / size))
    for t in range(frames):
        _normalised_product(carried, likelihood[t], posterior[t])
        if len(forward):
            sparse_product(posterior[t], forward, posterior[t], beam, active, carried)
    if len(forward):
        carried[:] = 1
        for t in range(frames - 1, 0, -1):
            _normalised_product(carried, likelihood[t], message)
            sparse_product(message, backward, posterior[t], beam, active, carried)
            _normalised_product(carried, posterior[t - 1], message)
            for k in range(size):
                posterior[t - 1, k] = message[k]
    return posterior


@inner
def _normalised_product(a: Floats, b: Floats, out: Floats) -> None:
    total = f32(0)
    for k in range(len(out)):
        total = plus(total, a[k] * b[k])
    share = f32(1) / total
    for k in range(len(out)):
        out[k] = max(a[k] * b[k] * share, f32(1e-15))
