import numba
import numpy as np
from support import ROOT, error_removed, noisy_features

from kaldi_ns import Denoiser, Stretch
from kaldi_ns._numeric.arrays import float32
from kaldi_ns.models.mixture import Mixture
from kaldi_ns.noise.particles import (
    Dynamics,
    SpeechParticles,
    Start,
    _move,
    filter_noise,
    residual_resample,
)
from kaldi_ns.noise.tracking import _noisy_variance, _pooled
from kaldi_ns.vts.compose import Expansion
from kaldi_ns.vts.engine import Noise

OBSERVATION_VARIANCE = 0.1


def filtered(frames, homes, speech, dynamics, size, rng):
    return filter_noise(frames, homes, speech, dynamics, Start.afresh(homes, size), rng)


def particles(means, variance):
    error = np.full_like(means[:, 0], OBSERVATION_VARIANCE)
    return SpeechParticles(*map(float32, (means, 0 * means + variance, 0 * means[:, :, 0], error)))


def no_speech(frames, bins):
    """Speech so faint that the observation is linear in the noise."""
    return particles(np.full((frames, 1, bins), -40.0), 1)


def kalman(frames, home, variance, persistence):
    mean, spread = home, variance
    for t, frame in enumerate(frames):
        if t:
            mean = home + persistence * (mean - home)
            spread = persistence**2 * spread + (1 - persistence**2) * variance
        gain = spread / (spread + OBSERVATION_VARIANCE)
        mean, spread = mean + gain * (frame - mean), (1 - gain) * spread
        yield mean, spread


def test_the_filter_converges_to_the_kalman_filter_on_a_linear_gaussian_problem(rng):
    home, variance, persistence = np.array([1.0, -0.5]), np.array([0.3, 0.1]), 0.98
    frames = float32(home + rng.normal(0, 0.4, (12, 2)))
    exact = np.array(list(kalman(frames, home, variance, persistence))).swapaxes(0, 1)
    homes = Noise(float32([home]), float32([variance]), np.ones((12, 1), np.float32))
    dynamics = Dynamics(persistence, 0.0, 1.0, 0, 0.0, 0.0, 1.0)

    def error(size):
        runs = [filtered(frames, homes, no_speech(12, 2), dynamics, size, rng) for _ in range(8)]
        return np.abs(np.array(runs) - exact).mean()

    few, some, many = error(5), error(100), error(3000)
    assert many < some / 2 < few / 4
    assert many < 0.003


def test_the_filter_follows_a_known_noise_track_under_several_speech_particles(rng):
    """Which speech particle is the true one changes from frame to frame, so each must be tried."""
    frames, bins, voices = 200, 8, rng.normal(0, 2.5, (4, 8))
    track = np.sin(np.arange(frames)[:, None] / 15 + np.arange(bins))
    heard = float32(np.logaddexp(voices[rng.integers(4, size=frames)], track))
    homes = Noise(*map(float32, (np.zeros((1, bins)), np.ones((1, bins)), np.ones((frames, 1)))))
    dynamics = Dynamics(0.99, 0.0, 0.0, 0, 0.0, 0.0, 1.0)

    def error(candidates):
        speech = particles(np.tile(candidates, (frames, 1, 1)), 0.01)
        return np.abs(filtered(heard, homes, speech, dynamics, 20, rng)[0] - track).mean()

    assert error(voices) < 0.25 < 0.4 < error(voices[:1].repeat(4, axis=0))


def test_a_speech_particles_prior_weight_counts(rng):
    """Either particle explains the frames: one as speech alone, and one as noise alone."""
    frames, means = np.full((20, 4), 3, np.float32), np.tile([[3.0] * 4, [-40.0] * 4], (20, 1, 1))
    homes = Noise(*map(float32, (np.zeros((1, 4)), np.full((1, 4), 2), np.ones((20, 1)))))
    dynamics = Dynamics(0.5, 0.0, 0.0, 0, 0.0, 0.0, 1.0)

    def noise(*log_weights):
        speech = particles(means, 0.01)._replace(log_weights=float32([log_weights] * 20))
        return filtered(frames, homes, speech, dynamics, 20, rng)[0].mean()

    assert noise(0, -50) < 0.5 < 2.5 < noise(-50, 0)


def test_particles_are_born_with_a_label_and_replaced_when_it_ends(rng):
    prior = np.zeros((30, 2), np.float32)
    prior[:, 0], prior[10:20, 1] = 1, 1
    frames = float32(np.full((30, 3), 8.0) * prior[:, 1:])
    homes = Noise(float32([[0] * 3, [8] * 3]), np.full((2, 3), 0.01, np.float32), prior)
    dynamics = Dynamics(0.9, 0.0, 0.0, 0, 0.0, 0.0, 1.0)
    means, _ = filtered(frames, homes, no_speech(30, 3), dynamics, 20, rng)
    np.testing.assert_allclose(means, frames, atol=0.05)


def test_polyak_averaging_steadies_the_estimate(rng):
    frames = float32(rng.normal(0, 1, (300, 3)))
    homes = Noise(float32([[0] * 3]), float32([[0.02] * 3]), np.ones((300, 1), np.float32))
    plain, averaged = (
        filtered(
            frames, homes, no_speech(300, 3), Dynamics(1.0, 0.0, 0.0, span, 0.0, 0.0, 1.0), 9, rng
        )[0]
        for span in (0, 30)
    )
    assert averaged.std() < 0.95 * plain.std()


def test_the_metropolis_step_moves_particles_and_keeps_their_distribution(rng):
    weights, size = float32([0.05, 0.3, 0.45, 0.05, 0.1, 0.05]), 2
    before = rng.choice(6, 20_000, p=weights / weights.sum())
    after = np.array(
        numba.njit(lambda pairs, w, n, r: [_move(p, w, n, r) for p in pairs])(
            before, weights, size, rng
        )
    )
    assert np.mean(after != before) > 0.1
    np.testing.assert_array_equal(after % size, before % size)
    np.testing.assert_allclose(np.bincount(after) / len(after), weights, atol=0.015)


def test_residual_resampling_is_unbiased_and_keeps_whole_shares(rng):
    weights = float32(rng.dirichlet(np.ones(12)))
    draws = np.array(
        [np.bincount(residual_resample(weights, 20, rng), minlength=12) for _ in range(8000)]
    )
    np.testing.assert_allclose(draws.mean(0), 20 * weights, atol=0.03)
    assert (draws >= np.floor(20 * weights)).all()


def test_copies_of_a_particle_weigh_as_much_as_they_would_one_by_one(rng):
    """A frame halfway between two homes says nothing, so the estimate is the prior's mean."""
    homes = Noise(float32([[-1], [1]]), np.full((2, 1), 1e-4, "f"), float32([[0.2, 0.8]]))
    dynamics = Dynamics(0.9, 0.0, 0.0, 0, 0.0, 0.0, 1.0)
    means, _ = filtered(np.zeros((1, 1), "f"), homes, no_speech(1, 1), dynamics, 5000, rng)
    np.testing.assert_allclose(means, 0.6, atol=0.04)


def test_pooled_frames_have_the_mean_and_variance_of_their_mixture():
    noise = _pooled(float32([[0], [2], [7]]), float32([[1], [3], [5]]), 2)
    assert [part.tolist() for part in noise] == [[[1], [7]], [[3], [5]], [[1, 0], [1, 0], [0, 1]]]


def test_the_error_of_equation_3_has_the_variance_of_noisy_speech(rng):
    speech = Mixture(float32([0.3, 0.7]), *map(float32, ([[-3, 1], [2, 0]], [[0.05] * 2] * 2)))
    noise = Noise(float32([[0, -2], [1, 3]]), np.full((2, 2), 0.02, "f"), float32([[1, 3]]))
    voices, noises = rng.choice(2, 99_999, p=[0.3, 0.7]), rng.choice(2, 99_999, p=[0.25, 0.75])
    heard = np.logaddexp(
        rng.normal(speech.means[voices], 0.05**0.5), rng.normal(noise.means[noises], 0.02**0.5)
    )
    ours = _noisy_variance(speech, speech.weights[None], noise, Expansion(0, 0))
    np.testing.assert_allclose(ours[0], heard.var(0), rtol=0.03)


def test_the_repair_of_the_2008_config_removes_more_noise_than_the_paper_does():
    noisy, clean = noisy_features(snr=15, beep=2)
    labels = [Stretch(0.6, 4.6, "speech"), Stretch(2, 2.5, "beep")]
    configs = [ROOT / f"egs/conf/jitsuhiro2008{end}.conf" for end in ("", "-repair")]
    published, repaired = (
        error_removed(Denoiser(config=configs[:count])(noisy, labels=labels), noisy, clean)
        for count in (1, 2)
    )
    assert repaired > max(published, 0) + 0.05


def test_hard_labels_ignore_confidences():
    noisy = noisy_features(snr=15, beep=2)[0]

    def denoised(confidence, soft):
        labels = [Stretch(0.6, 4.6, "speech", confidence), Stretch(2, 2.5, "beep", confidence)]
        return Denoiser(method="mm-ns", soft_labels=soft)(noisy, labels=labels)

    np.testing.assert_array_equal(denoised(0.4, False), denoised(1, False))
    assert not np.allclose(denoised(0.4, True), denoised(1, True))
