#!/usr/bin/env python3
"""Print the tables of speed in docs/results.md. Usage: speed.py SETS [TABLE...]

Run it on an idle machine. Machines differ severalfold, so compare only within one run. To hold a
newer processor to AVX2, set NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES= OPENBLAS_CORETYPE=Haswell.
"""

import itertools
import resource
import time
import timeit
from collections import Counter
from pathlib import Path
from unittest import mock

import llvmlite.binding
import numba
import numpy as np
import peers
import soxr
import threadpoolctl
from measure import ONE_THREAD, SETS, Cost, header, kaldi_ns, main, row, timed

from kaldi_ns import Denoiser
from kaldi_ns._numeric import products
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.audio import read_audio_table, write_audio
from kaldi_ns.io.model_files import read_correction
from kaldi_ns.io.sound import Audio
from kaldi_ns.io.tables import read_matrices
from kaldi_ns.io.writer import writing
from kaldi_ns.models import gains
from kaldi_ns.models.gains import Prepared

HOUR = 360_000  # Frames.
FAST = "--model=fast"
RUNS = 3


def webrtc(sets):
    return peers.speed("webrtc", f"scp:head -n 200 {sets}/background/wav.scp |")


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


def against_webrtc(sets, name, seconds, *command):
    """Our runs and WebRTC's take turns. Other work only slows a run, so the fastest ones count."""
    pairs = [(seconds / kaldi_ns(*command).cpu, webrtc(sets)) for _ in range(RUNS)]
    ratio_row(name, *np.max(pairs, axis=0))


def ratio_row(name, ours, theirs):
    row(name, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}")


def least_cost(*command, runs=RUNS):
    return Cost(*np.min([kaldi_ns(*command) for _ in range(runs)], axis=0))


def ratios(sets):
    header("Whole commands", "Times real time", "WebRTC", "Ratio")
    seconds, table = mixed_table(sets, 2 * HOUR, "ark:in.ark"), ("ark:in.ark", "ark:out.ark")
    for name, flag in (("auto", "--method=auto"), (FAST, FAST), ("igmm", "--method=igmm")):
        against_webrtc(sets, f"`{name}`", seconds, "denoise-feats", flag, *table)
    against_webrtc(sets, "`decode-labels`", seconds, "decode-labels", "ark:in.ark", "ctm")
    wavs = f"scp:{sets}/scenes/wav.scp"
    seconds = sum(audio.seconds for _, audio in read_audio_table(wavs))
    long_recording(sets, 60)
    for command in ("denoise-wav", f"denoise-wav {FAST}"):
        for what, length, *files in (
            ("`scenes`", seconds, wavs, "ark:wav"),
            ("an hour", 3600, "long.wav", "out.wav"),
        ):
            against_webrtc(sets, f"`{command}`, on {what}", length, *command.split(), *files)
    seconds = mixed_table(sets, HOUR // 2, "ark:in.ark")
    for method in ("vts", "fgmm", "mm-ns", "fgmm-bic", "pf-mm-ns", "pf"):
        command = "denoise-feats", f"--method={method}", *table
        against_webrtc(sets, f"`{method}`", seconds, *command)


def long_recording(sets, minutes, rate=16000, channels=1):
    clips = [audio.samples[0] for _, audio in read_audio_table(f"scp:{sets}/scenes/wav.scp")]
    samples = np.resize(soxr.resample(np.concatenate(clips), 16000, rate), minutes * 60 * rate)
    audio = Audio(np.broadcast_to(samples, (channels, len(samples))), rate)
    write_audio(Path("long.wav"), audio.in_blocks())
    Path("long.scp").write_text("long long.wav\n")


def inputs(sets):
    header("Command", "Input", "Seconds", "Times real time", "MiB")

    def show(what, seconds, name, *arguments, runs=RUNS):
        cpu, _, memory = least_cost(*name.split(), *arguments, runs=runs)
        row(f"`{name}`", what, f"{cpu:.2f}", f"{seconds / cpu:.0f}", f"{memory:.0f}")

    def denoise(what, seconds, source="ark:in.ark", target="ark:out.ark", runs=RUNS):
        show(what, seconds, "denoise-feats", source, target, runs=runs)

    seconds = mixed_table(sets, 1, "ark:in.ark")
    denoise("One utterance", seconds)
    with mock.patch.dict(ONE_THREAD, NUMBA_CACHE_DIR=str(Path("cold").absolute())):
        denoise("The same, as a first run", seconds, runs=1)
    denoise("1 hour", seconds := mixed_table(sets, HOUR, "ark:in.ark"))
    for count in (1, 10):
        show("1 hour", seconds, f"decode-labels --n-best={count}", "ark:in.ark", "ctm")
    frames = np.concatenate([matrix for _, matrix in read_matrices("ark:in.ark")])
    with writing("ark:short.ark") as write:
        for index in range(3600):
            write(f"u{index}", frames[index * 100 :][:100])
    denoise("1 hour, in utterances of 1 s", 3600, "ark:short.ark")
    denoise("1 hour, as text", mixed_table(sets, HOUR, "ark,t:t.ark"), "ark:t.ark", "ark,t:out.ark")
    wavs = f"scp:cat {sets}/scenes/wav.scp {sets}/ambience/wav.scp |"
    timed("compute-fbank-feats", "--num-mel-bins=80", wavs, "ark:wide.ark")
    seconds = sum(len(matrix) for _, matrix in read_matrices("ark:wide.ark")) / 100
    denoise(f"{seconds / 60:.0f} minutes, 80 bins", seconds, "ark:wide.ark")
    for minutes in (6, 60):
        long_recording(sets, minutes)
        what = f"One recording of {minutes} minutes"
        show(what, 60 * minutes, "compute-feats", "scp:long.scp", "ark:out.ark")
        long_recording(sets, minutes, 48000, 2)
        show(f"{what}, 48 kHz stereo", 60 * minutes, "denoise-wav", "long.wav", "out.wav")


def kernels(sets):
    """Where the default's time goes. A peak in 16 bits is twice that of BLAS in float32."""
    table = [matrix for _, matrix in read_matrices(f"scp:{sets}/scenes/feats.scp")]
    denoiser, square = Denoiser(), np.ones((1024, 1024), np.float32)
    with threadpoolctl.threadpool_limits(1):
        peak = 2 * 1024**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=30))
    for features in table[:20]:
        denoiser(features)
    spent = Counter()

    def clocked(name, function):
        def call(*arguments):
            spent[name] -= time.perf_counter()
            result = function(*arguments)
            spent[name] += time.perf_counter()
            return result

        return call

    with (
        mock.patch.object(products, "_product", clocked("_product", products._product)),
        mock.patch.object(gains, "_lstm", clocked("_lstm", gains._lstm)),
    ):
        for features in table:
            clocked("all", denoiser)(features)
    network, steps = Prepared(read_correction(), FeatureOptions(), False), sum(map(len, table)) / 2
    inputs, states = zip(*network.lstms, strict=True)
    batched = (network.entry, network.expand, network.contract, network.head, network.exit, *inputs)
    header("Kernel", "Share of the time, %", f"Share of the peak of {peak / 1e9:.0f} GMAC/s, %")
    for name, kernel, layers in (
        ("Products over many steps", "_product", batched),
        ("The LSTMs' steps, with their gates", "_lstm", states),
    ):
        seconds = spent[kernel]
        rate = steps * sum(layer.tiles.size for layer in layers) / seconds
        row(name, f"{100 * seconds / spent['all']:.0f}", f"{100 * rate / peak:.0f}")


def jobs(sets):
    header("`denoise-data-dir`, one recording", "Seconds with 1 job", "With 2", "Gain")
    long_recording(sets, 240)
    starts = {f"u{start:05}": start for start in range(0, 240 * 60, 10)}
    Path("data").mkdir()
    Path("data/wav.scp").write_text(f"long {Path('long.wav').absolute()}\n")
    Path("data/utt2spk").write_text("".join(f"{key} long\n" for key in starts))
    Path("data/segments").write_text("".join(f"{k} long {t} {t + 10}\n" for k, t in starts.items()))
    walls = [
        [kaldi_ns("denoise-data-dir", f"--nj={n}", "data", f"out{n}_{run}").wall for n in (1, 2)]
        for run in range(RUNS)
    ]
    one, two = np.min(walls, axis=0)
    row("4 hours in segments", one, two, f"{one / two:.2f}")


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
        timer = timeit.Timer(work, timer=time.process_time)
        pairs = [(len(joined) / 16000 / timer.timeit(1), webrtc(sets)) for _ in range(RUNS)]
        ratio_row(name, *np.max(pairs, axis=0))


def endurance(sets):
    """One stream of ten hours, in chunks of 100 ms. Half of each hour is digital silence."""
    header("Hour of a stream", "Median chunk, ms", "Slowest in a thousand", "Most MiB so far")
    clips = [audio.samples[0] for _, audio in read_audio_table(f"scp:{sets}/scenes/wav.scp")]
    sound = np.resize(np.concatenate(clips), (18_000, 1600))
    stream, times = Denoiser().audio_stream(16000), np.empty(len(sound))
    for hour in range(1, 11):
        for i, chunk in enumerate(sound):
            start = time.process_time()
            stream.accept(chunk)
            times[i] = 1000 * (time.process_time() - start)
        for _ in sound:
            stream.accept(np.zeros(1600))
        if hour in (1, 10):
            memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            row(hour, *(f"{t:.2f}" for t in np.quantile(times, [0.5, 0.999])), memory)


def peer_speeds(sets):
    header("Peer", "Times real time")
    for peer in peers.PEERS:
        row(peer, f"{peers.speed(peer, f'scp:head -n 20 {sets}/clean/wav.scp |'):.0f}")


if __name__ == "__main__":
    host = llvmlite.binding.get_host_cpu_name()
    wide = llvmlite.binding.get_host_cpu_features().get("avx512f") and not numba.config.CPU_NAME
    print(f"Processor: {host}. Numba: {numba.config.CPU_NAME or host}{', AVX-512' * bool(wide)}.")
    print("BLAS:", *(library.get("architecture") for library in threadpoolctl.threadpool_info()))
    main(__doc__, ratios, kernels, inputs, live, endurance, jobs, peer_speeds)
