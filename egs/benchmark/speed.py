#!/usr/bin/env python3
"""Print the tables of speed in docs/results.md. Usage: speed.py SETS [TABLE...]

Run it on an idle machine. Machines differ severalfold, so compare only within one run.
"""

import itertools
import statistics
import time
from pathlib import Path

import numpy as np
import peers
from measure import SETS, header, kaldi_ns, main, row, timed

from kaldi_ns import Denoiser
from kaldi_ns.io.audio import read_audio_table, write_wav
from kaldi_ns.io.ctm import format_ctm, read_ctm
from kaldi_ns.io.sound import Audio
from kaldi_ns.io.tables import read_matrices
from kaldi_ns.io.writer import writing

HOUR = 360_000  # Frames.


def webrtc(sets):
    return peers.speed("webrtc", f"scp:{sets}/background/wav.scp")


def mixed_table(sets, frames, wspecifier, kind="FloatMatrix"):
    """The noisy sets' utterances in turn, up to a length. Returns its seconds."""
    tables = (read_matrices(f"scp:{sets}/{name}/feats.scp") for name in SETS[1:])
    matrices, written = [m for triple in zip(*tables, strict=False) for _, m in triple], 0
    with writing(wspecifier, kind) as write:
        for index, matrix in enumerate(itertools.cycle(matrices)):
            write(f"u{index:06}", matrix)
            if (written := written + len(matrix)) >= frames:
                return written / 100
    return 0


def against_webrtc(sets, name, seconds, *command, runs=3):
    """Each run of ours lies between two of WebRTC's. The medians are shown."""
    theirs, ours = [webrtc(sets)], []
    for _ in range(runs):
        ours.append(seconds / kaldi_ns(*command).cpu)
        theirs.append(webrtc(sets))
    ratios = (
        2 * speed / (a + b) for speed, (a, b) in zip(ours, itertools.pairwise(theirs), strict=True)
    )
    row(
        name,
        *(f"{statistics.median(x):.0f}" for x in (ours, theirs)),
        f"{statistics.median(ratios):.2f}",
    )


def ratios(sets):
    header("Three hours of features", "Times real time", "WebRTC", "Ratio")
    seconds, table = mixed_table(sets, 3 * HOUR, "ark:in.ark"), ("ark:in.ark", "ark:out.ark")
    for method in ("igmm", "auto"):
        against_webrtc(sets, f"`{method}`", seconds, "denoise-feats", f"--method={method}", *table)
    against_webrtc(sets, "`decode-labels`", seconds, "decode-labels", "ark:in.ark", "ctm")


def slower_methods(sets):
    header("One hour of features", "Times real time", "WebRTC", "Ratio")
    seconds = mixed_table(sets, HOUR, "ark:in.ark")
    for method in ("vts", "fgmm", "mm-ns", "fgmm-bic", "pf-mm-ns", "pf"):
        command = "denoise-feats", f"--method={method}", "ark:in.ark", "ark:out.ark"
        against_webrtc(sets, f"`{method}`", seconds, *command, runs=1)
    # The paper's size. Splitting each kind at random makes labels that the detector cannot prune.
    train, rng = sets / "train_scenes", np.random.default_rng(0)
    kinds = {"dog": 5, "rooster": 5, "talker": 5, "speech": 0}
    with Path("split.ctm").open("wb") as ctm:
        for key, stretches in read_ctm(f"{train}/labels.ctm").items():
            split = [
                s._replace(label=f"{s.label}{rng.integers(n)}")
                if (n := kinds.get(s.label, 4))
                else s
                for s in stretches
            ]
            # Only the first few keep their overlaps, or the lexicon would pass 194 entries.
            if key < "fjam" or all(
                a.end <= b.start
                for a, b in itertools.pairwise(s for s in sorted(split) if s.label != "speech")
            ):
                ctm.write(format_ctm(key, split))
    kaldi_ns("train-label-model", f"scp:{train}/feats.scp", "split.ctm", "large")
    labels, entries = (
        len(Path("large", name).read_text().splitlines()) for name in ("labels.txt", "lexicon.txt")
    )
    command = "decode-labels", "--label-model=large", "ark:in.ark", "ctm"
    against_webrtc(
        sets, f"`decode-labels`, {labels} labels, {entries} entries", seconds, *command, runs=1
    )


def long_recording(sets, minutes):
    clips = [audio.samples[0] for _, audio in read_audio_table(f"scp:{sets}/scenes/wav.scp")]
    with Path("long.wav").open("wb") as file:
        write_wav(
            file,
            Audio(np.resize(np.concatenate(clips), (1, minutes * 60 * 16000)), 16000).in_blocks(),
        )
    Path("long.scp").write_text("long long.wav\n")


def inputs(sets):
    header("Command", "Input", "Seconds", "Times real time", "MiB")

    def show(name, what, seconds, cost):
        row(name, what, f"{cost.cpu:.2f}", f"{seconds / cost.cpu:.0f}", f"{cost.mebibytes:.0f}")

    def denoise(what, seconds, source="ark:in.ark", target="ark:out.ark", *flags):
        show("`denoise-feats`", what, seconds, kaldi_ns("denoise-feats", *flags, source, target))

    denoise("One utterance", mixed_table(sets, 1, "ark:in.ark"))
    denoise("1 hour", mixed_table(sets, HOUR, "ark,scp:in.ark,in.scp"))
    frames = np.concatenate([matrix for _, matrix in read_matrices("ark:in.ark")])
    with writing("ark:short.ark") as write:
        for index in range(10_000):
            write(f"u{index}", frames[index * 35 :][:100])
    denoise("10,000 one-second utterances", 10_000, "ark:short.ark")
    denoise(
        "1 hour, compressed",
        mixed_table(sets, HOUR, "ark:c.ark", "CompressedMatrix"),
        "ark:c.ark",
        "ark:out.ark",
        "--compress",
    )
    denoise("1 hour, as text", mixed_table(sets, HOUR, "ark,t:t.ark"), "ark:t.ark", "ark,t:out.ark")
    wavs = f"scp:{sets}/scenes/wav.scp"
    seconds = sum(audio.seconds for _, audio in read_audio_table(wavs))
    timed("compute-fbank-feats", "--num-mel-bins=80", wavs, "ark:wide.ark")
    denoise("`scenes`, 80 bins", seconds, "ark:wide.ark")
    for minutes in (12, 120):
        long_recording(sets, minutes)
        what = f"One recording of {minutes} minutes"
        timed("compute-fbank-feats", "scp:long.scp", "ark:long.ark")
        denoise(what, 60 * minutes, "ark:long.ark")
        for command in (
            ("decode-labels", "ark:long.ark", "ctm"),
            ("compute-feats", "scp:long.scp", "ark:out.ark"),
            ("denoise-wav", "long.wav", "out.wav"),
        ):
            show(f"`{command[0]}`", what, 60 * minutes, kaldi_ns(*command))
    train = sets / "train_scenes"
    seconds = sum(len(matrix) for _, matrix in read_matrices(f"scp:{train}/feats.scp")) / 100
    for name, *arguments in (
        ("train-speech-model", f"scp:{train}/clean.scp", "model"),
        ("adapt-speech-model", f"--utt2spk={train}/utt2spk", f"scp:{train}/feats.scp", "model"),
        ("train-label-model", f"scp:{train}/feats.scp", train / "labels.ctm", "labels"),
        ("train-correction", f"scp:{train}/feats.scp", f"scp:{train}/clean.scp", "model"),
    ):
        show(f"`{name}`", "`train_scenes`", seconds, kaldi_ns(name, *arguments))


def python(sets):
    header("Python", "Times real time")
    denoiser, table = Denoiser(), dict(read_matrices(f"scp:{sets}/ambience/feats.scp"))

    def streamed(features):
        stream = denoiser.stream()
        return [*map(stream.accept, np.array_split(features, len(features) // 10)), stream.finish()]

    for name, call, items in (
        ("`Denoiser()(features)`", denoiser, [*table.values()]),
        ("`analyse`", denoiser.analyse, [*table.values()]),
        ("`stream`, in chunks of 100 ms", streamed, [np.concatenate([*table.values()][:10])] * 2),
    ):
        call(items[0])
        start = time.process_time()
        for item in items:
            call(item)
        row(name, f"{sum(map(len, items)) / 100 / (time.process_time() - start):.0f}")


def jobs(sets):
    header("`denoise-data-dir` on 15 hours", "Seconds with 1 job", "With 2", "Gain")
    Path("data").mkdir()
    mixed_table(sets, 15 * HOUR, f"ark,scp:{Path.cwd()}/jobs.ark,data/feats.scp")
    keys = (line.split()[0] for line in Path("data/feats.scp").read_text().splitlines())
    Path("data/utt2spk").write_text("".join(f"{key} {key[:5]}\n" for key in keys))
    for run in (1, 2, 3):  # Times by the clock vary, so there are several.
        one, two = (kaldi_ns("denoise-data-dir", f"--nj={n}", "data", "out").wall for n in (1, 2))
        row(f"Run {run}", one, two, f"{one / two:.2f}")


def live(sets):
    """Audio to audio, which is WebRTC's own job. Both are timed without start-up and files."""
    header("Audio to audio, in Python", "Times real time", "WebRTC", "Ratio")
    clips = [audio.samples[0] for _, audio in read_audio_table(f"scp:{sets}/scenes/wav.scp")]
    denoiser, joined = Denoiser(), np.concatenate(clips[:100])

    def streamed(size):
        stream = denoiser.audio_stream(16000)
        for start in range(0, len(joined), size):
            stream.accept(joined[start : start + size])

    denoiser.audio(clips[0], 16000)
    denoiser.audio_stream(16000).accept(clips[0])
    for name, work in (
        ("Whole utterances", lambda: [denoiser.audio(clip, 16000) for clip in clips[:100]]),
        ("A stream, in chunks of 100 ms", lambda: streamed(1600)),
        ("A stream, in chunks of 20 ms", lambda: streamed(320)),
    ):
        theirs, start = webrtc(sets), time.process_time()
        work()
        ours = len(joined) / 16000 / (time.process_time() - start)
        row(name, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}")


def peer_speeds(sets):
    header("Peer", "Times real time")
    for peer in peers.PEERS:
        row(peer, f"{peers.speed(peer, f'scp:head -n 40 {sets}/clean/wav.scp |'):.0f}")


if __name__ == "__main__":
    main(__doc__, ratios, slower_methods, inputs, python, live, jobs, peer_speeds)
