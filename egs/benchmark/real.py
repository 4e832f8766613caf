#!/usr/bin/env python3
"""Print the tables on real recordings in docs/results.md. Usage: real.py SETS [TABLE...]"""

from pathlib import Path

import chain
import numpy as np
from make_sets import HIRES
from measure import header, kaldi_ns, main, row, timed
from score import word_error_rate

from kaldi_ns import Denoiser
from kaldi_ns.io.audio import read_audio_table
from kaldi_ns.io.ctm import read_ctm
from kaldi_ns.io.tables import read_matrices
from kaldi_ns.io.text_tables import read_table
from kaldi_ns.io.writer import writing

TALKS = ("talks", "talks_noisy", "talks_scenes")
MFCC = "--feature-type=mfcc", f"--config={HIRES}"


def chain_errors(data, rspecifier="ark:out.ark"):
    return chain.character_error_rate(read_table(f"{data}/text"), chain.decode(data, rspecifier))


def audio_in(rspecifier):
    return {key: audio.samples[0] for key, audio in read_audio_table(rspecifier)}


def denoised_audio(data, *flags):
    kaldi_ns("denoise-wav", *flags, f"scp:{data}/wav.scp", "ark:wav")
    return audio_in("ark:wav")


def audio_errors(data, *flags):
    denoised_audio(data, *flags)
    timed("compute-mfcc-feats", f"--config={HIRES}", "ark:wav", "ark:out.ark")
    return chain_errors(data)


def talks(sets):
    def features(data, *flags):
        kaldi_ns("denoise-feats", *flags, *MFCC, f"scp:{data}/feats.scp", "ark:out.ark")
        return chain_errors(data)

    header("Chain model", *TALKS)
    row("None", *(chain_errors(sets / name, f"scp:{sets / name}/feats.scp") for name in TALKS))
    for way, command in (
        (features, "denoise-feats"),
        (audio_errors, "denoise-wav"),
        (audio_errors, "denoise-wav --restraint=0"),
        (features, "denoise-feats --model=fast"),
    ):
        row(f"`{command}`", *(way(sets / name, *command.split()[1:]) for name in TALKS))


def rooms(sets):
    import neural  # Slow to import.

    data, names = sets / "rooms", list(neural.MODELS)
    noisy = audio_in(f"scp:{data}/wav.scp")
    header("`rooms`", *names)
    row("None", *(neural.word_error_rate(name, data, noisy) for name in names))
    for command in ("denoise-wav", "denoise-wav --model=fast"):
        denoised = denoised_audio(data, *command.split()[1:])
        row(f"`{command}`", *(neural.word_error_rate(name, data, denoised) for name in names))
    preset = Denoiser(preset="whisper")
    row(
        "`--preset=whisper`",
        *(neural.word_error_rate(name, data, noisy, preset) for name in names[:2]),
        "",
    )


def voices(sets):
    """A turn is lost if the bins in which its voice is 10 dB over the noise fall by 3 dB."""
    data, decibels = sets / "conversations", 10 / np.log(10)
    clean, noisy = (dict(read_matrices(f"scp:{data}/{name}.scp")) for name in ("clean", "feats"))
    turns = [
        (key, slice(round(100 * turn.start), round(100 * turn.end)))
        for key, stretches in read_ctm(f"{data}/labels.ctm").items()
        for turn in stretches
        if turn.label == "quiet"
    ]
    header("Method", "Quiet turns lost, %")
    for method in ("auto", "igmm", "mm-ns", "pf-mm-ns"):
        denoiser = Denoiser(method=method)
        falls = {key: decibels * (x - denoiser(x, key)) for key, x in noisy.items()}
        losses = [
            falls[k][rows][decibels * np.abs(noisy[k] - clean[k])[rows] < 0.4].mean()
            for k, rows in turns
        ]
        row(f"`{method}`", 100 * np.mean(np.array(losses) > 3))


def speakers(sets):
    import neural

    header("Equal error rate, %", "None", "`denoise-wav`")
    for name, part in (("clean", ""), ("ambience", "snr05")):
        tables = audio_in(f"scp:{sets / name}/wav.scp"), denoised_audio(sets / name)
        row(
            f"`{name}` {part}",
            *(neural.equal_error_rate({k: x for k, x in t.items() if part in k}) for t in tables),
        )


def streamed(data, **options):
    denoiser = Denoiser(**options)
    for key, features in read_matrices(f"scp:{data}/feats.scp"):
        stream = denoiser.stream(key)
        yield key, np.vstack([stream.accept(features), stream.finish()])


def live(sets):
    def on_chain(data, lag):
        with writing("ark:out.ark") as write:
            for item in streamed(data, max_lag=lag, feature_type="mfcc", config=HIRES):
                write(*item)
        return chain_errors(data)

    header("`--max-lag`", "Chain, `talks`", "Chain, `talks_noisy`", "GMM, `ambience`")
    for lag in (140, 80, 40):
        errors = word_error_rate(sets / "ambience", streamed(sets / "ambience", max_lag=lag))
        row(lag, *(on_chain(sets / name, lag) for name in TALKS[:2]), errors)


def live_methods(sets):
    """A warm stream hears each utterance's first 0.3 s, which is mostly noise, four times first."""
    data = sets / "ambience"

    def warm(denoiser):
        for key, features in read_matrices(f"scp:{data}/feats.scp"):
            stream, opening = denoiser.stream(key), np.tile(features[:30], (4, 1))
            parts = stream.accept(opening), stream.accept(features), stream.finish()
            yield key, np.vstack(parts)[len(opening) :]

    header("GMM, `ambience`", "A stream for each utterance", "After 1.2 s of its noise")
    for method in ("igmm", "pf-mm-ns"):
        outputs = streamed(data, method=method), warm(Denoiser(method=method))
        row(f"`{method}`", *(word_error_rate(data, output) for output in outputs))


def reports(sets):
    """The estimated SNRs, against those at which `background` was mixed."""
    kaldi_ns(
        "denoise-feats", "--write-report=report", f"scp:{sets}/background/feats.scp", "ark:out.ark"
    )
    cells = (line.split("\t") for line in Path("report").read_text().splitlines()[1:])
    errors = np.array([float(c[3] or "inf") - int(c[0].split("snr")[1][:2]) for c in cells])
    header("Estimated SNR on `background`", "")
    row("Within 3 dB, %", 100 * np.mean(np.abs(errors) <= 3))
    row("Median error, dB", np.median(errors))


if __name__ == "__main__":
    main(__doc__, talks, rooms, voices, speakers, live, live_methods, reports)
