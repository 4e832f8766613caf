"""The tuned kernels against the equations, written plainly in double precision."""

import numba
import numpy as np
import pytest
from hmmlearn.base import BaseHMM
from scipy.special import softmax
from scipy.stats import norm
from support import DEFAULT, features_of, noisy_features, voice

from kaldi_ns._numeric import fastmath
from kaldi_ns._numeric.arrays import float32
from kaldi_ns.io.model_files import read_speech_model
from kaldi_ns.models.mixture import Mixture
from kaldi_ns.vts import estimates
from kaldi_ns.vts.compose import Expansion, compose, overlay
from kaldi_ns.vts.engine import Engine, EngineOptions, Noise
from kaldi_ns.vts.pairs import pair_up
from kaldi_ns.vts.posteriors import Chain, posteriors, smooth
from kaldi_ns.vts.survey import survey

FRAMES, BINS, SPEECH, NOISES = 40, 7, 19, 3


class Plain:
    """Arrays are (frames, noises, speech Gaussians, bins)."""

    def __init__(self, rng, phase=0.1, scale=0.7):
        self.speech, self.noise = (rng.normal(0, 2, s) for s in [(SPEECH, BINS), (NOISES, 1, BINS)])
        self.speech_var, self.noise_var = (
            rng.uniform(0.2, 2, x.shape) for x in (self.speech, self.noise)
        )
        self.frames = float32(rng.normal(1.5, 1.5, (FRAMES, BINS)))
        weights, prior = rng.dirichlet(np.ones(SPEECH)), rng.dirichlet(np.ones(NOISES), FRAMES)
        prior[::3, 1] = 0

        self.mean = np.logaddexp(self.speech, self.noise)
        self.h = h = np.exp(self.speech - self.mean)
        self.var = h**2 * self.speech_var + (1 - h) ** 2 * self.noise_var + 4 * phase * h * (1 - h)
        self.residual = self.frames[:, None, None] - self.mean
        scores = scale * norm.logpdf(self.residual, 0, np.sqrt(self.var)).sum(3) + np.log(weights)
        joint = softmax(scores, (1, 2)) * prior[:, :, None]
        self.joint = joint / joint.sum((1, 2), keepdims=True)

        sources = self.speech.T, self.speech_var.T, self.noise[:, 0], self.noise_var[:, 0]
        self.composite = compose(*map(float32, sources), Expansion(phase, 0.0))
        pairs, bias = pair_up(self.frames, float32(prior)), np.empty((FRAMES, 0), np.float32)
        self.tuned = (
            self.composite,
            posteriors(self.composite, pairs, Chain.of(weights, None), bias, scale),
        )

    def expect(self, values):
        return (self.joint[..., None] * values).sum((1, 2))


@pytest.fixture
def plain(rng):
    return Plain(rng)


def close(actual, expected, tolerance=2e-3):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def test_fast_exp_and_log_match_numpy():
    exp, log = numba.njit(lambda v: fastmath.exp(v)), numba.njit(lambda v: fastmath.log(v))
    values = np.linspace(-60, 60, 2001, dtype=np.float32)
    np.testing.assert_allclose([exp(v) for v in values], np.exp(values.astype(float)), rtol=1e-5)
    np.testing.assert_allclose([log(v) for v in np.exp(values)], values, atol=1e-5)


def test_composition_follows_the_taylor_expansion(plain):
    for tuned, expected in zip(plain.composite[4:], (plain.mean, plain.var, plain.h), strict=True):
        close(tuned.swapaxes(1, 2), expected, 1e-5)


def test_rounding_matches_the_true_mean_of_two_varying_sounds(rng):
    sound, noise = (Mixture(*map(float32, ([1], [[mean]], [[2.0]]))) for mean in (0, 1))
    truth = np.logaddexp(*rng.normal([[0], [1]], np.sqrt(2), (2, 100_000))).mean()
    assert overlay(sound, noise, Expansion(0, np.pi / 8)).means[0, 0] == pytest.approx(
        truth, abs=0.05
    )
    assert overlay(sound, noise, Expansion(0, 0)).means[0, 0] < truth - 0.25


def test_posteriors_follow_bayes_rule(plain):
    close(plain.tuned[1].noise, plain.joint.sum(2))
    close(plain.tuned[1].speech, plain.joint.sum(1))


def test_speech_estimate_is_the_posterior_mean_of_the_map_estimates(plain):
    gain = plain.h * plain.speech_var / plain.var
    each = plain.speech + gain * plain.residual
    close(estimates.speech_estimate(plain.frames, *plain.tuned, 0.0), plain.expect(each))
    second = plain.expect(each**2 + plain.speech_var * (1 - gain * plain.h))
    close(
        estimates.speech_variance(plain.frames, *plain.tuned, 0.0), second - plain.expect(each) ** 2
    )


def test_noise_estimate_is_the_conditional_mean_with_its_variance(plain):
    gain = (1 - plain.h) * plain.noise_var / plain.var
    mean, variance = estimates.noise_estimate(plain.frames, *plain.tuned, 0.0)
    close(mean, plain.expect(plain.noise + gain * plain.residual))
    close(variance, plain.expect(plain.noise_var * (1 - gain * (1 - plain.h))))


def test_a_residual_of_one_gives_the_papers_equations(plain):
    noise = estimates.noise_estimate(plain.frames, *plain.tuned, 1.0)
    close(noise.mean, plain.frames + plain.expect(plain.noise - plain.mean))  # Fujimoto, eq. 5
    assert not noise.variance.any()
    speech = estimates.speech_estimate(plain.frames, *plain.tuned, 1.0)
    close(speech, plain.frames - plain.expect(plain.mean - plain.speech))  # Jitsuhiro, step (e)


def test_channel_evidence_is_the_gauss_newton_system(plain):
    gradient, curvature = estimates.channel_evidence(*plain.tuned, np.ones(SPEECH, np.float32))
    close(gradient, plain.expect(plain.h * plain.residual / plain.var).sum(0))
    close(curvature, plain.expect(plain.h**2 / plain.var).sum(0))


def test_forward_backward_agrees_with_hmmlearn(rng):
    class Given(BaseHMM):
        def _compute_log_likelihood(self, likelihood):
            return np.log(likelihood)

    reference = Given(SPEECH)
    reference.startprob_ = rng.dirichlet(np.ones(SPEECH))
    reference.transmat_ = rng.dirichlet(np.ones(SPEECH), SPEECH)
    likelihood = float32(np.exp(rng.normal(0, 2, (200, SPEECH))))
    ours = smooth(likelihood, *Chain.of(reference.startprob_, reference.transmat_))
    close(ours, reference.predict_proba(likelihood), 0.02)  # The beam drops a little.


def test_the_channel_of_clean_speech_is_recovered():
    engine, clean = Engine(read_speech_model(), EngineOptions(frame_stride=1)), features_of(voice())
    clean -= survey(clean).level.value
    quiet = Noise(
        *(
            np.full((n, m), v, np.float32)
            for n, m, v in [(1, 23, -20), (1, 23, 1), (len(clean), 1, 1)]
        )
    )

    def channel_of(frames):
        channel = engine.no_channel
        for _ in range(10):
            inference = engine.coarse.infer(frames, quiet, channel, None)
            channel = engine.updated_channel(channel, engine.no_channel, inference)
        return channel.offset

    tilt = np.linspace(-1, 1, 23, dtype=np.float32)
    found = channel_of(clean + tilt) - channel_of(clean)
    assert np.abs(found - tilt).mean() < 0.5 * np.abs(tilt).mean()


def test_the_survey_needs_no_pause_at_the_start_and_ignores_digital_silence():
    noisy, clean = noisy_features(DEFAULT, snr=10)
    truth, padded = noisy[:50].mean(0), np.vstack([noisy[90:], np.full((300, 23), -15.942385)])
    found = survey(float32(padded))
    ours, papers = (
        np.abs(s.background(1, 0).means[0] - truth).mean()
        for s in (found, survey(float32(padded), leading=10))
    )
    assert ours < min(0.7, 0.8 * papers)
    assert found.level.value == pytest.approx(survey(clean).level.value, abs=1)
