import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import (
    DEFAULT,
    ROOT,
    error_removed,
    features_of,
    heard_from,
    noisy_audio,
    noisy_features,
    voice,
)
from threadpoolctl import threadpool_info, threadpool_limits

from kaldi_ns import Denoiser, InputError, Stretch, UtteranceError
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.noise.methods import METHODS


@pytest.fixture(scope="module")
def denoiser():
    return Denoiser()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_brings_features_nearer_to_the_clean_ones(method):
    noisy, clean = noisy_features()
    result = Denoiser(method=method)(noisy)
    assert result.dtype == np.float32
    assert error_removed(result, noisy, clean) > 0.2
    assert (result <= noisy).all()


@pytest.mark.parametrize("paper", ["fujimoto2014", "jitsuhiro2008"])
def test_the_papers_settings_run_through_the_same_code(paper):
    noisy, clean = noisy_features()
    denoiser = Denoiser(config=ROOT / f"egs/conf/{paper}.conf")
    assert np.mean((denoiser(noisy) - clean) ** 2) < 0.8 * np.mean((noisy - clean) ** 2)


@pytest.mark.parametrize("method", METHODS)
def test_degenerate_input_gives_finite_output(rng, method):
    denoiser, noisy = Denoiser(method=method), noisy_features()[0]
    silence = np.full((120, 23), -15.942385)
    for features in (
        noisy[:1],
        noisy[100:103],
        noisy[:1].repeat(90, 0),
        silence,
        np.vstack([silence, noisy]),
    ):
        result = denoiser.analyse(features)
        assert result.features.shape == features.shape
        for values in (result.features, result.noise, result.variance, result.speech_probability):
            assert np.isfinite(values).all()
    np.testing.assert_allclose(result.features[:120], silence, atol=1e-5)


@pytest.mark.parametrize("method", ["auto", "igmm", "pf-mm-ns"])
@pytest.mark.parametrize("constant", [-20.79, 3.3])
def test_adding_a_constant_to_the_input_adds_it_to_the_output(method, constant):
    denoiser, noisy = Denoiser(method=method), noisy_features(beep=2)[0]
    assert np.abs(denoiser(noisy + constant) - constant - denoiser(noisy)).mean() < 0.05


@pytest.mark.parametrize(
    "values",
    [
        *({"num_mel_bins": bins} for bins in (15, 24, 40, 80, 128)),
        {"num_mel_bins": 31, "use_energy": True, "low_freq": 64, "high_freq": 7000},
        {"num_mel_bins": 24, "sample_frequency": 8000},
        {"num_mel_bins": 40, "sample_frequency": 48000},
        {"feature_type": "mfcc"},
        {"feature_type": "mfcc", "num_mel_bins": 40, "num_ceps": 40, "use_energy": False},
        {"feature_type": "mfcc", "num_ceps": 23, "sample_frequency": 8000, "high_freq": 3700},
    ],
    ids=str,
)
@pytest.mark.parametrize("method", ["auto", "igmm"])
def test_the_embedded_models_serve_any_mel_setting(values, method):
    options = FeatureOptions(**values)
    noisy, clean = noisy_features(options)
    assert error_removed(Denoiser(method=method, **values)(noisy), noisy, clean, options) > 0.15


def test_8_khz_features_with_no_config_do_about_as_well_as_with_one(denoiser):
    noisy, clean = noisy_features(FeatureOptions(sample_frequency=8000))
    told = error_removed(Denoiser(sample_frequency=8000)(noisy), noisy, clean)
    assert error_removed(denoiser(noisy), noisy, clean) > told - 0.08


def test_an_energy_column_follows_the_denoised_bins():
    options = FeatureOptions(use_energy=True)
    noisy, clean = noisy_features(options)
    assert error_removed(Denoiser(use_energy=True)(noisy)[:, :1], noisy[:, :1], clean[:, :1]) > 0.5


def loud_frames_lost(denoiser, noisy, clean):
    """The most that the loud frames of any half second fall under the clean ones, in nats."""
    noisy, clean = features_of(noisy), features_of(clean)
    level = [
        np.log(np.exp(x[: len(x) // 50 * 50]).reshape(-1, 50 * 23).mean(1))
        for x in (clean, denoiser(noisy))
    ]
    return np.max((level[0] - level[1])[level[0] > level[0].max() - 4.5])


@pytest.mark.parametrize("method", METHODS)
def test_a_much_quieter_second_voice_is_kept(method):
    noisy, clean = noisy_audio(snr=40)
    reply = 0.1 * np.interp(np.arange(9600, 28000, 0.85), np.arange(len(clean)), clean)
    talk = np.concatenate([clean[:-5000], reply, 0 * clean[:5000]])
    features, rows = features_of(talk + np.resize(noisy - clean, len(talk))), slice(490, 615)
    loud = features[rows] > np.quantile(features[rows], 0.9)
    assert (features - Denoiser(method=method)(features))[rows][loud].mean() < 0.7


@pytest.mark.parametrize("method", ["auto", "pf-mm-ns"])
def test_speech_is_kept_when_it_is_quiet_unbroken_or_shared_by_two_people(method):
    denoiser, (noisy, clean) = Denoiser(method=method), noisy_audio(snr=20)
    assert loud_frames_lost(denoiser, noisy / 100, clean / 100) < 0.7
    assert loud_frames_lost(denoiser, noisy[14000:-16000], clean[14000:-16000]) < 0.7
    deeper = 0.4 * np.interp(np.arange(0, len(clean), 0.85), np.arange(len(clean)), clean)
    talk = np.concatenate([clean[:-8000], deeper[9000:-12000]])
    assert loud_frames_lost(denoiser, talk + np.resize(noisy - clean, len(talk)), talk) < 0.7


def test_clean_speech_is_left_nearly_alone(denoiser):
    clean = features_of(voice())
    assert np.abs(denoiser(clean) - clean)[clean > clean.max() - 8].mean() < 0.1


@pytest.mark.parametrize("method", ["auto", "igmm", "mm-ns", "pf-mm-ns"])
def test_a_labelled_talker_is_kept_unless_talkers_are_to_be_removed(method):
    noisy, clean = noisy_audio(snr=25)
    noisy, clean = features_of(np.r_[noisy, (noisy - 0.7 * clean)[9600:32000]]), features_of(clean)
    first, denoiser = Stretch(0.6, 4.6, "speech"), Denoiser(method=method, remove_talkers=True)
    kept, removed = (
        denoiser(noisy, labels=[first, Stretch(5.3, 6.7, label)]) for label in ("speech", "talker")
    )
    talker = [first, Stretch(5.3, 6.7, "talker")]
    np.testing.assert_array_equal(
        Denoiser(method=method)(noisy, labels=talker),
        Denoiser(method=method)(noisy, labels=[first, Stretch(5.3, 6.7, "speech")]),
    )
    assert (kept - removed)[540:660].mean() > 1
    assert np.abs(kept - removed)[80:430].mean() < 0.3


def test_the_by_products_describe_the_utterance(denoiser):
    (noisy, clean), audio = noisy_features(), noisy_audio()
    result = denoiser.analyse(noisy)
    np.testing.assert_array_equal(result.features, denoiser(noisy))
    assert np.abs(result.noise - features_of(audio[0] - audio[1])).mean() < 0.5
    assert (
        result.speech_probability[:40].max() < 0.3 < 0.7 < result.speech_probability[80:400].mean()
    )
    speaking = result.speech_probability > 0.5
    masked = (noisy - clean)[speaking] > 2
    assert (
        result.variance[speaking][masked].mean() > 1.5 * result.variance[speaking][~masked].mean()
    )
    assert "speech" in {stretch.label for stretch in result.labels}


@pytest.mark.parametrize("method", METHODS)
def test_an_utterance_of_zeros_passes_unchanged(method):
    silence = np.full((120, 23), -15.942385, np.float32)
    np.testing.assert_array_equal(Denoiser(method=method)(silence), silence)


def test_strength_scales_the_change_in_features_audio_and_streams():
    options, audio = {"feature_type": "mfcc"}, np.float32(noisy_audio()[0])
    noisy = noisy_features()[0]
    ways = (
        lambda denoiser: denoiser(noisy) - noisy,
        lambda denoiser: denoiser.stream().accept(noisy)[:510] - noisy[:510],
        lambda denoiser: features_of(denoiser.audio(audio, 16000)) - noisy,
    )
    for change in ways:
        half, whole = (change(Denoiser(strength=strength))[480:510].mean() for strength in (0.5, 1))
        assert half == pytest.approx(whole / 2, rel=0.1)
        assert whole < -1
    cepstra = noisy_features(FeatureOptions(**options))[0]
    np.testing.assert_array_equal(Denoiser(strength=0, **options)(cepstra), cepstra)
    np.testing.assert_array_equal(Denoiser(strength=0).audio(audio, 16000), audio)


def test_mixing_back_adds_a_share_of_the_input_to_features():
    noisy = noisy_features()[0]
    plain, mixed = (np.exp(Denoiser(mix_back=share)(noisy) / 2) for share in (0, 0.3))
    np.testing.assert_allclose(mixed, 0.7 * plain + 0.3 * np.exp(noisy / 2), rtol=1e-4)


def test_long_audio_is_denoised_in_parts_without_a_seam(denoiser):
    noisy, clean = (np.tile(x, 19) for x in noisy_audio())
    errors = (denoiser.audio(noisy, 16000) - clean).reshape(19, -1).var(1)
    assert errors.max() < 1.3 * errors.min() < 0.5 * np.var(noisy - clean)


def test_attenuation_can_be_limited():
    noisy = noisy_features()[0]
    assert (noisy - Denoiser(max_attenuation=6)(noisy)).max() == pytest.approx(
        0.6 * np.log(10), abs=1e-4
    )


def test_threads_and_pickles_give_the_same_bits(denoiser):
    inputs = [noisy_features(seed=seed, beep=seed / 2)[0] for seed in range(8)]
    expected, copy = [denoiser(x) for x in inputs], pickle.loads(pickle.dumps(denoiser))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(copy, inputs)), expected)


@pytest.mark.parametrize("method", ["auto", "igmm"])
def test_the_bits_do_not_depend_on_where_arrays_lie_in_memory(rng, method):
    denoiser, noisy, results = Denoiser(method=method), noisy_features(beep=1)[0][:218], set()
    for _ in range(400):
        clutter = [np.empty(size, np.float32) for size in rng.integers(1, 300, 200)][::2]
        results.add(denoiser(noisy).tobytes())
        del clutter
    assert len(results) == 1


def test_blas_threads_change_nothing_and_are_given_back(denoiser):
    noisy = noisy_features()[0]
    with threadpool_limits(2, "blas"):
        before, threaded = threadpool_info(), denoiser(noisy)
        assert threadpool_info() == before
    np.testing.assert_array_equal(threaded, denoiser(noisy))


def test_the_seed_and_the_key_choose_the_random_numbers():
    noisy = noisy_features()[0]
    first, second = Denoiser(method="igmm"), Denoiser(method="igmm", seed=1)
    assert not np.array_equal(first(noisy, "a"), first(noisy, "b"))
    assert not np.array_equal(first(noisy, "a"), second(noisy, "a"))


@pytest.mark.parametrize("method", ["auto", "igmm"])
def test_a_long_recording_follows_changing_noise_without_seams(rng, method):
    turns = [noisy_features(seed=i // 4, snr=(15, 0, 8)[i // 4]) for i in range(12)]
    noisy, clean = (np.vstack(side) for side in zip(*turns, strict=True))
    result = Denoiser(method=method)(noisy)
    apart = np.vstack([Denoiser(method=method)(turn) for turn, _ in turns])
    for part in np.array_split(np.arange(len(noisy)), 3):
        whole, alone = (error_removed(x[part], noisy[part], clean[part]) for x in (result, apart))
        assert whole > alone - 0.1
    # After speech, a long pause stays at one level, whatever blocks it falls in.
    pause = features_of(rng.normal(0, 100, 16000 * 40))
    level = Denoiser(method=method)(np.vstack([np.logaddexp(clean[:900], pause[:900]), pause]))[
        1000:
    ].mean(1)
    assert np.abs(np.diff(level.reshape(-1, 2).mean(1))).max() < 1
    assert np.ptp(level[:3800].reshape(-1, 100).mean(1)) < 1.5


@pytest.mark.parametrize("scale", [65536, 1, 1 / 32768])
def test_audio_gets_nearer_to_the_clean_audio_on_any_scale(denoiser, scale):
    noisy, clean = (scale * x for x in noisy_audio())
    assert np.var(denoiser.audio(noisy, 16000) - clean) < 0.4 * np.var(noisy - clean)


def test_bad_arguments_get_clear_errors(denoiser):
    with pytest.raises(InputError, match="Unknown option --methd"):
        Denoiser(methd="igmm")
    with pytest.raises(InputError, match="--correction does not take text"):
        Denoiser(correction="false")
    with pytest.raises(UtteranceError, match="a label starts at 600 s"):
        denoiser(noisy_features()[0], labels=[Stretch(600, 4600, "speech")])
    with pytest.raises(InputError, match="shape"):
        denoiser(np.zeros(23))
    with pytest.raises(UtteranceError, match="NaN"):
        denoiser(np.full((5, 23), np.nan))
    with pytest.raises(UtteranceError, match="over the limit"):
        denoiser(np.broadcast_to(np.zeros(DEFAULT.bins), (10**9, DEFAULT.bins)))
    with pytest.raises(InputError, match="--particles=1000000 is outside the limits"):
        Denoiser(particles=10**6)


@pytest.mark.parametrize(("distant", "least", "most"), [(False, 0.95, 1.01), (True, 0.34, 0.45)])
def test_fine_features_are_changed_less_only_in_distant_speech(denoiser, distant, least, most):
    noisy = heard_from(distant, 80)
    usual, full = ((d(noisy) - noisy).sum(1) for d in (denoiser, Denoiser(restraint=0)))
    assert least < np.median((usual / full)[100:400]) < most
    assert np.median((usual / full)[:40]) > 0.85  # Nobody speaks yet.


def test_speech_deep_in_noise_keeps_a_third_of_its_input(denoiser):
    noisy, clean = noisy_features(FeatureOptions(num_mel_bins=80), snr=0)
    loud = clean.mean(1) > np.percentile(clean.mean(1), 70)
    usual, full = (d(noisy) - noisy for d in (denoiser, Denoiser(restraint=0)))
    assert full[loud].min() < -5
    assert np.percentile(usual[loud], 1) == pytest.approx(2 * np.log(0.36), abs=0.3)
    assert np.median(usual[:40]) < -3  # Nobody speaks yet.


def test_coarser_features_get_no_restraint_unless_it_is_asked_for(denoiser):
    noisy = heard_from(True, 40)
    np.testing.assert_array_equal(denoiser(noisy), Denoiser(restraint=0)(noisy))
    assert Denoiser(restraint=1)(noisy).mean() > denoiser(noisy).mean() + 0.1


def test_a_pause_keeps_the_grain_of_its_noise():
    """A chain model hears words in one that is too smooth."""
    noisy = noisy_features(FeatureOptions(num_mel_bins=40))[0]
    after, before = (np.diff(x[5:45], axis=0).std() for x in (Denoiser()(noisy), noisy))
    assert 0.6 < after / before < 1.2


def test_the_fast_network_removes_nearly_as_much_error(denoiser):
    noisy, clean = noisy_features()
    fast, usual = (
        error_removed(d(noisy), noisy, clean) for d in (Denoiser(model="fast"), denoiser)
    )
    assert fast != usual
    assert fast > 0.8 * usual


def test_the_model_based_methods_mix_a_quarter_of_the_input_back_into_audio():
    noisy = noisy_audio()[0][:32000]
    usual, stated = (
        Denoiser(method="igmm", **v).audio(noisy, 16000) for v in ({}, {"mix_back": 0.25})
    )
    np.testing.assert_array_equal(usual, stated)
