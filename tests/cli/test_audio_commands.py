import select
import shlex
import subprocess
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

from kaldi_ns import Denoiser, InputError
from kaldi_ns.features import checks
from kaldi_ns.io import audio
from kaldi_ns.pipeline import extraction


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
    Path("riff.wav").write_bytes(data[:4] + bytes(4) + data[8:40] + b"\x10\0\0\0" + data[44:])
    Path("ark:x.wav").write_bytes(data)
    soundfile.write("whole.wav", noisy, 16000, "FLOAT")
    flac = bytearray(Path("packed.flac").read_bytes())
    flac[21:42] = bytes([flac[21] & 0xF0]) + bytes(20)  # As written to a pipe: no length.
    Path("piped.flac").write_bytes(flac)
    run("denoise-wav", "plain.wav", "expected.wav").succeeded()
    for source in (
        "packed.flac",
        "float.wav",
        "zero.wav",
        "huge.wav",
        "cat zero.wav |",
        "riff.wav",
        "ark:x.wav",
        "whole.wav",
        "piped.flac",
        "cat piped.flac |",
    ):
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
        (["echo text |", "out.wav"], "KEY ffmpeg -v error -i"),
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


def test_float_audio_above_one_is_scaled_and_not_clipped(run):
    noisy = noisy_audio()[0]
    write_wav("plain.wav", noisy)
    soundfile.write("loud.wav", 8 * noisy / np.abs(noisy).max(), 16000, "FLOAT")
    for name in ("plain", "loud"):
        run("denoise-wav", f"{name}.wav", f"{name}.out.wav").succeeded()
    assert np.corrcoef(read_wav("plain.out.wav"), read_wav("loud.out.wav"))[0, 1] > 0.9999


def test_gsm_is_denoised_at_8_khz(run):
    noisy, clean = noisy_audio(rate=8000)
    soundfile.write("gsm.wav", noisy / 32768, 8000, "GSM610")
    run("denoise-wav", "gsm.wav", "out.wav").succeeded()
    assert np.var(read_wav("out.wav")[: len(clean)] - clean) < 0.6 * np.var(noisy - clean)


def test_a_wav_that_outgrew_the_placeholder_of_sox_is_not_cut_there(monkeypatch):
    write_wav("a.wav", np.zeros(10))
    with Path("a.wav").open("r+b") as file:
        file.seek(40)
        file.write((0x7FFFF000).to_bytes(4, "little"))
        assert audio._unset_size(file, "a.wav") == 40
        file.truncate(2**32 + 99)  # A hole, which takes no room.
    with pytest.raises(InputError, match="over the 4 GiB"):
        audio.read_audio("a.wav")


@pytest.mark.parametrize("command", ["denoise-wav", "compute-feats"])
def test_audio_that_cannot_be_used_costs_only_its_own_utterance(run, command):
    write_wav("a.wav", noisy_audio()[0])
    write_wav("empty.wav", np.zeros(0))
    write_wav("low.wav", np.ones(9000), 3000)
    soundfile.write("nan.wav", np.full(9000, np.nan), 16000, "FLOAT")
    Path("it's.m4a").write_bytes(b"\0\0\0\x20ftypM4A " + bytes(99))
    Path("wav.scp").write_text("a a.wav\nb empty.wav\nc low.wav\nd it's.m4a\ne nan.wav\nf a.wav\n")
    result = run(command, "scp:wav.scp", "ark:out").succeeded()
    assert [line.split()[4] for line in result.lines("WARNING")] == ["b:", "c:", "d:", "e:"]
    assert """KEY ffmpeg -v error -i 'it'"'"'s.m4a' -f wav - |""" in result.err
    shell("echo g gone.wav >> wav.scp")
    run(command, "scp:wav.scp", "ark:out").failed_with("gone.wav")
    assert run(command, "scp,p:wav.scp", "ark:out").err.endswith(
        "Done 2 utterances, failed for 5\n"
    )
    wavs = (key + Path(name).read_bytes() for key, name in ((b"b ", "empty.wav"), (b"a ", "a.wav")))
    Path("wav.ark").write_bytes(b"".join(wavs))
    assert run(command, "ark:wav.ark", "ark:out").err.endswith("Done 1 utterances, failed for 1\n")


@pytest.mark.parametrize("source", ["ark:flac.ark", "scp:echo a flac.ark:2 |"])
@pytest.mark.parametrize("header", [b"", b"AUDIO\x02\x10\x27"])
def test_an_archive_of_flac_is_called_that(run, source, header):
    write_wav("a.flac", noisy_audio()[0])
    Path("flac.ark").write_bytes(b"a " + header + Path("a.flac").read_bytes())
    run("denoise-wav", source, "ark:out").failed_with("archive of FLAC")


def test_an_over_long_recording_is_refused_before_its_features_are_made(run, monkeypatch):
    monkeypatch.setattr(checks, "MAX_FRAMES", 100)
    monkeypatch.setattr(extraction, "extract", None)
    write_wav("a.wav", noisy_audio()[0])
    assert (
        "over the limit"
        in run("compute-feats", "scp:echo a a.wav |", "ark:out").lines("WARNING")[0]
    )


def test_denoise_pcm_writes_as_it_reads_and_lags_at_most_140_ms():
    samples = np.rint(noisy_audio()[0]).astype("<i2")
    stream, data, output = Denoiser().audio_stream(16000), samples.tobytes(), b""
    expected = np.concatenate([stream.accept(samples), stream.finish()])
    command = [
        *shlex.split(KALDI_NS),
        "denoise-pcm",
        "--sample-frequency=16000",
        "--write-changes=changes",
    ]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as pipe:
        for start in range(0, len(data), 333):  # An odd size, which splits samples.
            pipe.stdin.write(data[start : start + 333])
            while len(output) < min(start + 333, len(data)) - 2 * 2240:
                assert select.select([pipe.stdout], [], [], 120)[0], "it is waiting for more input"
                output += pipe.stdout.read(1 << 16)
        pipe.stdin.close()
        output += pipe.stdout.read()
    np.testing.assert_array_equal(np.frombuffer(output, "<i2"), np.rint(expected))
    assert Path("changes").read_text().split()[1:3] == ["speech", "begins"]


@pytest.mark.usefixtures("kaldi")
def test_kaldi_reads_a_table_of_denoised_audio_in_every_form(run):
    write_wav("a.wav", noisy_audio()[0])
    Path("wav.scp").write_text("a a.wav\nb a.wav\n")
    Path("listed.scp").write_text("a 1.wav\nb 2.wav\n")
    for target in ("ark,scp:out.ark,out.scp", "scp:listed.scp"):
        run("denoise-wav", "scp:wav.scp", target).succeeded()
    piped = f"ark:{KALDI_NS} denoise-wav scp:wav.scp ark:- |"
    for source in ("scp:out.scp", "scp:listed.scp", piped):
        shell(f"wav-copy {shlex.quote(source)} ark:- | cmp - out.ark")


def test_a_reader_that_leaves_early_ends_audio_without_an_error():
    write_wav("a.wav", np.tile(noisy_audio()[0], 15))
    shell(f"{KALDI_NS} denoise-wav a.wav - 2> log | head -c 100 > start || [ $? = 141 ]")
    assert "ERROR" not in Path("log").read_text()
