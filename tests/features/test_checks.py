from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from support import features_of, noisy_audio, shell, write_wav

from kaldi_ns import Denoiser, InputError
from kaldi_ns.features.checks import check_sample
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.pipeline.core import Pipeline
from kaldi_ns.pipeline.settings import Settings

FBANK, MFCC = "compute-fbank-feats scp:wav.scp ark:-", "compute-mfcc-feats scp:wav.scp ark:-"
PITCH = "'ark:compute-and-process-kaldi-pitch-feats scp:wav.scp ark:- |'"
BY_SPEAKER = (
    "compute-cmvn-stats --spk2utt=ark:spk2utt ark:raw ark:stats && apply-cmvn --utt2spk=ark:utt2spk"
)
AS_MFCC = "--feature-type=mfcc"


@pytest.fixture
def audio(kaldi):
    for i in range(4):
        write_wav(f"u{i}.wav", noisy_audio(seed=i, snr=5 * i)[0])
    shell("for i in 0 1 2 3; do echo u$i u$i.wav >> wav.scp; echo u$i s >> utt2spk; done")
    shell("echo s u0 u1 u2 u3 > spk2utt")


@pytest.mark.parametrize(
    ("command", "flags", "cause"),
    [
        (f"{FBANK} | apply-cmvn-sliding --center ark:- ark:-", "", "CMVN"),
        (f"{FBANK} > raw; {BY_SPEAKER} ark:stats ark:raw ark:-", "", "CMVN"),
        (f"{MFCC} > raw; {BY_SPEAKER} --norm-vars ark:stats ark:raw ark:-", AS_MFCC, "CMVN"),
        (
            "compute-fbank-feats --subtract-mean scp:wav.scp ark:- |"
            "copy-feats --compress ark:- ark:-",
            "",
            "CMVN",
        ),
        (f"{FBANK} | add-deltas ark:- ark:-", "", "deltas"),
        (f"{MFCC} | add-deltas ark:- ark:- | copy-feats --compress ark:- ark:-", AS_MFCC, "deltas"),
        (f"{FBANK} | splice-feats --left-context=1 --right-context=1 ark:- ark:-", "", "spliced"),
        (f"{MFCC} | splice-feats ark:- ark:-", AS_MFCC, "spliced"),
        (MFCC, "", "--feature-type=mfcc"),
        (
            "compute-mfcc-feats --num-ceps=40 --num-mel-bins=40 scp:wav.scp ark:-",
            "",
            "--feature-type=mfcc",
        ),
        (FBANK, f"{AS_MFCC} --num-ceps=23", "--feature-type=fbank"),
        (FBANK, "--num-mel-bins=40", "23 columns"),
        (FBANK, "--num-mel-bins=20", "do not look like pitch"),
        ("compute-fbank-feats --use-energy scp:wav.scp ark:-", "", "column of energy"),
        ("compute-fbank-feats --use-energy --htk-compat scp:wav.scp ark:-", "", "column of energy"),
        ("compute-mfcc-feats --use-energy=false scp:wav.scp ark:-", AS_MFCC, "--use-energy=false"),
        (MFCC, f"{AS_MFCC} --use-energy=false", "--use-energy=true"),
        (f"{FBANK} | paste-feats --length-tolerance=2 ark:- {PITCH} ark:-", "", "columns of pitch"),
        (f"{MFCC} | compute-vad ark:- ark:-", "", "vectors"),
        (f"{MFCC} | compute-vad ark:- ark,t:-", "", "vectors"),
        ("compute-plp-feats scp:wav.scp ark:-", AS_MFCC, "PLP"),
        (f"{FBANK} | copy-matrix --scale=0.4343 ark:- ark:-", "", "log10"),
        (f"{FBANK} | copy-matrix --scale=4.343 ark:- ark:-", "", "dB"),
    ],
)
def test_features_that_are_not_as_stated_are_refused(audio, run, command, flags, cause):
    shell(f"({command}) > in.ark")
    run("denoise-feats", *flags.split(), "ark:in.ark", "ark:out.ark").failed_with(cause)
    assert not Path("out.ark").exists()


@pytest.mark.parametrize(
    ("command", "flag", "own"), [(MFCC, AS_MFCC, 13), (FBANK, "--config=conf", 23)]
)
def test_pitch_columns_pass_through(audio, run, command, flag, own):
    Path("conf").write_text("# Kaldi's defaults\n")
    shell(f"{command} | paste-feats --length-tolerance=2 ark:- {PITCH} ark:in.ark")
    run("denoise-feats", flag, "ark:in.ark", "ark:out.ark").succeeded()
    pitch, cepstra = (
        [shell(f"select-feats {c} ark:{n}.ark ark,t:-") for n in ("in", "out")]
        for c in (f"{own}-{own + 2}", f"0-{own - 1}")
    )
    assert pitch[0] == pitch[1]
    assert cepstra[0] != cepstra[1]


def test_the_python_interface_keeps_refusing_normalised_utterances():
    denoiser, features = Denoiser(method="vts"), features_of(noisy_audio()[0])
    for _ in range(10):
        denoiser(features)
    with pytest.raises(InputError, match="CMVN"):
        denoiser(features - features.mean(0))


def check(utterances, **values):
    Pipeline(Settings.of(values | {"method": "igmm"})).reader.previewed(enumerate(utterances))


def table(paths, rate, values, noise=(0.0,)):
    options, features = FeatureOptions(sample_frequency=rate, **values), []
    for path in paths:
        voice = 32768 * soundfile.read(path)[0]
        mixed = voice + voice.std() * np.resize(noise, len(voice))
        features.append(features_of(soxr.resample(mixed, 16000, rate), options))
    return features


@pytest.mark.parametrize("values", [{}, {"num_mel_bins": 40}, {"feature_type": "mfcc"}])
def test_plain_8_khz_speech_is_refused_without_its_rate(corpora, values):
    speech = table(sorted(corpora.glob("an4/wav/an4_clstk/*/cen1*"))[::5], 8000, values)
    with pytest.raises(InputError, match="8 kHz"):
        check(speech, **values)
    check(speech, sample_frequency=8000, **values)


@pytest.mark.parametrize("values", [{}, {"num_mel_bins": 80}])
def test_high_voices_in_noise_and_high_sounds_are_not_taken_for_8_khz(corpora, values):
    reader = corpora.glob("librispeech/*/1088/*/*.flac")
    paths, noises = sorted(reader)[:2], sorted(corpora.glob("esc10/audio/1-*"))[::4]
    assert len(noises) == 20
    for noise in (soundfile.read(path)[0] for path in noises):
        check(table(paths, 16000, values, 0.7 * noise / noise.std()), **values)
    for kind in (0, 1, 20, 21, 38, 41):  # Dogs, roosters, babies, sneezes, clocks and chainsaws.
        check(table(sorted(corpora.glob(f"esc10/audio/1-*-{kind}.flac")), 16000, values), **values)


STATED = [
    ({}, {}),
    ({"num_mel_bins": 80}, {}),
    ({"num_mel_bins": 40, "sample_frequency": 8000}, {}),
    ({"use_energy": True}, None),
    ({"feature_type": "mfcc"}, None),
    ({"feature_type": "mfcc", "num_ceps": 40, "num_mel_bins": 40, "use_energy": False}, None),
]


@pytest.mark.parametrize(("made", "stated"), STATED)
def test_ordinary_features_are_never_refused_however_noisy_or_quiet(corpora, rng, made, stated):
    """Training speech and noise, apart and mixed, at every level from faint to full."""
    options, stated = FeatureOptions(**made), FeatureOptions(**(made if stated is None else stated))
    speech = sorted(corpora.glob("an4/wav/an4_clstk/*/*")) + sorted(corpora.glob("orders/*"))[:200]
    noises, refused = sorted(corpora.glob("esc10/audio/[123]-*")), []
    for noise_path in noises:
        voice = soundfile.read(speech[rng.integers(len(speech))])[0][:80000]
        noise = np.resize(soundfile.read(noise_path)[0], len(voice))
        share = rng.choice([0, 0.1, 0.5, 0.9, 1])
        mixed = (
            share * voice / voice.std() + (1 - share) * noise / (noise.std() + 1e-9)
        ) * 10 ** rng.uniform(0, 3.5)
        features = features_of(soxr.resample(mixed, 16000, options.rate), options)
        try:
            check_sample([features[: rng.choice([50, 150, 500])]], stated)
        except InputError as error:
            refused.append((noise_path.name, share, str(error)[:50]))
    assert len(noises) == 240
    assert not refused


@pytest.mark.parametrize("made", [{}, {"num_mel_bins": 80}, {"feature_type": "mfcc"}])
@pytest.mark.parametrize("scale", [0.3, 10_000])
@pytest.mark.parametrize("sweep", [0, 700])
def test_a_chord_or_a_siren_is_not_taken_for_another_unit(made, scale, sweep):
    """The bins of a chord scatter far less than those of noise, and those of a siren far more."""
    time, options = np.arange(16000) / 16000, FeatureOptions(dither=0, **made)
    phase = 2 * np.pi * np.cumsum(1013 + sweep * np.sin(2 * np.pi * 4 * time)) / 16000
    sound = sum(np.sin(n * phase) / n for n in (1, 2, 3, 4)) * np.exp(-time)
    hiss = 1e-5 * np.random.default_rng(0).standard_normal(len(time))
    check_sample([features_of(scale * (sound + hiss), options)], options)
