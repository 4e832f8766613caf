"""Variations on recordings, and synthetic sounds: a few hundred clips alone are soon memorised."""

from collections.abc import Callable

import numpy as np
import scipy.signal
import soxr

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.features.mel import mel
from kaldi_ns.simulate.mixing import coloured_noise, filtered

Random = np.random.Generator

RATE = 16000  # Synthetic sounds are made for this rate. At another they only change in pitch.
_MELS = mel(np.linspace(0, RATE / 2, 257)) / mel(RATE / 2)


def log_uniform(rng: Random, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def colour(rng: Random, spread_db: float, tilt_db: float = 0.0) -> Floats:
    """The gains of a random filter that is smooth on the Mel scale."""
    knots = rng.normal(0, spread_db, rng.integers(3, 12))
    curve = np.interp(_MELS, np.linspace(0, 1, len(knots)), knots)
    return float32(10 ** ((curve + tilt_db * (_MELS - 0.5)) / 20))


def drift(rng: Random, samples: int, hertz: float) -> Floats:
    """A curve of about unit spread that changes at this rate."""
    knots = rng.standard_normal(int(samples / RATE * hertz) + 2)
    return np.asarray(np.interp(np.arange(samples) * (hertz / RATE), np.arange(len(knots)), knots))


def reverberant(rng: Random, clip: Floats, direct_db: float) -> Floats:
    time = np.arange(int(log_uniform(rng, 0.1, 0.7) * RATE)) / RATE
    response = rng.standard_normal(len(time)) * 10 ** (-3 * time / time[-1])
    response *= 10 ** (-direct_db / 20) / np.linalg.norm(response)
    response[0] = 1
    return float32(scipy.signal.fftconvolve(clip, float32(response))[: len(clip)])


def varied(rng: Random, clip: Floats, speed: float, spread_db: float) -> Floats:
    """The clip at another speed and pitch, through another microphone."""
    clip = soxr.resample(clip, RATE * np.exp(rng.uniform(-speed, speed)), RATE, "LQ")
    return filtered(clip, colour(rng, spread_db, rng.normal(0, 1.5 * spread_db)))


def tone(rng: Random, hertz: Floats, harmonics: int) -> Floats:
    """A sound whose pitch follows `hertz`, with random overtones."""
    phase, roll_off = np.cumsum(hertz) * (2 * np.pi / RATE), rng.uniform(0.3, 3)
    count = max(1, min(harmonics, int(RATE / 2 / hertz.max())))
    gains = np.r_[1, rng.random(count - 1)] / np.arange(1, count + 1) ** roll_off
    return float32(sum(gain * np.sin(float32(k * phase)) for k, gain in enumerate(gains, 1)))


def beep(rng: Random) -> Floats:
    hertz = np.full(int(rng.uniform(0.1, 0.7) * RATE), log_uniform(rng, 450, 4000))
    return tone(rng, hertz, int(rng.integers(1, 5)))


def chirp(rng: Random) -> Floats:
    samples = int(log_uniform(rng, 0.04, 0.4) * RATE)
    bend = rng.uniform(0.05, 0.3) * drift(rng, samples, log_uniform(rng, 5, 60))
    hertz = np.minimum(log_uniform(rng, 1200, 6000) * np.exp(bend), 7800)
    return tone(rng, hertz, 2) * np.hanning(samples)


def howl(rng: Random) -> Floats:
    """An animal's call or a siren: overtones above the pitch of speech, through resonances."""
    samples = int(log_uniform(rng, 0.25, 1.6) * RATE)
    bend = rng.uniform(0.02, 0.15) * drift(rng, samples, log_uniform(rng, 1, 12))
    sound = tone(rng, log_uniform(rng, 520, 1300) * np.exp(bend), 12)
    sound += log_uniform(rng, 0.01, 0.4) * rng.standard_normal(samples)
    return filtered(sound * np.hanning(samples) ** rng.uniform(0.1, 0.6), colour(rng, 9))


def bang(rng: Random) -> Floats:
    """A knock, crash or clink: noise or a few resonances, dying away."""
    samples = int(log_uniform(rng, 0.06, 1.2) * RATE)
    time = np.arange(samples, dtype=np.float32) / RATE
    sound = coloured_noise(colour(rng, 8, rng.uniform(-45, 10)), samples, rng)
    if rng.random() < 0.4:
        modes = [log_uniform(rng, 150, 7000) for _ in range(rng.integers(3, 9))]
        ring = sum(rng.random() * np.sin(2 * np.pi * hertz * time) for hertz in modes)
        sound = ring + sound / sound.std() * np.exp(-60 * time)
    return float32(sound * np.exp(-rng.uniform(3, 6) * time / time[-1]))


def scattered(
    rng: Random, make: Callable[[Random], Floats], samples: int, per_second: float
) -> Floats:
    """Sounds at random times and levels."""
    palette, track = [make(rng) for _ in range(4)], np.zeros(samples)
    for _ in range(1 + rng.poisson(per_second * samples / RATE)):
        at, sound = rng.integers(samples - 100), palette[rng.integers(len(palette))]
        track[at : at + len(sound)] += (sound / sound.std() * rng.lognormal(0, 0.6))[: samples - at]
    return track


def wash(rng: Random, samples: int) -> Floats:
    """Wind, traffic or a fan: coloured noises that swell apart from each other."""
    layers = (
        coloured_noise(colour(rng, 6, rng.uniform(-50, 5)), samples, rng)
        * np.exp(rng.uniform(0, 0.6) ** 1.5 * drift(rng, samples, log_uniform(rng, 0.3, 10)))
        for _ in range(rng.integers(1, 4))
    )
    return float32(sum(layers))


def hum(rng: Random, samples: int) -> Floats:
    """A motor."""
    bend = log_uniform(rng, 0.001, 0.1) * drift(rng, samples, log_uniform(rng, 0.3, 5))
    return tone(rng, log_uniform(rng, 40, 500) * np.exp(bend), 16)


def decoy(rng: Random) -> Floats:
    """A short sound of any of these kinds."""
    kinds = (bang, beep, howl, lambda r: scattered(r, chirp, RATE, 6), lambda r: hum(r, RATE))
    return kinds[rng.integers(len(kinds))](rng)
