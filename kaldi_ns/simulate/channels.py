"""What microphones, gain controls and codecs do to a recording."""

import io

import numpy as np
import soundfile
import soxr

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.features.mel import mel
from kaldi_ns.simulate.sounds import RATE, Random, colour, drift, log_uniform

# Each has a container, a subtype and a rate, as libsndfile names them.
CODECS = {
    "gsm": ("WAV", "GSM610", 8000),
    "mu-law": ("WAV", "ULAW", 8000),
    "adpcm": ("WAV", "IMA_ADPCM", RATE),
    "mp3": ("MP3", "MPEG_LAYER_III", RATE),
    "opus": ("OGG", "OPUS", RATE),
}


def microphone(rng: Random) -> Floats:
    """Gains from 0 Hz to Nyquist: a colouring, maybe resonances, and maybe a band's edges."""
    gains = colour(rng, rng.uniform(0, 4), rng.normal(0, 6))
    hertz = np.linspace(1, RATE / 2, len(gains))
    for _ in range(rng.poisson(0.7)):
        distance = (mel(hertz) - rng.uniform(100, 2800)) / log_uniform(rng, 40, 300)
        gains = gains * 10 ** (rng.normal(0, 6) * np.exp(-(distance**2)) / 20)
    if rng.random() < 0.3:
        gains = gains / np.sqrt(1 + (log_uniform(rng, 60, 400) / hertz) ** (2 * rng.integers(1, 5)))
    if rng.random() < 0.12:
        gains = gains / np.sqrt(1 + (hertz / rng.uniform(3000, 7500)) ** (2 * rng.integers(1, 16)))
    return float32(gains)


def level_changes(rng: Random, samples: int) -> Floats:
    """A gain for each sample: a jump of up to 30 dB, or the wandering of a gain control."""
    if rng.random() < 0.3:
        return float32(np.exp(0.5 * drift(rng, samples, log_uniform(rng, 0.3, 2))))
    at, ramp = rng.integers(samples), log_uniform(rng, 1, 4000)
    step = np.clip((np.arange(samples, dtype=np.float32) - at) / ramp, 0, 1)
    return float32(10 ** (-rng.uniform(6, 30) / 20 * (step if rng.random() < 0.6 else 1 - step)))


def clipping(rng: Random, samples: Floats) -> Floats:
    """The gain for each sample that clips a recording 3 to 26 dB under its peak."""
    size = np.abs(samples) + 1e-9
    return float32(np.minimum(size.max() * log_uniform(rng, 0.05, 0.7) / size, 1))


def narrowed(samples: Floats, rate: int) -> Floats:
    """The recording after a round trip through a lower sample rate."""
    return _fitted(soxr.resample(soxr.resample(samples, RATE, rate), rate, RATE), len(samples))


def coded(samples: Floats, codec: str) -> Floats:
    """A recording on the 16-bit scale, after a round trip through one of `CODECS`."""
    container, subtype, rate = CODECS[codec]
    file, quality = io.BytesIO(), 0.9 if container != "WAV" else None
    audio = np.clip(soxr.resample(samples, RATE, rate) / 32768, -1, 1)
    soundfile.write(file, audio, rate, subtype, format=container, compression_level=quality)
    file.seek(0)
    decoded = soundfile.read(file, len(audio), dtype="float32")[0]
    return _fitted(soxr.resample(decoded * 32768, rate, RATE), len(samples))


def _fitted(samples: Floats, length: int) -> Floats:
    return float32(np.pad(samples[:length], (0, max(length - len(samples), 0))))
