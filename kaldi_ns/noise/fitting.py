"""The loop that every method shares: estimate the noise, then model it (Fujimoto 2014, alg. 1)."""

from typing import NamedTuple, Protocol

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.noise.carry import Carry
from kaldi_ns.noise.sources import Sources
from kaldi_ns.vts.engine import Channel, Engine, Noise
from kaldi_ns.vts.estimates import Estimate, noise_estimate


class Block(NamedTuple):
    frames: Floats  # (T, D), relative to the speech's level
    speech: Floats | None  # (T,) probability that the labels give to speech
    earlier: Channel  # What earlier blocks showed of the channel.
    before: Floats | None = None  # (K,) posterior of the speech in a stream's last frame
    carry: Carry | None = None


class Learner(Protocol):
    def update(self, estimate: Estimate, posterior: Floats) -> Noise:
        """Model the estimated noise of every nth frame, and give a prior for all the frames.

        `posterior` is the weight, in those frames, of each Gaussian of the last model.
        """


class Fit(NamedTuple):
    noise: Noise
    channel: Channel


def fit_noise(
    engine: Engine, block: Block, sources: Sources, learner: Learner | None, iterations: int
) -> Fit:
    """Fit noise and channel to a block. With no learner the sources stay as they are."""
    stride, residual = engine.options.frame_stride, float(engine.options.noise_residual)
    frames = float32(block.frames[::stride])
    speech = None if block.speech is None else block.speech[::stride]
    noise, channel = sources.noise(), block.earlier
    for _ in range(iterations):
        sampled = Noise(noise.means, noise.variances, noise.prior[::stride])
        inference = engine.coarse.infer(frames, sampled, channel, speech)
        channel = engine.updated_channel(channel, block.earlier, inference)
        if learner is not None:
            estimate = noise_estimate(frames, *inference, residual)
            noise = learner.update(estimate, inference.posteriors.noise)
    return Fit(noise, channel)
