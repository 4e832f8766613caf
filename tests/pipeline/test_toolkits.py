"""Other toolkits' features, from their own extractors."""

import importlib.util
import pickle
import re
import runpy
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from support import ROOT, error_removed, noisy_audio, require, write_wav

from kaldi_ns import Denoiser
from kaldi_ns.features.layout import layout_of
from kaldi_ns.features.mel import mel_bins
from kaldi_ns.features.options import FeatureOptions


@pytest.fixture(autouse=True)
def _keep_lhotse_from_torchaudio(monkeypatch):
    """It is installed for one file, and its CUDA library may not suit the PyTorch beside it."""
    monkeypatch.setenv("LHOTSE_AUDIO_BACKEND", "LibsndfileBackend")


def imported(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        return require(False, f"{name} is not installed")


def whisper(samples, bins=80, padding="longest"):
    extractor = imported("transformers").WhisperFeatureExtractor(bins)
    return extractor(samples / 32768, sampling_rate=16000, padding=padding).input_features[0].T


def lhotse(samples):
    return imported("lhotse").Fbank().extract(np.float32(samples / 32768), 16000)


def wenet(samples):
    """WeNet's compute_fbank is this call."""
    require(package := importlib.util.find_spec("torchaudio"), "torchaudio is not installed")
    # Importing the whole package would load its CUDA library, which this file does not need.
    with mock.patch.dict(sys.modules, torchaudio=mock.Mock()):
        fbank = runpy.run_path(Path(package.origin).parent / "compliance/kaldi.py")["fbank"]
    return fbank(torch.tensor(samples[None]).float(), num_mel_bins=80, energy_floor=0.0).numpy()


def espnet(samples):
    stft = imported("espnet2.layers.stft").Stft(512, 400, 160)
    spectra = stft(torch.tensor(samples[None] / 32768).float())[0]
    return (
        imported("espnet2.layers.log_mel").LogMel(n_fft=512)(spectra.square().sum(-1))[0][0].numpy()
    )


TOOLKITS = pytest.mark.parametrize("extract", [whisper, lhotse, wenet, espnet])


@TOOLKITS
def test_a_preset_predicts_what_the_toolkit_makes_of_white_noise(rng, extract):
    options = FeatureOptions.among({"preset": extract.__name__, "num_mel_bins": 80})
    log_mel = layout_of(options).log_mel(extract(rng.normal(0, 1000, 400_000)))
    assert np.std((np.log(np.exp(log_mel).mean(0)) - mel_bins(options).white)[2:]) < 0.05
    np.testing.assert_allclose(log_mel.var(0)[2:], mel_bins(options).scatter[2:], rtol=0.4)


@TOOLKITS
def test_a_preset_denoises_the_toolkits_features(extract):
    noisy, clean = map(extract, noisy_audio())
    denoised = Denoiser(preset=extract.__name__, mix_back=0)(noisy)
    assert error_removed(denoised, noisy, clean) > 0.4
    loud = clean > np.quantile(clean, 0.95)
    assert np.abs(denoised - clean)[loud].mean() < 0.15 * clean.std()


def test_whispers_features_keep_nearly_half_of_their_input():
    noisy = whisper(noisy_audio()[0])
    usual, stated = (Denoiser(preset="whisper", **v)(noisy) for v in ({}, {"mix_back": 0.45}))
    np.testing.assert_array_equal(usual, stated)
    assert error_removed(usual, noisy, whisper(noisy_audio()[1])) > 0.15


@pytest.mark.parametrize("bins", [80, 128])
def test_whispers_padding_and_clamp_are_kept(bins):
    noisy = whisper(noisy_audio(snr=25)[0], bins, "max_length")
    denoised = Denoiser(preset="whisper", mix_back=0)(noisy)
    np.testing.assert_array_equal(denoised[600:], noisy[600:])
    assert denoised.min() >= noisy.min() - 0.01
    assert (noisy - denoised)[:50].mean() > 0.1


@pytest.mark.parametrize("extract", [whisper, espnet])
def test_padded_features_near_zero_are_not_taken_for_normalised_ones(rng, extract):
    clean = np.resize(noisy_audio()[1], 170_000)
    noisy = extract(np.pad(clean + rng.normal(0, clean.std() / 2, len(clean)), (0, 310_000)))
    noisy -= noisy.mean()  # As some level of the audio would give.
    assert (noisy - Denoiser(preset=extract.__name__)(noisy))[:50].mean() > 0.03


@pytest.fixture
def cuts():
    toolkit = imported("lhotse")
    for seed in range(2):
        write_wav(f"{seed}.wav", noisy_audio(seed)[0][: 60_000 + 9000 * seed])
    return toolkit.CutSet.from_cuts(
        toolkit.Recording.from_file(f"{n}.wav").to_cut() for n in (0, 1)
    )


def test_the_lhotse_extractor_denoises_on_every_path(cuts):
    toolkit, ours = imported("lhotse"), imported("kaldi_ns.lhotse")
    extractor = ours.DenoisedFbank(ours.DenoisedFbankConfig(denoiser={"strength": 0.5}))
    audio = [cut.load_audio() for cut in cuts]
    expected = [Denoiser(preset="lhotse", strength=0.5)(lhotse(32768 * x[0])) for x in audio]
    extractor.to_yaml("saved.yaml")
    on_the_fly = imported("lhotse.dataset").OnTheFlyFeatures
    stored = cuts.compute_and_store_features_batch(extractor, "batches", num_workers=0)
    paths = [
        [extractor.extract(x, 16000) for x in audio],
        [extractor.extract(torch.tensor(x), 16000) for x in audio],
        [extractor.extract_batch(x[0], 16000) for x in audio],
        extractor.extract_batch(audio, 16000),
        toolkit.FeatureExtractor.from_yaml("saved.yaml").extract_batch(audio, 16000),
        pickle.loads(pickle.dumps(extractor)).extract_batch(audio, 16000),
        on_the_fly(extractor)(cuts)[0],
        on_the_fly(extractor, use_batch_extract=False)(cuts)[0],
        [cut.load_features() for cut in cuts.compute_and_store_features(extractor, "one")],
        [cut.load_features() for cut in sorted(stored, key=lambda cut: cut.duration)],
    ]
    for path in paths:
        for features, wanted in zip(path, expected, strict=True):
            assert np.abs(np.asarray(features)[: len(wanted)] - wanted).mean() < 0.05
    same = torch.tensor(np.vstack([audio[0]] * 2))
    assert np.abs(extractor.extract_batch(same, 16000).numpy() - expected[0]).mean() < 0.05
    assert (lhotse(32768 * audio[0][0]) - expected[0]).mean() > 0.5


def test_the_lhotse_extractor_is_told_the_rate():
    toolkit, samples = imported("lhotse"), np.float32(noisy_audio(rate=8000)[0] / 32768)
    config = toolkit.FbankConfig(sampling_rate=8000, num_filters=40)
    told = Denoiser(preset="lhotse", sample_frequency=8000)(
        toolkit.Fbank(config).extract(samples, 8000)
    )
    extractor = imported("kaldi_ns.lhotse").DenoisedFbank(config)
    np.testing.assert_allclose(extractor.extract(samples, 8000), told, atol=1e-4)


def test_the_lhotse_example_in_the_docs_runs():
    imported("lhotse")
    noisy, clean = noisy_audio()
    write_wav("noisy.wav", noisy)
    page, names = (ROOT / "docs/python.md").read_text(), {}
    exec(re.search(r"## Lhotse.*?```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert error_removed(names["features"][0].numpy(), lhotse(noisy), lhotse(clean)) > 0.4
