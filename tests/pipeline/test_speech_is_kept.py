"""Removing speech is data loss. These use real voices that no embedded model has heard."""

import functools

import numpy as np
import pytest
import soundfile
import soxr
from support import features_of, noisy_audio, voice

from kaldi_ns import Denoiser
from kaldi_ns.features.options import FeatureOptions

pytestmark = pytest.mark.parametrize("method", ["auto", "igmm"])
NARROW = FeatureOptions(sample_frequency=8000)


@functools.cache
def clips(corpora, pattern):
    return [
        32768 * soundfile.read(path, dtype="float32")[0] for path in sorted(corpora.glob(pattern))
    ]


@pytest.fixture
def utterances(corpora):
    return clips(corpora, "an4/wav/an4test_clstk/*/*")


def loss_in_db(before, after):
    """Of the frames within 10 dB of the loudest."""
    before, after = (10 * np.log10(np.exp(x.astype(float)).sum(1)) for x in (before, after))
    return np.mean((before - after)[before > before.max() - 10])


def assert_kept(method, cases, options=FeatureOptions()):  # noqa: B008
    """Each case is some samples, and the part of them that is speech to be kept."""
    denoiser, losses = Denoiser(method=method, sample_frequency=options.rate), []
    for samples, part in cases:
        features, shift = features_of(samples, options), options.shift_samples
        rows = slice(part.start // shift, part.stop // shift - 2)
        losses.append(loss_in_db(features[rows], denoiser(features)[rows]))
    assert len(losses) >= 100
    assert np.mean(np.array(losses) >= 6) <= 0.01


def whole(samples):
    return samples, slice(0, len(samples))


def level(samples):
    powers = samples[: len(samples) // 160 * 160].reshape(-1, 160).var(1)
    return np.sqrt(powers[powers > powers.max() / 300].mean())


def test_speech_before_a_much_louder_sneeze_is_kept(method, corpora, utterances):
    sneezes = [
        x[max(np.abs(x).argmax() - 4000, 0) :][:12000]
        for x in clips(corpora, "esc10/audio/4-*-21.flac")
    ]
    cases = (
        (np.r_[x, sneeze * 10 * level(x) / level(sneeze)], slice(0, len(x)))
        for x, sneeze in zip(utterances, sneezes * 20, strict=False)
    )
    assert_kept(method, cases)


@pytest.mark.parametrize("quiet_first", [False, True])
def test_the_quiet_half_of_a_recording_is_kept(method, utterances, quiet_first):
    def case(loud, quiet):
        quiet = quiet * level(loud) / level(quiet) / 20
        if quiet_first:
            return np.r_[quiet, loud], slice(0, len(quiet))
        return np.r_[loud, quiet], slice(len(loud), len(loud) + len(quiet))

    assert_kept(method, map(case, utterances, utterances[1:], strict=False))


def test_single_digits_at_8_khz_are_kept(method, corpora):
    assert_kept(method, map(whole, clips(corpora, "fsdd/recordings/*_2[0-4].flac")), NARROW)
    (nine,) = (features_of(x, NARROW) for x in clips(corpora, "fsdd/recordings/9_george_22.*"))
    assert loss_in_db(nine, Denoiser(method=method, sample_frequency=8000)(nine)) < 3


@pytest.mark.parametrize("samples", [1600, 3200, 4800])
def test_fragments_are_kept(method, utterances, samples):
    pieces = (x[max(np.abs(x).argmax() - samples // 2, 0) :][:samples] for x in utterances)
    assert_kept(method, map(whole, pieces))


def test_fragments_of_the_sample_voice_are_kept(method):
    """This one needs no corpus."""
    pieces = [voice()[start:][:2400] for start in range(10_000, 70_000, 300)]
    assert_kept(method, (whole(x) for x in pieces if x.std() > voice().std() / 2))


def test_clipped_speech_is_kept(method, utterances):
    assert_kept(
        method, (whole((x * 300_000 / np.abs(x).max()).clip(-32768, 32767)) for x in utterances)
    )


def test_upsampled_speech_is_kept(method, corpora):
    digits = clips(corpora, "fsdd/recordings/*_2[0-4].flac")
    assert_kept(method, (whole(soxr.resample(x, 8000, 16000)) for x in digits))


@pytest.mark.parametrize("dither", [0, 1])
@pytest.mark.parametrize("values", [{}, {"feature_type": "mfcc", "use_energy": False}], ids=str)
def test_added_zeros_change_nothing_and_pass_through(method, dither, values):
    options, noisy = FeatureOptions(dither=dither, **values), noisy_audio()[0]
    padded = features_of(np.pad(noisy, 8000), options)
    denoiser, own = Denoiser(method=method, dither=dither, **values), slice(50, len(padded) - 50)
    denoised, scale = denoiser(padded), 10 if values else 1
    assert np.abs(denoised[own] - denoiser(padded[own])).mean() < 0.1 * scale
    np.testing.assert_array_equal(denoised[np.r_[:45, -45:0]], padded[np.r_[:45, -45:0]])
