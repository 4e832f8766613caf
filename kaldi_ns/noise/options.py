"""Settings of the noise estimators."""

import math
from dataclasses import dataclass

from kaldi_ns.config.options import Options, option

MAX_CLUSTERS = 64
SAMPLER_OPTIONS = {"concentration", "prior_precision", "prior_shape", "start_empty"}
PARTICLE_OPTIONS = {"particles", "adapt_models", "speech_particles", "sample_speech"}
PARTICLE_OPTIONS |= {"persistence", "renewal", "birth_spread", "polyak_frames"}


@dataclass(frozen=True)
class NoiseOptions(Options):
    COMMON = ()

    iterations: int = option(3, "Rounds of estimating noise and channel", within=(1, 1000))
    keep_above: float = option(
        13.0,
        "Keep unlabelled sound that is this many dB above its surroundings",
        within=(0, math.inf),
    )
    soft_labels: bool = option(True, "Weigh labels by their confidence, and widen them a little")
    leading_frames: int = option(
        0, "Start from this many first frames; 0 for the quietest ones", within=(0, 1000)
    )
    fgmm_components: int = option(2, "fgmm: Gaussians", within=(1, MAX_CLUSTERS))
    bic_components: int = option(10, "fgmm-bic: most Gaussians to try", within=(1, MAX_CLUSTERS))
    background_components: int = option(
        2, "Gaussians that the background starts with", within=(1, 16)
    )
    concentration: float = option(0.01, "igmm: readiness to add clusters", within=(1e-9, 1e3))
    prior_precision: float = option(
        2.0, "igmm: xi, the frames that a base mean is worth", within=(1e-3, 1e3)
    )
    prior_shape: float = option(
        3.0, "igmm: eta, half the frames that a base variance is worth", within=(0.5, 1e3)
    )
    start_empty: bool = option(True, "igmm: seat the frames one by one in the first sweep")
    particles: int | None = option(
        None, "Pairs of speech and noise particles; 110, or 300 for pf", within=(2, 100_000)
    )
    adapt_models: bool = option(True, "Fit the models that particles are born from to the block")
    speech_particles: int = option(3, "Particles of speech in each frame", within=(1, 100))
    sample_speech: bool = option(
        False, "Draw speech particles, with eq. 3's error, not the likeliest Gaussians"
    )
    persistence: float = option(
        0.9, "Share of a particle's deviation that lasts a frame; 1 to walk", within=(0, 1)
    )
    renewal: float = option(0.75, "Share of particles born anew in each frame", within=(0, 1))
    birth_spread: float = option(
        0.0, "Share of a model's variance drawn into a newborn's mean", within=(0, 1)
    )
    polyak_frames: int = option(
        0, "Pull particles to their mean over this many frames; 0 for none", within=(0, 1000)
    )
