"""The extended Kalman particle filter that tracks the noise (Jitsuhiro 2008, section 3.2).

A noise particle is a Gaussian, and belongs to the Gaussian of `Sources` that it was born from: its
home. In each frame every noise particle is paired with every speech particle. Each pair gets a
Kalman update and a weight, and the next frame's noise particles are drawn from the pairs.
Most of those drawn are copies of one another, so each is worked out once and weighed by its copies.
"""

from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints, float32
from kaldi_ns._numeric.fastmath import exp, f32, log, plus
from kaldi_ns._numeric.jit import helper, inner, kernel
from kaldi_ns.vts.compose import compose_one
from kaldi_ns.vts.engine import Noise
from kaldi_ns.vts.posteriors import FACTORS, largest

_POLYAK_PULL = 0.2


class SpeechParticles(NamedTuple):
    means: Floats  # (T, J, D)
    variances: Floats  # (T, J, D)
    log_weights: Floats  # (T, J)
    error: Floats  # (T, D) variance of the error in eq. 3, besides that of the particles


class Dynamics(NamedTuple):
    """How particles move, and how they are scored. See `NoiseOptions` and `Expansion`."""

    persistence: float
    renewal: float
    birth_spread: float
    polyak_frames: int
    phase: float
    rounding: float
    scale: float


class Swarm(NamedTuple):
    """N particles. They are the last axis, which is the one for vector code."""

    mean: Floats  # (D, N)
    variance: Floats  # (D, N)
    home: Ints  # (N,)


class Start(NamedTuple):
    """What the frames before a block left. The filter puts those of frame `own` - 1 in `swarm`."""

    swarm: Swarm  # A particle whose home is -1 has yet to be born.
    sounding: Floats  # (L,) the homes' prior in the last frame
    means: Floats  # (frames, D) the last estimates
    own: int

    @classmethod
    def afresh(cls, homes: Noise, size: int) -> Start:
        mean, variance = np.zeros((2, homes.means.shape[1], size), np.float32)
        swarm = Swarm(mean, variance, np.full(size, -1))
        return cls(swarm, float32(homes.prior[0]), homes.means[:0], 0)


def filter_noise(
    frames: Floats,
    homes: Noise,
    speech: SpeechParticles,
    dynamics: Dynamics,
    start: Start,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """(T, D) means and variances of the noise, given each frame and those before it."""
    prior = np.vstack([start.sounding, homes.prior], dtype=np.float32)
    means = np.vstack([start.means, frames], dtype=np.float32)
    given = *homes[:2], prior, *speech, dynamics, *start.swarm, start.own
    return means[len(start.means) :], _filter(frames, *given, means, rng)


@kernel
def _filter(
    frames: Floats,
    home_mean: Floats,
    home_variance: Floats,
    prior: Floats,
    speech_mean: Floats,
    speech_variance: Floats,
    speech_log_weight: Floats,
    error: Floats,
    dynamics: Dynamics,
    start_mean: Floats,
    start_variance: Floats,
    start_home: Ints,
    own: int,
    means: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Fill the end of `means`, and return the variances. `prior` starts a frame early."""
    homes, start = (
        Noise(home_mean, home_variance, prior),
        Swarm(start_mean, start_variance, start_home),
    )
    speech = SpeechParticles(speech_mean, speech_variance, speech_log_weight, error)
    (bins, size), voices = start_mean.shape, speech_mean.shape[1]
    swarm, pairs = _swarm(bins, size), _swarm(bins, _padded(size * voices))
    scores, parents = np.empty(len(pairs.home), np.float32), np.arange(size)
    variances = np.empty_like(frames)
    _copy(start, parents, pairs)
    for t in range(len(frames)):
        row = t + len(means) - len(frames)
        copies = _next_swarm(swarm, pairs, parents, homes, t, dynamics, rng)
        if row > 0 and dynamics.polyak_frames:
            _average(swarm, means[max(0, row - dynamics.polyak_frames) : row])
        count = len(copies) * voices
        padded, weights = scores[: _padded(count)], scores[:count]
        _update(swarm, copies, frames[t], speech, t, dynamics, pairs, padded)
        _normalise(weights)
        padded[count:] = 0
        _collapse(pairs, padded, means[row], variances[t])
        for n, pair in enumerate(residual_resample(weights, size, rng)):
            parents[n] = _move(pair, weights, len(copies), rng)
        if t == own - 1:
            _copy(pairs, parents, start)
    return variances


@inner
def _copy(source: Swarm, chosen: Ints, target: Swarm) -> None:
    for n, p in enumerate(chosen):
        target.home[n] = source.home[p]
        for d in range(len(source.mean)):
            target.mean[d, n], target.variance[d, n] = source.mean[d, p], source.variance[d, p]


@inner
def _padded(count: int) -> int:
    """Whole vectors of pairs, since a loop's remainder would be scalar code."""
    return -(-count // 32) * 32


@helper
def _next_swarm(
    swarm: Swarm,
    pairs: Swarm,
    parents: Ints,
    homes: Noise,
    t: int,
    dynamics: Dynamics,
    rng: np.random.Generator,
) -> Floats:
    """Put frame t's different particles first in the swarm, and return the copies of each."""
    places = np.full(len(pairs.home) + len(homes.means), -1)  # By parent, and then by home.
    copies, distinct = np.zeros(len(parents), np.float32), 0
    for n, home in enumerate(_births(homes, t, pairs.home[parents], dynamics.renewal, rng)):
        origin = parents[n] if home < 0 else len(pairs.home) + home
        if places[origin] < 0 or (home >= 0 and dynamics.birth_spread):
            if home >= 0:
                _bear(swarm, distinct, homes, home, dynamics.birth_spread, rng)
            else:
                _predict(pairs, origin, swarm, distinct, homes, dynamics.persistence)
            places[origin], distinct = distinct, distinct + 1
        copies[places[origin]] += 1
    return copies[:distinct]


@helper
def _swarm(bins: int, size: int) -> Swarm:
    shape = (bins, size)
    return Swarm(np.zeros(shape, np.float32), np.zeros(shape, np.float32), np.zeros(size, np.int64))


@helper
def _births(homes: Noise, t: int, current: Ints, renewal: float, rng: np.random.Generator) -> Ints:
    """Steps 1 and (a) ii: a new home for each particle that is born anew, and -1 for the rest.

    Half the particles go to a sound that starts, and none outlives its own.
    """
    now, before = homes.prior[t + 1], homes.prior[t]
    sounding, starting = np.cumsum(now), np.empty_like(now)
    total, births = f32(0), np.full(len(current), -1)
    for home in range(len(now)):
        total += now[home] * (before[home] == 0)
        starting[home] = total
    for n in range(len(current)):
        if total > 0 and n % 2:
            births[n] = _pick(starting, rng.random())
        elif current[n] < 0 or now[current[n]] == 0 or rng.random() < renewal:
            births[n] = _pick(sounding, rng.random())
    return births


@helper
def _bear(
    swarm: Swarm, n: int, homes: Noise, home: int, spread: float, rng: np.random.Generator
) -> None:
    """Make particle n a copy of its home, with the share `spread` of the variance drawn."""
    swarm.home[n] = home
    for d in range(len(swarm.mean)):
        swarm.mean[d, n], swarm.variance[d, n] = homes.means[home, d], homes.variances[home, d]
    for d in range(len(swarm.mean) if spread else 0):
        swarm.mean[d, n] += np.sqrt(spread * swarm.variance[d, n]) * rng.standard_normal()
        swarm.variance[d, n] *= 1 - spread


@inner
def _predict(pairs: Swarm, p: int, swarm: Swarm, n: int, homes: Noise, persistence: float) -> None:
    """Make particle n from pair p, one frame on (eqs. 5 and 6).

    The paper's random walk spreads without bound while speech masks the noise. With a persistence
    under one, a particle reverts to its home instead.
    """
    keep, home = f32(persistence), pairs.home[p]
    drive = f32(1) - keep * keep if keep < 1 else f32(1)
    swarm.home[n] = home
    for d in range(len(swarm.mean)):
        rest = homes.means[home, d]
        swarm.mean[d, n] = rest + keep * (pairs.mean[d, p] - rest)
        swarm.variance[d, n] = keep * keep * pairs.variance[d, p] + drive * homes.variances[home, d]


@inner
def _average(swarm: Swarm, recent: Floats) -> None:
    """Polyak averaging: pull the particles toward the mean of the recent estimates."""
    for d in range(len(swarm.mean)):
        average = f32(0)
        for t in range(len(recent)):
            average += recent[t, d] / f32(len(recent))
        for n in range(len(swarm.home)):
            swarm.mean[d, n] += f32(_POLYAK_PULL) * (average - swarm.mean[d, n])


@helper
def _update(
    swarm: Swarm,
    copies: Floats,
    frame: Floats,
    speech: SpeechParticles,
    t: int,
    dynamics: Dynamics,
    pairs: Swarm,
    weights: Floats,
) -> None:
    """Steps (a) iii to v: pair, update, and give `weights` the log predictive likelihoods."""
    size, count = len(copies), speech.means.shape[1]
    rows = np.ones((6, len(weights)), np.float32)
    voice, voice_variance, product = rows[0], rows[1], rows[2]
    expected, spread, share = rows[3], rows[4], rows[5]
    weights[:] = 0
    for j in range(count):
        for n in range(size):
            weights[j * size + n] = speech.log_weights[t, j] + log(copies[n])
            pairs.home[j * size + n] = swarm.home[n]
    half = f32(dynamics.scale / 2)
    for d in range(len(frame)):
        mean, variance, heard = pairs.mean[d], pairs.variance[d], frame[d]
        unexplained = speech.error[t, d]
        for j in range(count):
            _repeat(swarm.mean[d, :size], speech.means[t, j, d], j, mean, voice)
            _repeat(
                swarm.variance[d, :size], speech.variances[t, j, d], j, variance, voice_variance
            )
        # Two short loops keep the processor busier than one long chain of operations would.
        for p in range(len(weights)):
            expected[p], spread[p], share[p] = compose_one(
                voice[p], voice_variance[p], mean[p], variance[p], dynamics.phase, dynamics.rounding
            )
        for p in range(len(weights)):
            precision = f32(1) / (spread[p] + unexplained)
            error, covariance = heard - expected[p], (f32(1) - share[p]) * variance[p]
            weights[p] -= half * error * error * precision
            product[p] *= precision
            mean[p] += covariance * precision * error
            variance[p] -= covariance * precision * covariance
        if d % FACTORS == FACTORS - 1 or d == len(frame) - 1:
            for p in range(len(weights)):
                weights[p], product[p] = weights[p] + half * log(product[p]), 1


@helper
def _normalise(weights: Floats) -> None:
    """Step (a) vi, from logarithms."""
    best = largest(weights)
    for p in range(len(weights)):
        weights[p] = exp(weights[p] - best)
    total = weights.sum()
    for p in range(len(weights)):
        weights[p] /= total


@inner
def _repeat(noises: Floats, voice: float, j: int, of_noise: Floats, of_voice: Floats) -> None:
    """Lay out the pairs of speech particle j. Numba would check a signed index for its sign."""
    for n in range(len(noises)):
        p = np.uint64(j * len(noises)) + np.uint64(n)
        of_noise[p], of_voice[p] = noises[n], voice


@inner
def _collapse(pairs: Swarm, weights: Floats, mean: Floats, variance: Floats) -> None:
    """Step (d): one Gaussian, whose variance includes the particles' spread."""
    for d in range(len(mean)):
        centre, spread = f32(0), f32(0)
        for p in range(len(weights)):
            centre = plus(centre, weights[p] * pairs.mean[d, p])
        for p in range(len(weights)):
            spread = plus(
                spread, weights[p] * (pairs.variance[d, p] + (pairs.mean[d, p] - centre) ** 2)
            )
        mean[d], variance[d] = centre, spread


@kernel
def residual_resample(weights: Floats, size: int, rng: np.random.Generator) -> Ints:
    """Step (b): `size` indices. Each gets its whole share, and the remainders are drawn by lot."""
    chosen, remainders = np.empty(size, np.int64), np.empty(len(weights), np.float32)
    filled, total = 0, f32(0)
    for p in range(len(weights)):
        copies = min(int(size * weights[p]), size - filled)
        chosen[filled : filled + copies] = p
        filled += copies
        total += f32(size * weights[p] - copies)
        remainders[p] = total
    for n in range(filled, size):
        chosen[n] = _pick(remainders, rng.random())
    return chosen


@helper
def _move(pair: int, weights: Floats, size: int, rng: np.random.Generator) -> int:
    """Step (c), Metropolis-Hastings: propose the same parent with any speech particle."""
    proposal = pair % size + size * int(rng.random() * (len(weights) // size))
    return proposal if rng.random() * weights[pair] < weights[proposal] else pair


@inner
def _pick(cumulative: Floats, uniform: float) -> int:
    """Draw an index by bisection."""
    low, high, target = 0, len(cumulative) - 1, uniform * cumulative[-1]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cumulative[middle] <= target else (low, middle)
    return low
