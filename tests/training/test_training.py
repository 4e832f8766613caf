import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from support import (
    DEFAULT,
    error_removed,
    features_of,
    noisy_audio,
    noisy_features,
    read_table,
    voice,
    write_table,
    write_wav,
)

from kaldi_ns import Denoiser
from kaldi_ns._numeric.arrays import float32
from kaldi_ns.io.model_files import read_label_model, read_speech_model
from kaldi_ns.labels.stretches import to_frames
from kaldi_ns.simulate import sounds
from kaldi_ns.training.cepstral_loss import cepstral_loss
from kaldi_ns.training.network import gradients, new_network
from kaldi_ns.training.speech import SpeechTrainingOptions, grow_mixture, train_speech_model
from kaldi_ns.vts.survey import survey


def siren(rng, seconds=0.8):
    time = np.arange(int(16000 * seconds)) / 16000
    hertz = rng.uniform(500, 600) * (1 + 0.3 * np.sin(2 * np.pi * 6 * time))
    return 3000 * np.sign(np.sin(2 * np.pi * np.cumsum(hertz) / 16000))


def with_siren(rng, seed):
    noisy, start = noisy_audio(seed, snr=20)[0], rng.uniform(0, 4.3)
    noisy[int(16000 * start) :][:12800] += siren(rng)
    return features_of(noisy), start


def assert_finds_the_siren(rng, **options):
    features, start = with_siren(rng, 99)
    found = Denoiser(label_model="model", **options).labels(features)[0]
    speech, lane = to_frames(found, ["speech", "siren"], len(features), 0.01).T > 0
    truth = np.abs(np.arange(len(features)) / 100 - start - 0.4) < 0.4
    assert 2 * np.sum(lane & truth) / (lane.sum() + truth.sum()) > 0.75
    assert speech[80:430].mean() > 0.75


def test_backpropagation_matches_finite_differences(rng):
    network = new_network(4, 46, 2, 8, (1, 3), rng)
    network.exit[:] = rng.normal(0, 0.3, network.exit.shape)
    steps, bounds = float32(rng.normal(0, 1, (30, 8))), np.array([0, 12, 30])
    targets = float32(np.c_[rng.normal(0, 1, (30, 92)), np.full((30, 46), 50)])
    _, slopes = gradients(network, steps, targets, bounds, cepstral_loss)
    for parameter, slope in zip(network.parameters, slopes, strict=True):
        direction, values = 1e-3 * slope / np.linalg.norm(slope), []
        for step in (1, -2, 1):
            parameter += step * direction
            values.append(gradients(network, steps, targets, bounds, cepstral_loss)[0])
        assert (values[0] - values[1]) / 2 == pytest.approx(np.vdot(slope, direction), rel=0.03)


def test_the_network_is_a_dilated_convolution(rng):
    network, frames = new_network(3, 2, 1, 6, (1, 4), rng), float32(rng.normal(0, 1, (20, 3)))
    network.exit[:], network.biases[:] = rng.normal(0, 1, (6, 2)), rng.normal(0, 1, (3, 6))
    state = frames @ network.entry + network.biases[0]
    for weights, bias, d in zip(network.layers, network.biases[1:], (1, 4), strict=True):
        padded = np.pad(np.maximum(state, 0), ((d, d), (0, 0)))
        state = (
            state
            + bias
            + sum(padded[i * d :][:20] @ w for i, w in enumerate(np.hsplit(weights, 3)))
        )
    np.testing.assert_allclose(network(frames), np.maximum(state, 0) @ network.exit, atol=1e-4)


def test_growing_a_mixture_recovers_its_components(rng):
    centres = np.array([[-4, 0], [0, 3], [5, -1]])
    mixture = grow_mixture(
        float32(centres[np.arange(6000) % 3] + rng.normal(0, 0.5, (6000, 2))), 3, rng
    )
    np.testing.assert_allclose(mixture.means[np.argsort(mixture.means[:, 0])], centres, atol=0.1)
    np.testing.assert_allclose(mixture.variances, 0.25, atol=0.05)


def test_speech_training_needs_no_more_memory_for_more_speech():
    clean, peaks = features_of(voice()), []
    for copies in (200, 2000):
        tracemalloc.start()
        train_speech_model((clean for _ in range(copies)), DEFAULT, SpeechTrainingOptions(2, 1))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0] < 2000 * clean.nbytes


def test_a_trained_speech_model_is_described_and_denoises(run):
    noisy, clean = noisy_features()
    write_table("ark:clean", {"a": clean, "b": clean + 3})
    run("train-speech-model", "ark:clean", "model").failed_with("too few for 128 Gaussians")
    assert (
        "Pass 6 of 6" in run("train-speech-model", "--num-gaussians=24", "ark:clean", "model").err
    )
    assert "gaussians: 24\n" in run("model-info", "model").succeeded().out
    assert error_removed(Denoiser(method="igmm", speech_model="model")(noisy), noisy, clean) > 0.4
    run("decode-labels", "--label-model=model", "ark:clean", "-").failed_with("not a label model")


def test_adaptation_fits_the_speaker_and_is_used_through_utt2spk(run, table):
    Path("utt2spk").write_text("".join(f"{key} her\n" for key in table))
    write_table("ark:clean", {"utt0": features_of(voice())})
    run("adapt-speech-model", "--utt2spk=ark:utt2spk", "ark:clean", "model").succeeded()
    model, clean = read_speech_model("model"), features_of(voice())
    frames = clean - survey(clean).level.value
    general, adapted = (
        model.for_speaker(s).mixture.posterior(frames)[1].mean() for s in (None, "her")
    )
    assert adapted > general
    run("denoise-feats", "--speech-model=model", "scp:in.scp", "ark:a").failed_with("--utt2spk")
    flags = "--speech-model=model", "--utt2spk=ark:utt2spk", "scp:in.scp"
    run("denoise-feats", *flags, "ark:a").succeeded()
    assert np.abs(read_table("ark:a")["utt0"] - Denoiser()(table["utt0"], "utt0")).mean() > 0.01
    assert "speech" in run("decode-labels", *flags, "-").succeeded().out


def test_the_correction_can_be_retrained(run):
    pairs = {f"u{i:02}": noisy_features(seed=i, snr=i % 10) for i in range(24)}
    for side, name in enumerate(("noisy", "clean")):
        write_table(f"ark:{name}", {key: pair[side] for key, pair in pairs.items()})
    flags = "--from-scratch", "--width=32", "--epochs=40"
    run("train-correction", *flags, "ark:noisy", "ark:clean", "model").succeeded()
    noisy, clean = noisy_features(seed=99)
    without = error_removed(Denoiser(correction=False)(noisy), noisy, clean)
    assert error_removed(Denoiser(correction_model="model")(noisy), noisy, clean) > without + 0.05
    write_table("ark:clean", {"other": clean})
    run("train-correction", "ark:noisy", "ark:clean", "model").failed_with("differ in keys")


@pytest.mark.parametrize("flags", [[], ["--num-states=2", "--detector-epochs=0"]])
def test_a_label_model_is_learned_from_overlapping_sounds(run, rng, flags):
    scenes = {f"u{i}": with_siren(rng, i) for i in range(40)}
    write_table("ark:in.ark", {key: features for key, (features, _) in scenes.items()})
    lines = (
        f"{key} 1 0.62 3.9 speech\n{key} 1 {start:.2f} 0.8 siren\n"
        for key, (_, start) in scenes.items()
    )
    Path("ctm").write_text("".join(lines))
    run("train-label-model", "--num-gaussians=4", *flags, "ark:in.ark", "ctm", "model").succeeded()
    assert Path("model/lexicon.txt").read_text().endswith("speech+siren speech siren\n")
    assert_finds_the_siren(rng)


@pytest.mark.parametrize("extend", [True, False])
def test_a_label_is_learned_from_clips(run, rng, extend):
    Path("clips/siren").mkdir(parents=True)
    for i in range(3):
        write_wav(f"clips/siren/{i}.wav", siren(rng, 2))
    if not extend:
        run("train-label-model", "clips", "model").failed_with("named 'speech'")
        Path("clips/speech").mkdir()
        write_wav("clips/speech/a.flac", voice())
    run("train-label-model", f"--extend={extend}", "--num-scenes=150", "clips", "model").succeeded()
    old = read_label_model().labels if extend else ["speech"]
    assert read_label_model("model").labels == [*old, "siren"]
    assert_finds_the_siren(rng)


def test_synthetic_sounds_are_finite_and_audible(rng):
    lasting = [make(rng, 16000) for make in (sounds.wash, sounds.hum)]
    for sound in (*lasting, *(sounds.decoy(rng) for _ in range(40))):
        assert 0 < sounds.reverberant(rng, sounds.varied(rng, sound, 0.2, 3), 5).std() < np.inf
