"""The engine: a speech model made ready to meet noise models, on blocks of frames."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats, float32, row_maxima
from kaldi_ns.config.options import Options, option
from kaldi_ns.models.speech import MAX_GAUSSIANS, SpeechModel, channel_covariance
from kaldi_ns.vts.compose import Composite, Expansion, compose
from kaldi_ns.vts.estimates import channel_evidence
from kaldi_ns.vts.pairs import pair_up
from kaldi_ns.vts.posteriors import Chain, Posteriors, posteriors

_TUNED_BINS = 23  # More bins repeat the same evidence, so scales are stated for this many.
_CHANNEL_EVIDENCE = 0.1  # Frames of one sound are alike: ten count as one about the channel.
_DOUBT = 1e-3  # The odds left to speech where the labels are sure that there is none.


@dataclass(frozen=True)
class EngineOptions(Options):
    COMMON = ()

    phase_variance: float = option(
        0.05, "Variance from the phases of equally loud sounds", within=(0, 10)
    )
    rounding: float = option(
        0.2, "Rounding of the mismatch function by the sources' variances", within=(0, 2)
    )
    likelihood_scale: float = option(0.35, "Scale of log-likelihoods at 23 bins", within=(0.01, 2))
    transitions: bool = option(True, "Use the speech model's transitions")
    channel_spread: float = option(
        0.4, "Expected colouring by voice and microphone, nats; 0 for none", within=(0, 10)
    )
    coarse_gaussians: int = option(
        32, "Speech Gaussians while estimating the noise", within=(2, MAX_GAUSSIANS)
    )
    fine_gaussians: int = option(
        MAX_GAUSSIANS, "Most speech Gaussians in the last pass", within=(2, MAX_GAUSSIANS)
    )
    frame_stride: int = option(3, "Estimate the noise from every nth frame", within=(1, 10))
    noise_beam: float = option(
        0.5, "The last pass skips noise Gaussians under this share of the best", within=(0, 1)
    )
    speech_residual: float = option(
        0.3, "Share of the unexplained that the speech keeps; 0 is MAP", within=(0, 1)
    )
    noise_residual: float = option(
        0.0, "Share of the unexplained that the noise takes; 1 is Fujimoto's", within=(0, 1)
    )

    @property
    def expansion(self) -> Expansion:
        return Expansion(float(self.phase_variance), float(self.rounding))


class Noise(NamedTuple):
    """What every method hands to the engine: L Gaussians, and their prior in each frame."""

    means: Floats  # (L, D)
    variances: Floats  # (L, D)
    prior: Floats  # (T, L); a zero rules the Gaussian out


class Channel(NamedTuple):
    """The speech's offset from its model, and the evidence for it as a quadratic in each bin."""

    offset: Floats  # (D,)
    pull: Floats  # (D,) curvature times the offset that the evidence alone would give
    curvature: Floats  # (D,)


class Inference(NamedTuple):
    composite: Composite
    posteriors: Posteriors


class Pass:
    """One size of the speech model, for frames that are `stride` apart."""

    def __init__(self, model: SpeechModel, options: EngineOptions, stride: int) -> None:
        self.model = model
        self._mean = float32(model.mixture.means.T)
        self._variance = float32(model.mixture.variances.T)
        steps = np.linalg.matrix_power(model.transitions, stride) if options.transitions else None
        self._chain = Chain.of(model.mixture.weights, steps)
        self._expansion = options.expansion
        self.scale = options.likelihood_scale * min(1.0, (_TUNED_BINS / len(self._mean)) ** 0.7)

    def infer(
        self,
        frames: Floats,
        noise: Noise,
        channel: Channel,
        speech: Floats | None,
        before: Floats | None = None,
    ) -> Inference:
        """Compose and score. `speech` is the (T,) probability that the labels give to speech.

        `before` is the (K,) posterior of the speech Gaussians in the frame before these.
        """
        mean = self._mean + channel.offset[:, None]
        composite = compose(mean, self._variance, noise.means, noise.variances, self._expansion)
        pairs = pair_up(frames, float32(noise.prior))
        if speech is None:
            bias = np.empty((len(frames), 0), np.float32)
        else:
            bias = 1 - np.outer((1 - speech) * np.float32(1 - _DOUBT), self.model.voiced)
        chain = self._chain
        if before is not None and len(chain.forward):
            chain = chain._replace(initial=before @ chain.forward)
        return Inference(composite, posteriors(composite, pairs, chain, bias, self.scale))


class Engine:
    """A coarse pass to estimate noise and channel, and a fine one to estimate the speech.

    It holds nothing of any utterance, so threads can share it.
    """

    def __init__(self, model: SpeechModel, options: EngineOptions) -> None:
        self.options = options
        reduced = model.reduced(options.coarse_gaussians)
        self.coarse = Pass(reduced, options, options.frame_stride)
        self.sorting = Pass(reduced, replace(options, transitions=False), 1)
        self.fine = Pass(model.reduced(options.fine_gaussians), options, 1)
        self.silence = float32(model.silence)
        self._covariance = channel_covariance(model.features, options.channel_spread)
        self._identity = np.eye(len(self.silence))
        self.no_channel = Channel(*np.zeros((3, len(self.silence)), np.float32))

    def updated_channel(self, channel: Channel, earlier: Channel, inference: Inference) -> Channel:
        """One Gauss-Newton step, from this block's evidence and that of `earlier` ones."""
        gradient, curvature = channel_evidence(*inference, self.coarse.model.voiced)
        weight = _CHANNEL_EVIDENCE * self.options.frame_stride * _TUNED_BINS / len(gradient)
        pull = weight * (gradient + curvature * channel.offset) + earlier.pull
        curvature = weight * curvature + earlier.curvature
        system = self._identity + self._covariance * curvature
        offset = np.linalg.solve(system, self._covariance @ pull)
        return Channel(float32(offset), pull, curvature)

    def final(
        self,
        frames: Floats,
        noise: Noise,
        channel: Channel,
        speech: Floats | None,
        before: Floats | None = None,
    ) -> Inference:
        """The fine pass, with each frame's unlikely noise Gaussians sorted out cheaply first."""
        if self.options.noise_beam and np.count_nonzero(noise.prior) > len(frames):
            shares = self.sorting.infer(frames, noise, channel, speech).posteriors.noise
            likely = shares >= self.options.noise_beam * row_maxima(shares)[:, None]
            used = likely.any(0)
            noise = Noise(noise.means[used], noise.variances[used], (noise.prior * likely)[:, used])
        return self.fine.infer(frames, noise, channel, speech, before)
