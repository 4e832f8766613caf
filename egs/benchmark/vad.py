#!/usr/bin/env python3
"""Print the tables on voice detection in docs/results.md. Usage: vad.py SETS [TABLE...]"""

import functools
from pathlib import Path

import chain
import numpy as np
from make_sets import CORPORA, HIRES, HOP, RATE, active_span
from measure import header, kaldi_ns, main, row, timed

from kaldi_ns import Denoiser
from kaldi_ns.features.extract import extract
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.audio import as_int16, read_audio, read_audio_table, write_audio
from kaldi_ns.io.ctm import read_ctm
from kaldi_ns.io.sound import Audio
from kaldi_ns.io.text_tables import read_table
from kaldi_ns.labels.stretches import runs

VOICES = {"speech", "talker", "loud", "quiet"}
NOISY = ("background", "ambience", "scenes")
_PAUSE = 50  # Frames. The truth spans the pauses in a turn, so a peer may have them filled.
_denoiser = functools.cache(Denoiser)


def frames_of(spans, samples):
    """Whether each 10 ms of some samples lies in any (start, end) in seconds."""
    lane = np.zeros(len(samples) // HOP, bool)
    for start, end, *_ in spans:
        lane[round(100 * start) : round(100 * end)] = True
    return lane


def ours(samples):
    found = _denoiser().labels(extract(samples, FeatureOptions(), np.random.default_rng(0)))[0]
    return frames_of((s for s in found if s.label == "speech"), samples)


@functools.cache
def _silero():
    import silero_vad  # Slow to import.

    model = silero_vad.load_silero_vad(onnx=True)
    return functools.partial(silero_vad.get_speech_timestamps, model=model)


def silero(samples):
    found = _silero()(np.float32(samples / 32768))
    return frames_of(((s["start"] / RATE, s["end"] / RATE) for s in found), samples)


def webrtc(samples):
    import webrtcvad

    detector, frames = webrtcvad.Vad(3), as_int16(samples[: len(samples) // HOP * HOP])
    return np.array([detector.is_speech(x.tobytes(), RATE) for x in frames.reshape(-1, HOP)])


DETECTORS = {"kaldi-ns": ours, "Silero VAD": silero, "WebRTC VAD, mode 3": webrtc}


def filled(lane):
    lane = lane.copy()
    for start, stop in runs(~lane):
        lane[start:stop] = stop - start <= _PAUSE and start > 0 and stop < len(lane)
    return lane


def f1(truths, lanes):
    truth, found = np.concatenate(truths), np.concatenate(lanes)
    return 2 * np.sum(truth & found) / (truth.sum() + found.sum())


def recordings(data, and_noise=False, step=1):
    """Samples, and the stretches of voice in them."""
    labels = read_ctm(f"{data}/labels.ctm") if (data / "labels.ctm").exists() else {}
    tables = (list(read_audio_table(f"scp:{data}/{n}.scp"))[::step] for n in ("wav", "clean_wav"))
    for (key, mixed), (_, clean) in zip(*tables, strict=True):
        mixed, clean = (np.float32(audio.samples[0]) for audio in (mixed, clean))
        span = [(*np.divide(active_span(clean), RATE), "speech")]
        voices = [s[:3] for s in labels.get(key, span) if s[2] in VOICES]
        yield mixed, voices
        if and_noise:
            yield mixed - clean, [s for s in voices if s[2] == "talker"]


def detection(sets):
    groups = [list(recordings(sets / name)) for name in ("conversations", "talks_scenes")]
    groups.append([item for name in NOISY for item in recordings(sets / name, True, 3)])
    places = [
        piece
        for path in sorted(CORPORA.glob("ambience/*.flac"))
        for whole in [np.float32(read_audio(str(path)).samples[0])]
        for piece in np.array_split(whole, len(whole) // (3 * RATE))
    ]
    names = "F1, `conversations`", "F1, `talks_scenes`", "F1, noisy AN4 and its noise"
    header("Detector", *names, "Recall of the quiet voice", "Ambience called speech, %")
    quiet = np.concatenate([frames_of((s for s in v if s[2] == "quiet"), x) for x, v in groups[0]])
    for name, detect in DETECTORS.items():
        cells, answers = [], []
        for group in groups:
            truths, lanes = [frames_of(v, x) for x, v in group], [detect(x) for x, _ in group]
            choices = [lanes] if detect is ours else [lanes, [filled(lane) for lane in lanes]]
            answers.append(max(choices, key=functools.partial(f1, truths)))
            cells.append(f1(truths, answers[-1]))
        cells.append(np.concatenate(answers[0])[quiet].mean())
        called = 100 * np.concatenate([detect(piece) for piece in places]).mean()
        row(name, *(f"{cell:.3f}" for cell in cells), called)


def segments(sets, name="talks_noisy"):
    """One recording of a set's utterances, with some of each one's noise before it."""
    data, rng, parts, cuts = sets / name, np.random.default_rng(0), [], []
    tables = (read_audio_table(f"scp:{data}/{n}.scp") for n in ("wav", "clean_wav"))
    for (key, mixed), (_, clean) in zip(*tables, strict=True):
        noise = np.float32(mixed.samples[0]) - clean.samples[0]
        parts += [noise[: int(rng.uniform(0.3, 2) * RATE)][::-1], mixed.samples[0]]
        end = sum(map(len, parts)) / RATE
        cuts.append(f"{key} long {end - mixed.seconds:.3f} {end:.3f}\n")
    write_audio(Path("long.wav"), Audio(np.concatenate(parts)[None], RATE).in_blocks())
    Path("long.scp").write_text("long long.wav\n")
    Path("true").write_text("".join(cuts))
    kaldi_ns("decode-labels", "--write-segments=ours", "long.scp", "ctm")
    said = {"long": " ".join(read_table(f"{data}/text").values())}
    header(f"{end / 60:.0f} minutes of `{name}`, denoised", "Segments", "Chain model's errors, %")
    for label, table in (("True cuts", "true"), ("`--write-segments`", "ours")):
        timed("extract-segments", "scp:long.scp", table, "ark:wav")
        timed("compute-mfcc-feats", f"--config={HIRES}", "ark:wav", "ark:in.ark")
        kaldi_ns("denoise-feats", "--feature-type=mfcc", f"--config={HIRES}", "ark:in.ark", "ark:o")
        heard, keys = chain.decode(data, "ark:o"), read_table(table)
        text = " ".join(heard.get(key, "") for key in keys)
        row(label, len(keys), chain.character_error_rate(said, {"long": text}))


if __name__ == "__main__":
    main(__doc__, detection, segments)
