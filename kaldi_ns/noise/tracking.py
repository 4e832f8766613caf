"""From a block and its static models to the particle filter, and back to a noise model."""

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints, float32
from kaldi_ns._numeric.jit import kernel
from kaldi_ns.models.mixture import Mixture
from kaldi_ns.noise.fitting import Block, Fit
from kaldi_ns.noise.options import NoiseOptions
from kaldi_ns.noise.particles import Dynamics, SpeechParticles, Start, filter_noise
from kaldi_ns.vts.compose import Expansion, compose
from kaldi_ns.vts.engine import Engine, Noise
from kaldi_ns.vts.posteriors import largest

_ERROR_VARIANCE = 0.1  # Of eq. 3, where the particles carry the variance of the speech.


def track_noise(
    engine: Engine,
    block: Block,
    static: Fit,
    options: NoiseOptions,
    pairs: int,
    rng: np.random.Generator,
) -> Noise:
    """One Gaussian for every few frames, from a filter that starts from the static models."""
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
    homes, carry = static.noise, block.carry
    start = carry.particles(homes, size) if carry else Start.afresh(homes, size)
    means, variances = filter_noise(block.frames, homes, speech, dynamics, start, rng)
    if carry:
        carry.keep_particles(homes, start, means, options.polyak_frames)
    return _pooled(means, variances, engine.options.frame_stride)


def _pooled(means: Floats, variances: Floats, size: int) -> Noise:
    """One Gaussian for each run of frames, since composing it with the speech is what costs."""
    runs = np.arange(len(means)) // size
    starts, counts = np.arange(0, len(means), size), float32(np.bincount(runs))[:, None]
    centres = np.add.reduceat(means, starts) / counts
    spreads = np.add.reduceat(variances + (means - centres[runs]) ** 2, starts) / counts
    return Noise(centres, spreads, np.eye(len(starts), dtype=np.float32)[runs])


def _speech_particles(
    engine: Engine, block: Block, static: Fit, options: NoiseOptions, rng: np.random.Generator
) -> SpeechParticles:
    model, frames = engine.fine.model, len(block.frames)
    mixture = model.mixture.shifted(static.channel.offset)
    count = min(options.speech_particles, len(mixture))
    if options.sample_speech:  # Step (a) i.
        present = np.ones(frames, np.float32) if block.speech is None else block.speech
        weights = mixture.weights * (1 - np.outer(1 - present, model.voiced) + 1e-6)
        weights /= weights.sum(1, keepdims=True)
        odds = np.cumsum(weights[:, :-1], 1)
        chosen: Ints = (odds[:, None] < rng.random((frames, count, 1))).sum(2)
        spread = np.sqrt(mixture.variances[chosen])
        samples = mixture.means[chosen] + spread * rng.standard_normal(spread.shape, np.float32)
        error = _noisy_variance(mixture, weights, static.noise, engine.options.expansion)
        return SpeechParticles(samples, 0 * spread, np.zeros_like(chosen, np.float32), error)
    # A few samples in so many dimensions all miss, so take the likeliest Gaussians whole.
    posterior = engine.final(block.frames, *static, block.speech, block.before).posteriors.speech
    chosen = _likeliest(posterior, count)
    log_weights = float32(np.log(mixture.weights[chosen]))
    error = np.full_like(block.frames, _ERROR_VARIANCE)
    return SpeechParticles(mixture.means[chosen], mixture.variances[chosen], log_weights, error)


@kernel
def _likeliest(posterior: Floats, count: int) -> Ints:
    """(T, count) columns of each row's largest values, which are used up."""
    chosen = np.zeros((len(posterior), count), np.int64)
    for t in range(len(posterior)):
        for j in range(count):
            best = largest(posterior[t])
            while posterior[t, chosen[t, j]] < best:
                chosen[t, j] += 1
            posterior[t, chosen[t, j]] = -1
    return chosen


def _noisy_variance(speech: Mixture, weights: Floats, noise: Noise, expansion: Expansion) -> Floats:
    """(T, D) variance of the whole noisy-speech model (eq. 3), given (T, K) weights of speech."""
    columns = float32(speech.means.T), float32(speech.variances.T)
    noisy = compose(*columns, noise.means, noise.variances, expansion)
    prior = noise.prior / noise.prior.sum(1, keepdims=True)
    mean, square = (
        np.einsum("tl,ldt->td", prior, moment @ weights.T)
        for moment in (noisy.mean, noisy.mean**2 + noisy.variance)
    )
    return float32(square - mean**2)
