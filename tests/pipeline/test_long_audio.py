import tracemalloc

import numpy as np
import pytest
from support import DEFAULT, noisy_audio, noisy_features

from kaldi_ns.io.sound import Audio, Sound
from kaldi_ns.models.gains import Verdict
from kaldi_ns.pipeline import audio, report
from kaldi_ns.pipeline.core import Pipeline
from kaldi_ns.pipeline.settings import Settings


@pytest.mark.parametrize("seed", range(10))
def test_blocks_of_any_sizes_can_be_read_in_parts_of_any_others(seed):
    rng = np.random.default_rng(seed)
    samples = rng.normal(size=(2, 50))
    blocks, parts = (np.split(samples, np.sort(rng.integers(51, size=9)), axis=1) for _ in "ab")
    read = Sound(8000, 2, 50, 9.0, iter(blocks)).in_parts(part.shape[1] for part in parts)
    for ours, expected in zip(read, parts, strict=True):
        np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize("seed", range(10))
def test_excerpts_may_overlap_and_come_in_any_order(monkeypatch, seed):
    monkeypatch.setattr("kaldi_ns.io.sound.BLOCK", 16)
    rng, samples = np.random.default_rng(seed), np.arange(200).reshape(2, 100)
    spans = [tuple(np.sort(rng.choice(101, 2, False))) for _ in range(seed)] + [(0, 100)] * (
        seed < 2
    )
    excerpts = Audio(samples, 8000).in_blocks().excerpts(spans)
    for (start, stop), excerpt in zip(spans, excerpts, strict=True):
        np.testing.assert_array_equal(excerpt.samples, samples[:, start:stop])


def test_excerpts_in_order_hold_little_of_a_long_recording():
    sound = Sound(16000, 1, 10**8, 0, (np.zeros((1, 10**5), np.int16) for _ in range(1000)))
    spans = [(start, start + 150_000) for start in range(5 * 10**7, 99 * 10**6, 10**5)]
    tracemalloc.start()
    lengths = {excerpt.samples.size for excerpt in sound.excerpts(spans)}
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert lengths == {150_000}
    assert peak < 5e6


def test_memory_does_not_grow_with_the_length_of_a_recording(monkeypatch):
    monkeypatch.setattr(audio, "_PART", 5)
    pipeline, block = Pipeline(Settings.of({})), np.float32(noisy_audio()[0])[None]

    def peak(count):
        noisy = Sound(16000, 1, count * block.size, 32768, iter([block] * count))
        tracemalloc.start()
        length = sum(part.size for part in audio.Denoised(pipeline, noisy).sound.blocks)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert length == noisy.length
        return most

    peak(1)
    assert peak(30) < 1.2 * peak(3)


def test_a_channel_holds_nothing_of_a_part_that_it_has_finished():
    pipeline, samples = Pipeline(Settings.of({})), np.resize(noisy_audio()[0], 20 * 48000)
    warm, channel = (audio._Filter(pipeline, 48000, "", None) for _ in range(2))
    warm.accept(samples[:48000])
    tracemalloc.start()
    channel.accept(samples)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 2e6  # Its samples take 4 MB, and their spectra 12.


@pytest.mark.parametrize(("rate", "channels"), [(48000, 2), (48000, 8), (96000, 2)])
def test_high_rates_and_many_channels_come_in_shorter_parts(rate, channels):
    sizes = audio._part_sizes(3600 * rate, Sound(rate, channels, 3600 * rate, 1, iter([])))
    assert sum(sizes) == 3600 * rate
    assert 5e6 < max(sizes) * channels < 6.1e6


def test_parts_and_cuts_keep_each_channel_and_its_timing(monkeypatch):
    monkeypatch.setattr(audio, "_PART", 2)
    noisy, clean = noisy_audio(snr=5)
    both = Audio(np.float32([noisy, noisy[::-1]]), 16000).in_blocks()
    cuts = 0.0, 0.001, 2.5, 99.0
    first, second = audio.Denoised(Pipeline(Settings.of({})), both, cuts).sound.whole().samples
    assert np.var(first - clean) < 0.6 * np.var(noisy - clean)
    assert np.var(second[::-1] - clean) < 0.8 * np.var(noisy - clean)


def test_a_report_from_a_sample_of_the_frames_agrees_with_one_from_all(monkeypatch):
    noisy, clean = noisy_features(snr=10)
    verdict = Verdict(
        np.minimum(clean - noisy, 0), np.float32(clean.mean(1) > clean.mean())[:, None]
    )

    def tallied():
        tally = report.Tally()
        for _ in range(20):
            tally.add(noisy, verdict, DEFAULT, ["speech"])
        return tally.report()

    exact = tallied()
    monkeypatch.setattr(report, "_MOST_ROWS", 3000)
    sampled = tallied()
    assert sampled[:2] == exact[:2]
    assert sampled[2:5] != exact[2:5]
    np.testing.assert_allclose(sampled[2:5], exact[2:5], atol=0.5)
