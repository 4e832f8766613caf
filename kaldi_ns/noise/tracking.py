"""From a block and its static models to the particle filter, and back to a noise model."""

import numpy as np

from kaldi_ns._numeric.arrays import float32
from kaldi_ns.noise.fitting import Block, Fit
from kaldi_ns.noise.options import NoiseOptions
from kaldi_ns.noise.particles import Dynamics, SpeechParticles, filter_noise
from kaldi_ns.vts.engine import Engine, Noise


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
