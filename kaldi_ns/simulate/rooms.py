"""Room responses, and the shorter ones that a denoiser should aim for."""

import numpy as np
import scipy.fft

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.simulate.sounds import RATE, Random, log_uniform

_LONGEST = 1.2  # Seconds.
_EARLY = 0.02  # Seconds after the direct sound in which echoes count as the voice,
_WANTED_DECAY = 0.25  # and the reverberation time that is imposed on the rest.
_BANDS = np.array([0, 250, 500, 1000, 2000, 4000, 8000])


def simulated_room(rng: Random) -> Floats:
    """A response that starts with the direct sound: image sources, and then a diffuse tail."""
    import pyroomacoustics  # Slow to import, and only training needs it.

    length = log_uniform(rng, 2.5, 25)
    size = np.array([length, length * rng.uniform(0.5, 1), 2.3 + length * rng.uniform(0, 0.25)])
    seconds = min(log_uniform(rng, 0.15, 0.6) * (length / 4) ** 0.5, 1.6)
    area = 2 * np.sum(size * np.roll(size, 1))
    absorption = -np.expm1(-0.161 * size.prod() / (area * seconds))  # Eyring's formula.
    source = size * rng.uniform(0.1, 0.9, 3)
    towards = size * rng.uniform(0.05, 0.95, 3) - source
    distance = min(log_uniform(rng, 0.15, 6), float(np.linalg.norm(towards)))
    material = pyroomacoustics.Material(absorption)
    room = pyroomacoustics.ShoeBox(size, RATE, materials=material, max_order=4)
    room.add_source(source)
    room.add_microphone(source + towards * distance / np.linalg.norm(towards))
    room.compute_rir()
    early = from_direct_sound(room.rir[0][0])

    # A diffuse field has the direct sound's energy at the critical distance.
    critical = 0.057 * np.sqrt(size.prod() / seconds)
    tail = _diffuse_tail(rng, seconds) * np.linalg.norm(early[:40]) * distance / critical
    share = np.clip(np.arange(len(tail)) / RATE * 343 / (2 * length) - 0.1, 0, 1)
    response = tail * np.sqrt(share)
    response[: len(early)] += early[: len(tail)] * np.sqrt(1 - share[: len(early)])
    return float32(response / np.linalg.norm(response))


def from_direct_sound(response: Floats) -> Floats:
    """A response without the delay before its direct sound, so that it shifts nothing."""
    arrival = int(np.argmax(np.abs(response) > 0.5 * np.abs(response).max()))
    return float32(response[max(arrival - 8, 0) :][: int(_LONGEST * RATE)])


def shortened(response: Floats) -> Floats:
    """The response of the same room with little reverberation."""
    late = np.maximum(np.arange(len(response)) / RATE - _EARLY, 0)
    return float32(response * 10 ** (-3 * late / _WANTED_DECAY))[: int(_WANTED_DECAY * RATE)]


def _diffuse_tail(rng: Random, seconds: float) -> Floats:
    """Noise of unit energy that dies away, and sooner at high frequencies."""
    time = np.arange(int(min(seconds, _LONGEST) * RATE)) / RATE
    spectrum, hertz = scipy.fft.rfft(rng.standard_normal(len(time))), np.fft.rfftfreq(len(time))
    slope = rng.uniform(0, 0.8) * np.linspace(0.4, -1, len(_BANDS))
    tail = np.zeros(len(time))
    decays = seconds * np.exp(slope + rng.normal(0, 0.1, len(_BANDS)))
    for band, decay in zip(np.eye(len(_BANDS)), decays, strict=True):
        part = scipy.fft.irfft(spectrum * np.interp(hertz * RATE, _BANDS, band), len(time))
        tail += part * 10 ** (-3 * time / decay)
    return float32(tail / np.linalg.norm(tail))
