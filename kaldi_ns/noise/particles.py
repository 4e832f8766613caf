"""The extended Kalman particle filter that tracks the noise (Jitsuhiro 2008, section 3.2).

A noise particle is a Gaussian, and belongs to the Gaussian of `Sources` that it was born from: its
home. In each frame every noise particle is paired with every speech particle. Each pair gets a
Kalman update and a weight, and the next frame's noise particles are drawn from the pairs.
"""

from typing import NamedTuple

import numpy as np

from kaldi_ns.arrays import Floats, Ints, float32
from kaldi_ns.fastmath import exp, f32, log, plus
from kaldi_ns.jit import helper, inner, kernel
from kaldi_ns.noise.fitting import Block, Fit
from kaldi_ns.noise.options import NoiseOptions
from kaldi_ns.vts.compose import compose_one
from kaldi_ns.vts.engine import Engine, Noise

_POLYAK_PULL = 0.2
OBSERVATION_VARIANCE = 0.1  # Of the error in eq. 3, besides what the speech contributes.


class SpeechParticles(NamedTuple):
    means: Floats  # (T, J, D)
    variances: Floats  # (T, J, D)
    log_weights: Floats  # (T, J)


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


def track_noise(
    engine: Engine,
    block: Block,
    static: Fit,
    options: NoiseOptions,
    pairs: int,
    rng: np.random.Generator,
) -> Noise:
    """One Gaussian for each frame, from a filter that starts from the static models."""
    speech = _speech_particles(engine, block, static, options, rng)
    dynamics = Dynamics(
        float(options.persistence),
        float(options.renewal),
        float(options.birth_spread),
        options.polyak_frames,
        *engine.options.expansion,
        engine.fine.scale,
    )
    size = max(2, pairs // options.speech_particles)
    means, variances = filter_noise(block.frames, static.noise, speech, dynamics, size, rng)
    return Noise(means, variances, np.eye(len(means), dtype=np.float32))


def _speech_particles(
    engine: Engine, block: Block, static: Fit, options: NoiseOptions, rng: np.random.Generator
) -> SpeechParticles:
    model, frames = engine.fine.model, len(block.frames)
    mixture = model.mixture.shifted(static.channel.offset)
    count = min(options.speech_particles, len(mixture))
    if options.sample_speech:
        # Step (a) i. The paper keeps the speech's variance although it samples, counting it twice.
        present = np.ones(frames) if block.speech is None else block.speech
        odds = np.cumsum(mixture.weights * (1 - np.outer(1 - present, model.voiced) + 1e-6), 1)
        chosen = (odds[:, None] < rng.random((frames, count, 1)) * odds[:, None, -1:]).sum(2)
        variances = mixture.variances[chosen]
        jitter = np.sqrt(variances) * rng.standard_normal(variances.shape, np.float32)
        return SpeechParticles(
            mixture.means[chosen] + jitter, variances, np.zeros_like(chosen, "f")
        )
    # A few samples in so many dimensions all miss, so take the likeliest Gaussians whole.
    posterior = engine.final(block.frames, *static, block.speech).posteriors.speech
    chosen = np.argpartition(-posterior, count - 1, axis=1)[:, :count]
    log_weights = float32(np.log(mixture.weights[chosen]))
    return SpeechParticles(mixture.means[chosen], mixture.variances[chosen], log_weights)


def filter_noise(
    frames: Floats,
    homes: Noise,
    speech: SpeechParticles,
    dynamics: Dynamics,
    size: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """(T, D) means and variances of the noise, given each frame and those before it."""
    return _filter(frames, *homes[:2], float32(homes.prior), *speech, dynamics, size, rng)


@kernel
def _filter(
    frames: Floats,
    home_mean: Floats,
    home_variance: Floats,
    prior: Floats,
    speech_mean: Floats,
    speech_variance: Floats,
    speech_log_weight: Floats,
    dynamics: Dynamics,
    size: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    homes, bins = Noise(home_mean, home_variance, prior), frames.shape[1]
    speech = SpeechParticles(speech_mean, speech_variance, speech_log_weight)
    swarm, pairs = _swarm(bins, size), _swarm(bins, size * speech_mean.shape[1])
    weights = np.empty(len(pairs.home), np.float32)
    means, variances = np.empty_like(frames), np.empty_like(frames)
    for t in range(len(frames)):
        if t > 0:
            _predict(swarm, homes, means[max(0, t - dynamics.polyak_frames) : t], dynamics)
        _replace(swarm, homes, t, dynamics, rng)
        _update(swarm, frames[t], speech, t, dynamics, pairs, weights)
        _collapse(pairs, weights, means[t], variances[t])
        for n, pair in enumerate(residual_resample(weights, size, rng)):
            _copy(pairs, _move(pair, weights, size, rng), swarm, n)
    return means, variances


@helper
def _swarm(bins: int, size: int) -> Swarm:
    shape = (bins, size)
    return Swarm(np.zeros(shape, np.float32), np.zeros(shape, np.float32), np.zeros(size, np.int64))


@helper
def _predict(swarm: Swarm, homes: Noise, recent: Floats, dynamics: Dynamics) -> None:
    """Move each particle one frame on (eqs. 5 and 6).

    The paper's random walk spreads without bound while speech masks the noise. With a persistence
    under one, a particle reverts to its home instead.
    """
    keep = f32(dynamics.persistence)
    drive = f32(1) - keep * keep if keep < 1 else f32(1)
    for d in range(len(swarm.mean)):
        pull = f32(_POLYAK_PULL if len(recent) else 0)
        average = f32(recent[:, d].sum() / max(len(recent), 1))
        for n, home in enumerate(swarm.home):
            mean = homes.means[home, d] + keep * (swarm.mean[d, n] - homes.means[home, d])
            swarm.mean[d, n] = mean + pull * (average - mean)
            swarm.variance[d, n] *= keep * keep
            swarm.variance[d, n] += drive * homes.variances[home, d]


@helper
def _replace(
    swarm: Swarm, homes: Noise, t: int, dynamics: Dynamics, rng: np.random.Generator
) -> None:
    """Steps 1 and (a) ii: half the particles go to a new sound, and none outlives its own."""
    now, before = homes.prior[t], homes.prior[max(t - 1, 0)]
    sounding, starting = np.cumsum(now), np.empty_like(now)
    total = f32(0)
    for home in range(len(now)):
        total += now[home] * (before[home] == 0)
        starting[home] = total
    for n in range(len(swarm.home)):
        if total > 0 and n % 2:
            home = _pick(starting, rng.random())
        elif t == 0 or now[swarm.home[n]] == 0 or rng.random() < dynamics.renewal:
            home = _pick(sounding, rng.random())
        else:
            continue
        swarm.home[n] = home
        for d in range(len(swarm.mean)):
            drawn = dynamics.birth_spread * homes.variances[home, d]
            jitter = np.sqrt(drawn) * rng.standard_normal() if drawn else 0.0
            swarm.mean[d, n] = homes.means[home, d] + jitter
            swarm.variance[d, n] = homes.variances[home, d] - drawn


@helper
def _update(
    swarm: Swarm,
    frame: Floats,
    speech: SpeechParticles,
    t: int,
    dynamics: Dynamics,
    pairs: Swarm,
    weights: Floats,
) -> None:
    """Steps (a) iii to vi: pair, update, and weigh by the predictive likelihood."""
    size, count = len(swarm.home), speech.means.shape[1]
    voice, voice_variance = np.empty_like(weights), np.empty_like(weights)
    for j in range(count):
        for n in range(size):
            weights[j * size + n], pairs.home[j * size + n] = (
                speech.log_weights[t, j],
                swarm.home[n],
            )
    for d in range(len(frame)):
        mean, variance, half = pairs.mean[d], pairs.variance[d], f32(dynamics.scale / 2)
        for j in range(count):
            for n in range(size):
                i = np.uint64(j * size + n)  # Numba checks a signed index for being negative.
                mean[i], variance[i] = swarm.mean[d, n], swarm.variance[d, n]
                voice[i], voice_variance[i] = speech.means[t, j, d], speech.variances[t, j, d]
        for p in range(len(weights)):
            expected, spread, h = compose_one(
                voice[p], voice_variance[p], mean[p], variance[p], dynamics.phase, dynamics.rounding
            )
            spread += f32(OBSERVATION_VARIANCE)
            error, covariance = frame[d] - expected, (f32(1) - h) * variance[p]
            weights[p] -= half * (error * error / spread + log(spread))
            gain = covariance / spread
            mean[p] += gain * error
            variance[p] -= gain * covariance
    best = weights.max()
    for p in range(len(weights)):
        weights[p] = exp(weights[p] - best)
    total = weights.sum()
    for p in range(len(weights)):
        weights[p] /= total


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
def _copy(source: Swarm, p: int, target: Swarm, n: int) -> None:
    target.home[n] = source.home[p]
    for d in range(len(source.mean)):
        target.mean[d, n], target.variance[d, n] = source.mean[d, p], source.variance[d, p]


@inner
def _pick(cumulative: Floats, uniform: float) -> int:
    index, target = 0, f32(uniform) * cumulative[-1]
    for value in cumulative:
        index += value <= target
    return min(index, len(cumulative) - 1)
