import itertools
import tracemalloc

import numpy as np
import pytest
import scipy.signal
from support import error_removed, features_of, noisy_audio, noisy_features

from kaldi_ns import Denoiser, InputError
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.vts.engine import Engine


def streamed(stream, values, sizes=(), most_behind=None):
    outputs, fed = [], 0
    for size in sizes:
        outputs.append(stream.accept(values[fed : fed + size]))
        fed = min(fed + size, len(values))
        assert most_behind is None or fed - sum(map(len, outputs)) <= most_behind
    return np.concatenate([*outputs, stream.accept(values[fed:]), stream.finish()])


@pytest.mark.parametrize("method", ["auto", "igmm", "pf-mm-ns"])
@pytest.mark.parametrize("values", [{}, {"feature_type": "mfcc"}], ids=str)
def test_a_stream_of_features_ignores_the_chunk_size(rng, method, values):
    denoiser, options = Denoiser(method=method, **values), FeatureOptions(**values)
    noisy, clean = (x[:250] for x in noisy_features(options))
    whole = streamed(denoiser.stream(), noisy)
    for sizes in ([1] * len(noisy), rng.integers(0, 40, 12)):
        np.testing.assert_array_equal(streamed(denoiser.stream(), noisy, sizes, 14), whole)
    assert error_removed(whole[65:], noisy[65:], clean[65:], options) > 0.2


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("lag", [40, 140])
def test_a_stream_of_audio_keeps_its_lag_and_ignores_the_chunk_size(rng, rate, lag):
    denoiser, (noisy, clean) = Denoiser(max_lag=lag), noisy_audio(rate=rate)
    noisy[rate : rate * 3 // 2] = clean[rate : rate * 3 // 2] = 0
    whole = streamed(denoiser.audio_stream(rate), noisy)
    sizes = rng.integers(0, rate // 50, 500)
    pieces = streamed(denoiser.audio_stream(rate), noisy, sizes, lag * rate / 1000)
    np.testing.assert_array_equal(pieces, whole)
    assert np.var(whole - clean) < 0.5 * np.var(noisy - clean)


@pytest.mark.parametrize("length", [0, 1, 479, 480, 481, 2000, 5003])
def test_with_no_strength_a_stream_gives_back_what_it_took(rng, length):
    samples = rng.normal(0, 0.1, length)
    result = streamed(Denoiser(strength=0).audio_stream(16000), samples, [300] * 4)
    np.testing.assert_allclose(result, samples, atol=1e-6)


def test_speech_that_begins_in_the_first_frame_is_kept():
    noisy, clean = (x[np.abs(noisy_audio()[1]).argmax() - 400 :] for x in noisy_audio(snr=15))
    result = streamed(Denoiser().audio_stream(16000), noisy)
    assert np.var(result[:1600]) > 0.7 * np.var(clean[:1600])


@pytest.mark.parametrize("method", ["auto", "igmm", "vts", "mm-ns", "pf-mm-ns"])
def test_a_background_that_rises_by_15_db_is_followed_within_a_second(method):
    noisy, clean = noisy_audio(snr=20)
    noise = noisy - clean
    features = features_of(np.r_[noisy, 5.6 * noise])
    fall = (features - streamed(Denoiser(method=method).stream(), features)).mean(1)
    jump = len(noisy) // 160
    assert fall[jump + 100 : jump + 130].mean() > max(2.3, 0.7 * fall[jump - 40 : jump - 10].mean())


def test_a_held_vowel_is_not_taken_for_a_louder_background():
    noisy, clean = noisy_audio(snr=30)
    formants = np.poly(
        [0.97 * np.exp(s * 2j * np.pi * f / 16000) for f in (700, 1200) for s in (1, -1)]
    )
    vowel = scipy.signal.lfilter([1], formants.real, np.arange(24000) % 130 == 0)
    held = (noisy - clean)[:24000] + vowel * (2 * clean.std() / vowel.std())
    features = features_of(np.r_[noisy, held])
    kept = streamed(Denoiser(method="igmm").stream(), features)
    assert (features - kept)[-140:, features[-1].argmax()].max() < 1


@pytest.mark.parametrize("method", ["igmm", "fgmm-bic", "mm-ns"])
def test_a_model_based_stream_fits_no_frame_more_than_twice(monkeypatch, method):
    noisy, clean = noisy_features()
    fitted, final = [], Engine.final
    monkeypatch.setattr(Engine, "final", lambda *a: fitted.append(len(a[1])) or final(*a))
    denoised = streamed(Denoiser(method=method).stream(), noisy)
    assert len(noisy) <= sum(fitted) <= 2 * len(noisy)
    assert error_removed(denoised[100:], noisy[100:], clean[100:]) > 0.2


@pytest.mark.parametrize("method", ["auto", "mm-ns"])
def test_a_stream_tells_when_speech_and_sounds_begin_and_end(method):
    stream, samples, told = (
        Denoiser(method=method).audio_stream(16000),
        noisy_audio(snr=20, beep=2)[0],
        {},
    )
    for start in range(0, len(samples), 320):
        stream.accept(samples[start : start + 320])
        for time, label, begins in stream.changes():
            told.setdefault((label, begins), []).append((time, start / 16000))
    assert told["speech", True][0][0] == pytest.approx(0.65, abs=0.2)
    assert told["speech", False][-1][0] == pytest.approx(4.55, abs=0.25)
    assert all(
        0 < now - time < 0.7 for time, now in told["speech", True][:1] + told["speech", False][-1:]
    )
    assert any(
        abs(time - 2) < 0.2
        for (label, begins), times in told.items()
        if begins and label != "speech"
        for time, _ in times
    )
    stream.finish()
    with pytest.raises(InputError, match="has finished"):
        stream.accept(samples)


def test_streams_are_small_and_do_not_grow_or_disturb_each_other():
    denoiser, noisy = Denoiser(), noisy_audio()[0]
    alone = streamed(denoiser.audio_stream(16000), noisy)
    tracemalloc.start()
    streams = [denoiser.audio_stream(16000) for _ in range(100)]
    firsts = [stream.accept(noisy[:8000]).sum() for stream in streams]
    assert tracemalloc.get_traced_memory()[0] < 100 * 2**18
    np.testing.assert_array_equal(streamed(streams[7], noisy[8000:])[-9000:], alone[-9000:])
    held = []
    for chunk in itertools.islice(itertools.cycle([noisy, np.zeros(160_000)]), 24):
        last = streams[0].accept(chunk)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert len(set(firsts)) == 1
    assert not last[3000:].any()
    assert held[-1] - held[3] < 50_000
