#!/usr/bin/env python3
"""Mix the benchmark's data directories from the corpora. Usage: make_sets.py OUT

Needs Kaldi's programs on PATH. Every run gives the same sets. They are the fixed measure of the
product, so on purpose they share no code with its own mixer.
"""

import csv
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soundfile as sf
from scipy import signal

CORPORA = Path(
    os.environ.get("KALDI_NS_CORPORA", Path(__file__).resolve().parents[3] / "shared/corpora")
)
HIRES = Path(__file__).resolve().with_name("hires.conf")
RATE = 16000
HOP = 160
SNRS = (15, 10, 5, 0)
BACKGROUNDS = ("rain", "sea_waves", "helicopter", "chainsaw", "crackling_fire")
EVENTS = ("dog", "crying_baby", "sneezing", "rooster", "clock_tick")

Pool = dict[str, list[np.ndarray]]  # kind of noise -> its recordings


@dataclass
class Utterance:
    key: str
    text: str
    clean: np.ndarray
    noise: np.ndarray | float = 0.0
    labels: list[tuple[int, int, str]] = field(default_factory=list)  # start, end in samples


def an4(part: str) -> list[Utterance]:
    etc = CORPORA / "an4/etc"
    lines = (etc / f"an4_{part}.transcription").read_text().splitlines()
    texts = {m[2]: m[1] for m in (re.match(r"(.*)\((.*)\)", line) for line in lines)}
    utterances = []
    for file_id in (etc / f"an4_{part}.fileids").read_text().split():
        _, speaker, name = file_id.split("/")
        words = " ".join(w for w in texts[name].split() if w not in ("<s>", "</s>"))
        audio = sf.read(CORPORA / f"an4/wav/{file_id}.flac")[0]
        utterances.append(Utterance(f"{speaker}-{name.split('-')[0]}", words, audio))
    return utterances


def readers() -> list[Utterance]:
    """The LibriSpeech readers that are kept for testing, without their transcripts."""
    names = ("6272", "7367", "7859", "8629")
    paths = sorted(p for name in names for p in CORPORA.glob(f"librispeech/*/{name}/*/*.flac"))
    return [Utterance(path.stem, "", sf.read(path)[0]) for path in paths]


def frame_power(x: np.ndarray) -> np.ndarray:
    return (x[: len(x) // HOP * HOP].reshape(-1, HOP) ** 2).mean(1)


def active_span(x: np.ndarray, below_peak_db: float = 25) -> tuple[int, int]:
    power = frame_power(x - x.mean())
    loud = np.flatnonzero(power > power.max() * 10 ** (-below_peak_db / 10))
    return loud[0] * HOP, (loud[-1] + 1) * HOP


def level(x: np.ndarray) -> float:
    """RMS over the frames within 25 dB of the loudest."""
    power = frame_power(x - x.mean())
    return float(np.sqrt(power[power > power.max() * 10**-2.5].mean()))


def esc10(folds: str, kinds: tuple[str, ...]) -> Pool:
    pool: Pool = {kind: [] for kind in kinds}
    with (CORPORA / "esc10/meta/esc50.csv").open() as table:
        for row in csv.DictReader(table):
            if row["fold"] in folds and row["category"] in kinds:
                x = sf.read(CORPORA / "esc10/audio" / row["filename"])[0]
                pool[row["category"]].append(x[slice(*active_span(x, 50))])
    return pool


def talkers(first: int, last: int) -> list[np.ndarray]:
    clips = (sf.read(p)[0] for p in sorted(CORPORA.glob("orders/*.flac"))[first:last])
    return [x[slice(*active_span(x))] for x in clips]


def excerpt(x: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    return x[(rng.integers(len(x)) + np.arange(n)) % len(x)]


def pick(pool: Pool, rng: np.random.Generator) -> tuple[str, np.ndarray]:
    kind = sorted(pool)[rng.integers(len(pool))]
    return kind, pool[kind][rng.integers(len(pool[kind]))]


def background(pool: Pool, n: int, rms: float, rng: np.random.Generator) -> np.ndarray:
    x = excerpt(pick(pool, rng)[1], n, rng)
    return (x - x.mean()) * rms / x.std()


def room_tone(x: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Noise with the spectrum of the quietest tenth of x."""
    power = np.abs(signal.stft(x, nperseg=512)[2][:, 1:-1]) ** 2
    quiet = power[:, np.argsort(power.sum(0))[: max(3, power.shape[1] // 10)]].mean(1)
    white = signal.stft(rng.standard_normal(n + 1024), nperseg=512)[2]
    shaped = white * np.sqrt(quiet / np.mean(np.abs(white) ** 2))[:, None]
    return signal.istft(shaped, nperseg=512)[1][512 : 512 + n]


def event(pool: Pool, rng: np.random.Generator) -> tuple[str, np.ndarray]:
    """0.4 to 1.5 s around a clip's loudest moment, trimmed and faded."""
    kind, x = pick(pool, rng)
    n = int(rng.uniform(0.4, 1.5) * RATE)
    start = max(0, frame_power(x).argmax() * HOP - n // 3)
    x = x[start : start + n]
    x = x[slice(*active_span(x, 30))]
    return kind, x * signal.windows.tukey(len(x), min(1.0, 160 / len(x)))


def beeps(rng: np.random.Generator) -> list[np.ndarray]:
    tones = []
    for _ in range(8):
        t = np.arange(int(rng.uniform(0.15, 0.5) * RATE)) / RATE
        hz = rng.choice([880, 1000, 2000, 2700]) * rng.uniform(0.98, 1.02)
        tones.append(np.sin(2 * np.pi * hz * t) + 0.2 * np.sin(4 * np.pi * hz * t))
    return tones


def babble(clips: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    stream = np.concatenate([x / level(x) for x in clips])
    return sum(excerpt(stream, 60 * RATE, rng) for _ in range(8))


def key_under(condition: str, utterance: Utterance) -> str:
    """A speaker counts anew in each condition, so no speaker has two copies of an utterance."""
    return utterance.key.replace("-", f"_{condition}-", 1)


def with_background(
    speech: list[Utterance], pool: Pool, seed: int, snrs: tuple[int, ...] = SNRS
) -> Iterator[Utterance]:
    rng = np.random.default_rng(seed)
    for snr in snrs:
        for u in speech:
            noise = background(pool, len(u.clean), level(u.clean) * 10 ** (-snr / 20), rng)
            yield Utterance(key_under(f"snr{snr:02}", u), u.text, u.clean, noise)


def with_scenes(
    speech: list[Utterance], backgrounds: Pool, events: Pool, takes: int, seed: int
) -> Iterator[Utterance]:
    """Pad each utterance; add a background at 15-25 dB SNR and 2-4 labelled events."""
    rng = np.random.default_rng(seed)
    for take in range(takes):
        for u in speech:
            before, after = (rng.uniform(0.5, 1.5, 2) * RATE).astype(int)
            tone = room_tone(u.clean, before + after, rng) + u.clean.mean()
            clean = np.concatenate([tone[:before], u.clean, tone[before:]])
            rms = level(u.clean)
            noise = background(backgrounds, len(clean), rms * 10 ** -rng.uniform(0.75, 1.25), rng)
            start, end = active_span(u.clean)
            labels = [(before + start, before + end, "speech")]
            for _ in range(rng.integers(2, 5)):
                kind, x = event(events, rng)
                snr = rng.uniform(8, 16) if kind == "talker" else rng.uniform(-3, 10)
                at = rng.integers(len(clean) - len(x))
                noise[at : at + len(x)] += x * rms * 10 ** (-snr / 20) / level(x)
                labels.append((at, at + len(x), kind))
            yield Utterance(key_under(f"take{take}", u), u.text, clean, noise, labels)


def write_set(directory: Path, utterances: Iterable[Utterance], hires: bool = False) -> None:
    """Write a data directory; clean.scp holds the features of the speech without its noise."""
    (directory / "wav").mkdir(parents=True, exist_ok=True)
    tables: dict[str, list[str]] = {}
    speakers: dict[str, list[str]] = {}
    for u in sorted(utterances, key=lambda u: u.key):
        speaker = u.key.split("-")[0]
        speakers.setdefault(speaker, []).append(u.key)
        rows = [("text", u.text), ("utt2spk", speaker)]
        mixed = u.clean + u.noise
        gain = 1 / max(1, np.abs(mixed).max() / 0.999)
        for table, suffix, x in (("wav.scp", "", mixed), ("clean_wav.scp", ".clean", u.clean)):
            path = directory / f"wav/{u.key}{suffix}.wav"
            sf.write(path, x * gain, RATE, subtype="PCM_16")
            rows.append((table, str(path)))
        for start, end, kind in sorted(u.labels):
            rows.append(("labels.ctm", f"1 {start / RATE:.2f} {(end - start) / RATE:.2f} {kind}"))
        for table, value in rows:
            tables.setdefault(table, []).append(f"{u.key} {value}\n")
    tables["spk2utt"] = [f"{s} {' '.join(keys)}\n" for s, keys in speakers.items()]
    for name, lines in tables.items():
        (directory / name).write_text("".join(lines))
    for wavs, feats in (("wav.scp", "feats"), ("clean_wav.scp", "clean")):
        out = f"ark,scp:{directory / feats}.ark,{directory / feats}.scp"
        extractor = (
            ["compute-mfcc-feats", f"--config={HIRES}"] if hires else ["compute-fbank-feats"]
        )
        command = [*extractor, f"scp:{directory / wavs}", out]
        subprocess.run(command, check=True, capture_output=True)


def main(out: Path) -> None:
    rng = np.random.default_rng(0)
    train, test = an4("train"), an4("test")
    train_events = esc10("123", EVENTS) | {"beep": beeps(rng), "talker": talkers(0, 60)}
    test_events = esc10("4", EVENTS) | {"beep": beeps(rng), "talker": talkers(260, 280)}
    train_noise, test_noise = esc10("123", BACKGROUNDS), esc10("4", BACKGROUNDS)
    places = {p.stem: [sf.read(p)[0]] for p in sorted(CORPORA.glob("ambience/*.flac"))}
    places["babble"] = [babble(talkers(280, 300), rng)]
    sets = {
        "train_clean": train,
        "train_scenes": with_scenes(train, train_noise, train_events, takes=1, seed=1),
        "clean": test,
        "background": with_background(test, test_noise, seed=2),
        "ambience": with_background(test, places, seed=3),
        "scenes": with_scenes(test, test_noise, test_events, takes=3, seed=4),
        "reader_scenes": with_scenes(readers(), test_noise, test_events, takes=2, seed=5),
    }
    for name, utterances in sets.items():
        write_set(out / name, utterances)
        print(out / name)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
