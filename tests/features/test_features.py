from dataclasses import replace

import numpy as np
import pytest
from support import DEFAULT, features_of, noisy_audio, read_table, shell, voice, write_wav

from kaldi_ns.features.layout import layout_of
from kaldi_ns.features.mel import bin_map, mel_bins
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.features.resynthesis import Resynthesis, analysis_options
from kaldi_ns.io.model_files import read_speech_model
from kaldi_ns.vts.survey import survey


@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("fbank", ""),
        ("fbank", "--num-mel-bins=80 --snip-edges=false --window-type=hamming"),
        ("fbank", "--num-mel-bins=31 --use-energy --low-freq=64 --high-freq=7000"),
        ("fbank", "--use-energy --htk-compat --raw-energy=false --energy-floor=1e7"),
        ("fbank", "--use-power=false --window-type=blackman --blackman-coeff=0.4"),
        ("fbank", "--use-log-fbank=false --preemphasis-coefficient=0 --remove-dc-offset=false"),
        ("fbank", "--vtln-warp=0.9 --round-to-power-of-two=false --frame-shift=12.5"),
        ("fbank", "--subtract-mean --window-type=sine --frame-length=20"),
        ("mfcc", ""),
        ("mfcc", "--num-mel-bins=40 --num-ceps=40 --use-energy=false --high-freq=-400"),
        ("mfcc", "--htk-compat --use-energy=false --cepstral-lifter=0 --window-type=hanning"),
        ("mfcc", "--htk-compat --window-type=rectangular"),
    ],
)
def test_without_denoising_the_features_are_kaldis(kaldi, run, kind, flags):
    write_wav("a.wav", noisy_audio(snr=20)[0] + 50)
    shell(f"echo a a.wav > wav.scp; compute-{kind}-feats --dither=0 {flags} scp:wav.scp ark:theirs")
    ours = ["--denoise=false", f"--feature-type={kind}", "--dither=0", *flags.split()]
    run("compute-feats", *ours, "scp:wav.scp", "ark:ours").succeeded()
    expected = read_table("ark:theirs")["a"]
    relative = 1e-3 if "--use-log-fbank=false" in flags else 0
    np.testing.assert_allclose(read_table("ark:ours")["a"], expected, rtol=relative, atol=1e-3)


def test_htk_output_is_kaldis(kaldi, run):
    write_wav("a.wav", noisy_audio()[0])
    shell(
        "echo a a.wav > wav.scp;"
        "compute-mfcc-feats --dither=0 --output-format=htk scp:wav.scp ark:theirs"
    )
    flags = "--denoise=false --feature-type=mfcc --dither=0 --output-format=htk"
    run("compute-feats", *flags.split(), "scp:wav.scp", "ark:ours").succeeded()
    assert shell("head -c 14 ours | od -c") == shell("head -c 14 theirs | od -c")


def test_dither_has_kaldis_level(kaldi):
    write_wav("a.wav", np.zeros(160_000))
    theirs = read_table("ark:echo a a.wav | compute-fbank-feats scp:- ark:- |")["a"]
    np.testing.assert_allclose(features_of(np.zeros(160_000)).mean(0), theirs.mean(0), atol=0.15)


@pytest.mark.parametrize("htk", [False, True])
def test_hires_mfccs_invert_exactly(htk):
    banks = FeatureOptions(num_mel_bins=40)
    hires = replace(banks, feature_type="mfcc", num_ceps=40, use_energy=False, htk_compat=htk)
    recovered = layout_of(hires).log_mel(features_of(voice(), hires))
    np.testing.assert_allclose(recovered, features_of(voice(), banks), atol=1e-3)


def test_speaker_id_mfccs_get_their_level_from_the_energy():
    banks = FeatureOptions(num_mel_bins=30, high_freq=7600)
    options = replace(banks, feature_type="mfcc", num_ceps=30)
    error = layout_of(options).log_mel(features_of(voice(), options)) - features_of(voice(), banks)
    assert error.std(1).max() < 1e-3
    assert error.std() < 0.5
    assert abs(error.mean()) < 0.5


@pytest.mark.parametrize(
    "options",
    [
        FeatureOptions(use_energy=True),
        FeatureOptions(use_power=False, use_log_fbank=False),
        FeatureOptions(feature_type="mfcc", htk_compat=True),
        FeatureOptions(feature_type="mfcc", use_energy=False),
    ],
)
def test_lowering_the_log_mel_frames_gives_the_features_of_quieter_audio(options):
    options = replace(options, dither=0)
    loud, quiet, layout = (
        features_of(voice(), options),
        features_of(voice() / 4, options),
        layout_of(options),
    )
    before = layout.log_mel(loud)
    np.testing.assert_allclose(
        layout.moved(loud, before, np.full_like(before, -np.log(16))), quiet, rtol=1e-4, atol=1e-3
    )


@pytest.mark.parametrize("bins", [23, 80])
def test_the_response_and_scatter_of_white_noise_are_predicted(rng, bins):
    options = FeatureOptions(num_mel_bins=bins)
    frames, predicted = features_of(rng.normal(0, 1000, 600_000), options), mel_bins(options)
    np.testing.assert_allclose(frames.var(0)[2:], predicted.scatter[2:], rtol=0.35)
    assert np.std((np.log(np.exp(frames).mean(0)) - predicted.white)[2:]) < 0.05


OTHERS = [FeatureOptions(num_mel_bins=n) for n in (15, 24, 40, 80)] + [
    FeatureOptions(sample_frequency=8000),
    FeatureOptions(sample_frequency=48000, high_freq=8000),
]


@pytest.mark.parametrize("other", OTHERS)
def test_frames_convert_to_another_mel_setting(other):
    to_default = bin_map(other, DEFAULT)
    converted = to_default.convert(features_of(voice(int(other.rate)), other))
    error = (converted - features_of(voice()))[:, to_default.covered][:, 1:-1]
    assert error.std() < 0.6


@pytest.mark.parametrize("other", OTHERS[1:4])
def test_the_mapped_speech_model_fits_better_than_one_with_its_bins_stretched(other):
    model, frames = read_speech_model(), features_of(voice(), other)
    frames -= survey(frames).level.value
    nearest = np.linspace(0, 22, other.bins).round().astype(int)
    crude = replace(
        model.mixture,
        means=model.mixture.means[:, nearest],
        variances=model.mixture.variances[:, nearest],
    )
    assert (
        model.mapped(other).mixture.posterior(frames)[1].mean() > crude.posterior(frames)[1].mean()
    )


def filtered(samples, rate, gains_for):
    sound = Resynthesis(analysis_options(rate, fine=False))
    sound.take(samples)
    gains = gains_for(sound.frames(sound.frames_ready))
    return np.concatenate([sound.apply(gains[:7]), sound.apply(gains[7:]), sound.finish()])


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 48000])
@pytest.mark.parametrize("length", [1500, 41_000, 123_457])
def test_a_flat_gain_scales_audio_without_moving_it(rng, rate, length):
    samples = rng.normal(0, 1000, length).astype(np.float32)
    result = filtered(samples, rate, lambda frames: np.full_like(frames, np.log(0.25)))
    np.testing.assert_allclose(result, samples / 2, atol=0.01)


def test_gains_land_on_the_frames_and_bins_that_they_are_for(rng):
    samples, gains = rng.normal(0, 1000, 32320).astype(np.float32), np.zeros((200, 23), np.float32)
    gains[80:120, 12:] = -3
    change = (
        features_of(filtered(samples, 16000, lambda _: gains)[40:]) - features_of(samples[40:])
    )[:200]
    assert np.abs(change - gains)[np.r_[:78, 82:118, 122:200]][:, np.r_[:10, 14:23]].max() < 0.3
    assert abs(change[78:82, 14:].mean() - change[118:122, 14:].mean()) < 0.3


@pytest.mark.parametrize(("rate", "flag"), [(44100, "down"), (48000, "down"), (11025, "up")])
def test_resampled_audio_gives_kaldis_features(kaldi, run, rate, flag):
    write_wav("a.wav", noisy_audio(rate=rate)[0][:30_001], rate)
    flags = f"--dither=0 --allow-{flag}sample"
    shell(f"echo a a.wav > wav.scp; compute-fbank-feats {flags} scp:wav.scp ark:theirs")
    run("compute-feats", "--denoise=false", *flags.split(), "scp:wav.scp", "ark:ours").succeeded()
    np.testing.assert_allclose(
        read_table("ark:ours")["a"], read_table("ark:theirs")["a"], atol=5e-3
    )
