"""Test signals, and ways to reach the programs that we compare with."""

import functools
import os
import shlex
import subprocess
import sys
from pathlib import Path

import kaldi_native_io
import numpy as np
import pytest
import scipy.signal
import soundfile

from kaldi_ns.features.extract import extract
from kaldi_ns.features.layout import layout_of
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.clips import read_sample
from kaldi_ns.simulate.mixing import coloured_noise

ROOT = Path(__file__).resolve().parent.parent
CORPORA = Path(os.environ.get("KALDI_NS_CORPORA", ROOT.parent / "shared/corpora"))
KALDI_NS = f"{shlex.quote(sys.executable)} -m kaldi_ns"
DEFAULT = FeatureOptions()
PADDING = 0.6
# Ways in which people save a text file.
SAVINGS = [
    lambda data: data,
    lambda data: data.replace(b"\n", b"\r\n"),
    lambda data: data.replace(b"\n", b"\r"),
    lambda data: b"\xef\xbb\xbf" + data,
    lambda data: b"\n" + data.replace(b"\n", b"  \n\n"),
    lambda data: data.replace(b" ", b"\t"),
    lambda data: data.rstrip(),
]


def require(condition, reason):
    """Skip for want of something, except in CI, where a skip would hide a gap."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shell(command):
    done = subprocess.run(["bash", "-o", "pipefail", "-c", command], capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout.decode()


@functools.cache
def voice(rate=16000):
    """The sample voice between two pauses, in a quiet room."""
    speech = np.pad(read_sample(rate), int(PADDING * rate))
    room = coloured_noise(1 / np.sqrt(np.arange(2, 60)), len(speech), np.random.default_rng(1))
    samples = speech + room * (0.01 * speech.std() / room.std())
    samples.flags.writeable = False  # Every test shares them.
    return samples


def noisy_audio(seed=0, snr=5, rate=16000, beep=None):
    """The voice with noise, and without. `beep` is the start of a half-second tone."""
    clean, rng = voice(rate), np.random.default_rng(seed)
    gains = np.exp(rng.normal(0, 0.3, 30)) / np.sqrt(np.arange(1, 31))
    noise = coloured_noise(gains, len(clean), rng)
    noise *= clean.std() / noise.std() * 10 ** (-snr / 20)
    if beep is not None:
        time = np.arange(len(clean)) / rate - beep
        noise += 2 * clean.std() * np.sin(2 * np.pi * 1500 * time) * ((time > 0) & (time < 0.5))
    return clean + noise, clean.copy()


def features_of(samples, options=DEFAULT):
    return extract(samples, options, np.random.default_rng(0))


def noisy_features(options=DEFAULT, **conditions):
    return [features_of(x, options) for x in noisy_audio(rate=int(options.rate), **conditions)]


def heard_from(distant, bins):
    """Features of the voice in mild noise, either near or with the echo of a room."""
    noisy, clean = noisy_audio(snr=25)
    response = np.random.default_rng(0).normal(size=9000) * np.exp(-np.arange(9000) / 1600)
    echo = scipy.signal.fftconvolve(clean, response / np.linalg.norm(response))[: len(clean)]
    return features_of(noisy + distant * (echo - clean), FeatureOptions(num_mel_bins=bins))


def error_removed(denoised, noisy, clean, options=None):
    """The share of the mean-normalised squared error that is gone."""
    to_log_mel = layout_of(options).log_mel if options else np.asarray
    after, before = ((to_log_mel(x) - to_log_mel(clean)).var(0).mean() for x in (denoised, noisy))
    return 1 - after / before


def write_table(wspecifier, matrices):
    with kaldi_native_io.FloatMatrixWriter(wspecifier) as writer:
        for key, matrix in matrices.items():
            writer.write(key, np.ascontiguousarray(matrix, np.float32))


def read_table(rspecifier):
    with kaldi_native_io.SequentialFloatMatrixReader(rspecifier) as reader:
        return {key: matrix.copy() for key, matrix in reader}


def write_wav(path, samples, rate=16000):
    soundfile.write(path, np.rint(samples).astype(np.int16).T, rate)


def make_data_dir(name, count=4, snr=5):
    """A data directory of two speakers, with audio and no features."""
    path = Path(name).absolute()
    path.mkdir(parents=True)
    keys = sorted(f"s{i % 2}-u{i:02}" for i in range(count))
    for seed, key in enumerate(keys):
        write_wav(Path(f"{key}.wav"), noisy_audio(seed, snr)[0][: 32000 + 1600 * (seed % 4)])
    speakers = {s: " ".join(key for key in keys if key.startswith(s)) for s in ("s0", "s1")}
    for table, rows in {
        "wav.scp": {key: Path(f"{key}.wav").absolute() for key in keys},
        "utt2spk": {key: key[:2] for key in keys},
        "text": dict.fromkeys(keys, "PLEASE READ"),
        "spk2utt": speakers,
    }.items():
        (path / table).write_text("".join(f"{key} {value}\n" for key, value in rows.items()))
    return path


def mutations(data, rng, count=300):
    """Damaged copies of a file's bytes."""
    words = [
        b"nan",
        b"-1",
        b"1e999",
        b"\n",
        b" ",
        b"\0",
        b"\xff",
        b"[",
        b"]",
        b"=",
        b"\\",
        b"9" * 30,
    ]
    for _ in range(count):
        damaged = bytearray(data)
        for _ in range(rng.integers(1, 4)):
            at = rng.integers(len(damaged) + 1)
            patch = (b"", words[rng.integers(len(words))], rng.bytes(2))[rng.integers(3)]
            damaged[at : at + rng.choice([0, 1, 4, 30])] = patch
        yield bytes(damaged)
