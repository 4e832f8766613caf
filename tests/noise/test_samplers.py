import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.special import gammaln
from support import features_of, voice

from kaldi_ns._numeric.arrays import float32
from kaldi_ns.io.model_files import read_speech_model
from kaldi_ns.models.mixture import Mixture
from kaldi_ns.noise.fitting import Block
from kaldi_ns.noise.igmm import InfiniteMixture
from kaldi_ns.noise.methods import METHODS, estimate_noise
from kaldi_ns.noise.options import NoiseOptions
from kaldi_ns.noise.sources import Sources
from kaldi_ns.vts.engine import Engine, EngineOptions
from kaldi_ns.vts.estimates import Estimate
from kaldi_ns.vts.survey import survey


def sampled(values, start, options, rng, sweeps):
    """Yield the sampler and its noise model after each sweep over exactly known values."""
    sampler = InfiniteMixture(Sources.unlabelled(start, len(values)), options, 1, rng)
    estimate = Estimate(float32(values), np.zeros(values.shape, np.float32))
    for _ in range(sweeps):
        yield sampler, sampler.update(estimate, np.ones((len(values), 1)))


def gaussian(mean, variance):
    return Mixture(np.ones(1, np.float32), float32([mean]), float32([variance]))


def canonical(assignment):
    names = {}
    return tuple(names.setdefault(slot, len(names)) for slot in assignment)


def log_evidence(values, options):
    """Of one cluster, under a Normal-Gamma base with mean 0 and unit expected variance."""
    xi, eta, n = options.prior_precision, options.prior_shape, len(values)
    rate = eta + (np.sum(values**2, 0) - values.sum(0) ** 2 / (xi + n)) / 2
    constant = gammaln(eta + n / 2) - gammaln(eta) + eta * np.log(eta) + np.log(xi / (xi + n)) / 2
    return np.sum(constant - (eta + n / 2) * np.log(rate) - n / 2 * np.log(2 * np.pi))


def assert_matches_enumeration(options, prior_of, rng):
    values = np.array([[-1.2, 0.3], [-0.8, 0.1], [0.9, -0.6], [1.6, -0.2]])
    partitions = {canonical(p) for p in itertools.product(range(4), repeat=4)}
    exact = {
        p: prior_of(p)
        * np.exp(sum(log_evidence(values[np.array(p) == c], options) for c in set(p)))
        for p in partitions
    }
    runs = sampled(values, gaussian([0, 0], [1, 1]), options, rng, 20_000)
    seen = Counter(canonical(sampler.partition.assignment) for sampler, _ in runs)
    assert len(seen) == len(partitions) == 15
    for partition, weight in exact.items():
        assert seen[partition] / seen.total() == pytest.approx(
            weight / sum(exact.values()), abs=0.015
        )


@pytest.mark.parametrize("shape", [1.0, 9.0])
def test_igmm_partition_frequencies_match_exact_enumeration(rng, shape):
    def restaurant(partition):
        return np.prod([0.7 * np.exp(gammaln(n)) for n in Counter(partition).values()])

    options = NoiseOptions(concentration=0.7, prior_precision=0.5, prior_shape=shape)
    assert_matches_enumeration(options, restaurant, rng)


@pytest.mark.parametrize("components", [1, 3, 6])
def test_the_sampler_finds_the_number_of_components(rng, components):
    centres = rng.normal(0, 2, (components, 23))
    values = centres[np.arange(600) // 20 % components] + rng.normal(0, 0.5, (600, 23))
    options = NoiseOptions(prior_precision=0.02)
    *_, (sampler, noise) = sampled(
        values, gaussian(values.mean(0), np.full(23, 0.3)), options, rng, 30
    )
    assert len(set(sampler.partition.assignment)) == len(noise.means) == components
    assert np.abs(noise.means[:, None] - centres).mean(2).min(0).max() < 0.1


@pytest.mark.parametrize("method", ["vts", "igmm"])
def test_a_known_noise_variance_is_recovered_under_speech(rng, method):
    clean = np.tile(features_of(voice())[60:-60], (3, 1))
    clean -= survey(clean).level.value
    frames = float32(np.logaddexp(clean, rng.normal(-2.5, np.sqrt(0.5), clean.shape)))
    engine, start = Engine(read_speech_model(), EngineOptions()), gaussian([-2] * 23, [0.15] * 23)
    block, sources = (
        Block(frames, None, engine.no_channel),
        [Sources.unlabelled(start, len(frames))],
    )
    options = NoiseOptions(iterations=25, concentration=0.04)
    noise = estimate_noise(METHODS[method], engine, block, sources, options, rng).noise
    pooled = Mixture(noise.prior[0], *noise[:2]).merged(np.ones((len(noise.means), 1)))
    assert pooled.means.mean() == pytest.approx(-2.5, abs=0.25)
    assert np.median(pooled.variances) == pytest.approx(0.5, rel=0.25)


@pytest.mark.parametrize("components", [1, 3])
def test_bic_picks_the_number_of_components(rng, components):
    values = rng.normal(0, 0.4, (900, 23)) + 3 * (np.arange(900) // 30 % components)[:, None]
    engine, frames = (
        Engine(read_speech_model(), EngineOptions(channel_spread=0)),
        float32(values + 8),
    )
    everything = survey(frames, leading=len(frames))._replace(
        quiet=frames[np.argsort(frames.mean(1))]
    )
    candidates = [Sources.unlabelled(everything.background(n, 0), 900) for n in range(1, 6)]
    block = Block(frames, None, engine.no_channel)
    fit = estimate_noise(METHODS["fgmm-bic"], engine, block, candidates, NoiseOptions(), rng)
    assert len(fit.noise.means) == components


def test_an_events_clusters_stay_within_it_and_start_from_its_model(rng):
    events = np.zeros((100, 1), np.float32)
    events[40:60] = 1
    sources = Sources.labelled(
        gaussian([0] * 5, [0.2] * 5),
        events,
        lambda *_: gaussian([6] * 5, [1] * 5),
        EngineOptions().expansion,
    )
    values = float32(rng.normal(0, 0.4, (100, 5)) + 5 * events)
    sampler = InfiniteMixture(sources, NoiseOptions(), 1, rng)
    noise = sampler.update(Estimate(values, 0 * values), np.eye(2)[np.zeros(100, int)])
    of_event = sampler.partition.base[sampler.partition.assignment] == 1
    np.testing.assert_array_equal(of_event, events[:, 0] > 0)
    assert not noise.prior[:40, noise.means.mean(1) > 3].any()
