from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import (
    KALDI_NS,
    error_removed,
    features_of,
    noisy_audio,
    read_table,
    shell,
    write_table,
    write_wav,
)


def read_wav(path):
    return soundfile.read(path, dtype="int16")[0].astype(float)


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_denoise_wav_keeps_length_rate_and_timing(run, rate):
    noisy, clean = noisy_audio(rate=rate)
    write_wav("in.flac", noisy, rate)
    run("denoise-wav", "in.flac", "out.wav").succeeded()
    info = soundfile.info("out.wav")
    assert (info.frames, info.samplerate, info.subtype) == (len(noisy), rate, "PCM_16")
    assert np.var(read_wav("out.wav") - clean) < 0.5 * np.var(noisy - clean)


def test_every_way_of_storing_the_audio_gives_the_same_result(run):
    noisy = np.rint(noisy_audio()[0])
    write_wav("plain.wav", noisy)
    write_wav("packed.flac", noisy)
    write_wav("stereo.wav", [np.zeros_like(noisy), noisy])
    soundfile.write("float.wav", noisy / 32768, 16000, "FLOAT")
    data = Path("plain.wav").read_bytes()
    for name, size in (("zero.wav", bytes(4)), ("huge.wav", b"\xff" * 4)):
        Path(name).write_bytes(data[:4] + size + data[8:40] + size + data[44:])
    run("denoise-wav", "plain.wav", "expected.wav").succeeded()
    for source in ("packed.flac", "float.wav", "zero.wav", "huge.wav", "cat zero.wav |"):
        run("denoise-wav", source, "out.wav").succeeded()
        assert Path("out.wav").read_bytes() == Path("expected.wav").read_bytes(), source
    run("denoise-wav", "--channel=1", "stereo.wav", "out.wav").succeeded()
    np.testing.assert_array_equal(read_wav("out.wav"), read_wav("expected.wav"))
    run("denoise-wav", "stereo.wav", "both.wav").succeeded()
    np.testing.assert_array_equal(read_wav("both.wav")[:, 1], read_wav("expected.wav"))


def test_denoise_wav_serves_kaldi_in_a_wav_scp_and_in_archives(kaldi, run):
    noisy, clean = noisy_audio()
    write_wav("a.wav", noisy)
    Path("piped.scp").write_text(f"a cat a.wav | {KALDI_NS} denoise-wav - - |\n")
    shell("echo a a.wav | wav-copy scp:- ark,scp:wav.ark,wav.scp")
    expected = read_table("ark:compute-fbank-feats --dither=0 scp:piped.scp ark:- |")["a"]
    assert error_removed(expected, features_of(noisy), features_of(clean)) > 0.2
    for source in ("scp:wav.scp", "ark:wav.ark"):
        run("denoise-wav", source, "ark:out.ark").succeeded()
        np.testing.assert_array_equal(
            read_table("ark:compute-fbank-feats --dither=0 ark:out.ark ark:- |")["a"], expected
        )


@pytest.mark.parametrize("length", [0, 50, 500])
def test_very_short_audio_keeps_its_length(run, length):
    write_wav("in.wav", noisy_audio()[0][:length])
    run("denoise-wav", "in.wav", "out.wav").succeeded()
    assert soundfile.info("out.wav").frames == length


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.wav", "a.wav"], "same file"),
        (["a.wav", "ark:out"], "two files, or two specifiers"),
        (["a.wav", "out.flac"], "misnamed"),
        (["--channel=1", "a.wav", "out.wav"], "no channel 1"),
        (["echo text |", "out.wav"], "not WAV or FLAC"),
        (["cat a.wav; false |", "out.wav"], "failed with status 1"),
        (["scp:echo k gone.wav |", "ark:out"], "the audio of k"),
    ],
)
def test_denoise_wav_names_the_cause_of_an_error(run, arguments, cause):
    write_wav("a.wav", noisy_audio()[0])
    run("denoise-wav", *arguments).failed_with(cause)


def test_compute_feats_denoises_by_default_and_follows_the_extractors_rules(run):
    noisy, clean = noisy_audio()
    write_wav("a.flac", noisy)
    write_wav("short.wav", noisy[:100])
    write_wav("wide.wav", noisy_audio(rate=48000)[0], 48000)
    Path("wav.scp").write_text("a cat a.flac |\nshort short.wav\nwide wide.wav\n")
    result = run("compute-feats", "--write-utt2dur=ark,t:dur", "scp:wav.scp", "ark:out").succeeded()
    assert error_removed(read_table("ark:out")["a"], features_of(noisy), features_of(clean)) > 0.3
    assert "--allow-downsample" in result.lines("WARNING")[1]
    assert float(Path("dur").read_text().split()[1]) == pytest.approx(len(noisy) / 16000, abs=1e-4)
    run("compute-feats", "--allow-downsample", "scp:wav.scp", "ark:out").succeeded()
    assert list(read_table("ark:out")) == ["a", "wide"]


def test_compute_feats_takes_warp_factors_by_speaker(run):
    write_wav("a.wav", noisy_audio()[0])
    shell("echo a a.wav > wav.scp; echo a s > utt2spk; echo s 0.9 > warps")
    run(
        "compute-feats",
        "--vtln-map=ark:warps",
        "--utt2spk=ark:utt2spk",
        "--denoise=f",
        "scp:wav.scp",
        "ark:a",
    )
    run("compute-feats", "--vtln-warp=0.9", "--denoise=f", "scp:wav.scp", "ark:b")
    np.testing.assert_array_equal(read_table("ark:a")["a"], read_table("ark:b")["a"])


def test_the_demo_writes_archives_audio_and_a_picture(run):
    run("demo", "out").succeeded()
    noisy, denoised = (read_table(f"ark:out/{name}.ark")["demo"] for name in ("noisy", "denoised"))
    assert (noisy - denoised)[:50].mean() > 2
    assert Path("out/demo.png").read_bytes().startswith(b"\x89PNG")
    assert {"speech", "beep"} <= set(Path("out/labels.ctm").read_text().split())
    run("demo", "out", "out/noisy.wav").failed_with("same file")
    write_wav("mine.flac", noisy_audio(rate=44100)[0], 44100)
    run("demo", "again", "mine.flac").succeeded()
    assert soundfile.info("again/denoised.wav").samplerate == 44100


def test_a_key_stays_text_in_a_plot(run):
    key = r"$\broken{$<b>"
    write_table("ark:in.ark", {key: features_of(noisy_audio()[0])})
    run("plot", "--method=igmm", "ark:in.ark", key, "out.svg").succeeded()
    assert r"$\broken{$&lt;b&gt;" in Path("out.svg").read_text()
    run("plot", "ark:in.ark", "other", "out.png").failed_with("no utterance 'other'")
