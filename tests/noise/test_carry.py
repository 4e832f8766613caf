import numpy as np
import pytest

from kaldi_ns._numeric.arrays import float32
from kaldi_ns.models.mixture import Mixture
from kaldi_ns.noise.carry import Carry
from kaldi_ns.noise.finite import FiniteMixture
from kaldi_ns.noise.igmm import InfiniteMixture
from kaldi_ns.noise.options import NoiseOptions
from kaldi_ns.noise.particles import Dynamics, SpeechParticles, Start, filter_noise
from kaldi_ns.noise.sources import Sources
from kaldi_ns.vts.engine import Noise
from kaldi_ns.vts.estimates import Estimate


def followed(values, infinite, rng):
    """Yield the noise's mean after each hop of five values, under a level that keeps moving."""
    carry = Carry(values.shape[1])
    for hop in values.reshape(-1, 5, values.shape[1]):
        level = rng.normal(0, 2)
        start = Mixture(float32([1]), float32([[-level] * 3]), float32([[9] * 3]))
        sources = Sources.unlabelled(start, 5)
        carry.advance(5, level)
        earlier = carry.learned(sources)
        learner = (
            InfiniteMixture(sources, NoiseOptions(prior_precision=0.1), 1, rng, earlier)
            if infinite
            else FiniteMixture(sources, earlier)
        )
        noise = learner.update(Estimate(float32(hop - level), float32(0 * hop)), np.ones((5, 1)))
        carry.keep(sources, learner.learned, not infinite)
        yield noise.prior[0] @ noise.means + level


@pytest.mark.parametrize("infinite", [False, True])
def test_a_live_mixture_follows_a_mean_that_forgets_exponentially(rng, infinite):
    values = rng.normal(0, 0.3, (1000, 3)) + np.repeat([[2], [-1]], 500, axis=0)
    means = list(followed(values, infinite, rng))
    for hops in (100, 120, 200):
        weights = np.exp(-np.arange(hops)[::-1] / 40).repeat(5)
        expected = weights @ values[: 5 * hops] / weights.sum()
        np.testing.assert_allclose(means[hops - 1], expected, atol=0.05)


def test_a_filter_in_hops_goes_on_with_the_particle_that_it_left(rng):
    frames = float32(rng.normal(0, 1, (30, 3)))
    homes = Noise(float32([[-1] * 3, [1] * 3]), np.full((2, 3), 0.1, "f"), np.ones((30, 2), "f"))
    voices = np.full((30, 1, 3), -9, "f")
    speech = SpeechParticles(voices, 0 * voices, 0 * voices[..., 0], 0 * frames + 0.1)
    dynamics = Dynamics(1.0, 0.1, 0.5, 7, 0.0, 0.0, 1.0)
    start = Start.afresh(homes, 1)
    whole, _ = filter_noise(frames, homes, speech, dynamics, start, np.random.default_rng(1))
    carry, parts, rng = Carry(3), [], np.random.default_rng(1)
    homes, speech = (
        homes._replace(prior=homes.prior[:10]),
        SpeechParticles(*(x[:10] for x in speech)),
    )
    for hop in frames.reshape(3, 10, 3):
        carry.advance(10, 0.0)
        start = carry.particles(homes, 1)
        parts.append(filter_noise(hop, homes, speech, dynamics, start, rng)[0])
        carry.keep_particles(homes, start, parts[-1], dynamics.polyak_frames)
    np.testing.assert_allclose(np.vstack(parts), whole, atol=1e-5)
