"""Mixing clean speech with backgrounds and overlapping events, and saying what went where."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.fft

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.config.options import Options, option
from kaldi_ns.errors import InputError
from kaldi_ns.labels.stretches import SPEECH, TALKER, Stretch

Clips = Mapping[str, Sequence[Floats]]  # Recordings of each kind of sound.

_ACTIVE_DB = 25  # A sound's level and extent come from the 10 ms frames this near its peak.


@dataclass(frozen=True)
class MixingOptions(Options):
    min_events: int = option(2, "Fewest events in an utterance", within=(0, 1000))
    max_events: int = option(4, "Most events in an utterance", within=(0, 1000))
    min_event_snr: float = option(-3.0, "Speech over the loudest event, dB", within=(-60, 100))
    max_event_snr: float = option(10.0, "Speech over the quietest event, dB", within=(-60, 100))
    min_talker_snr: float = option(8.0, "The same for events named 'talker'", within=(-60, 100))
    max_talker_snr: float = option(16.0, "The same for events named 'talker'", within=(-60, 100))
    min_event_length: float = option(0.4, "Shortest cut from a clip, s", within=(0.05, 600))
    max_event_length: float = option(1.5, "Longest cut from a clip, s", within=(0.05, 600))
    min_padding: float = option(0.0, "Least room tone added at each end, s", within=(0, 600))
    max_padding: float = option(0.0, "Most room tone added at each end, s", within=(0, 600))

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("events", "event_snr", "talker_snr", "event_length", "padding"):
            if getattr(self, f"min_{name}") > getattr(self, f"max_{name}"):
                name = name.replace("_", "-")
                raise InputError(f"--min-{name} is above --max-{name}")


@dataclass(frozen=True)
class Scene:
    """Speech and noise of one length, apart, and where each labelled sound is."""

    speech: Floats
    noise: Floats
    labels: list[Stretch]
    padding: float = 0.0  # Seconds added before the speech.


class Mixer:
    """Makes scenes at one sample rate."""

    def __init__(self, options: MixingOptions, rate: int, rng: np.random.Generator) -> None:
        self.options, self.rate, self.rng = options, rate, rng

    def scene(self, speech: Floats, snr: float, backgrounds: Clips, events: Clips) -> Scene:
        """Pad the speech, then add one background at `snr` dB and some events."""
        options, rng = self.options, self.rng
        level = self.level(speech)
        padding = rng.uniform(options.min_padding, options.max_padding, 2) * self.rate
        before, after = padding.astype(int)
        start, stop = self.extent(speech)
        labels = [self._stretch(before + start, before + stop, SPEECH)]
        if before + after:
            tone = self._room_tone(speech, before + after)
            speech = np.concatenate([tone[:before], speech, tone[before:]])

        noise = np.zeros(len(speech), np.float32)
        if backgrounds:
            noise += self.background(backgrounds, len(noise)) * (level * 10 ** (-snr / 20))
        for _ in range(rng.integers(options.min_events, options.max_events + 1) if events else 0):
            name, clip = self._pick(events)
            event = self.event(clip)[: len(noise)]
            below = rng.uniform(options.min_event_snr, options.max_event_snr)
            if name == TALKER:  # A voice as loud as the target's would be another target.
                below = rng.uniform(options.min_talker_snr, options.max_talker_snr)
            at = int(rng.integers(len(noise) - len(event) + 1))
            noise[at : at + len(event)] += event * (level * 10 ** (-below / 20))
            labels.append(self._stretch(at, at + len(event), name))
        return Scene(speech, noise, sorted(labels), before / self.rate)

    def background(self, clips: Clips, samples: int) -> Floats:
        """A random stretch of a random clip, looped if need be, with unit power."""
        for _ in range(100):  # A clip may have stretches of digital silence.
            clip = self._pick(clips)[1]
            start = self.rng.integers(len(clip))
            cut = clip.take(np.arange(start, start + samples), mode="wrap")
            if spread := cut.std():
                return float32((cut - cut.mean()) / spread)
        raise InputError("The backgrounds are silent nearly throughout")

    def event(self, clip: Floats) -> Floats:
        """A cut around one of a clip's loud moments: trimmed, faded, and of unit level."""
        lengths = self.options.min_event_length, self.options.max_event_length
        samples = int(self.rng.uniform(*lengths) * self.rate)
        power = self._powers(clip).astype(np.float64) ** 2
        start = max(
            0, self.rng.choice(len(power), p=power / power.sum()) * self._hop - samples // 3
        )
        cut = clip[start : start + samples]
        cut = cut[slice(*self.extent(cut, 30))]
        ramp = np.arange(1, len(cut) + 1) / (self._hop / 2)
        return float32(cut * np.minimum(np.minimum(ramp, ramp[::-1]), 1) / self.level(cut))

    def level(self, samples: Floats) -> float:
        """The root mean square of a sound while it is active."""
        power = self._powers(samples)
        return float(np.sqrt(power[power >= power.max() * 10 ** (-_ACTIVE_DB / 10)].mean()))

    def extent(self, samples: Floats, below_peak_db: float = _ACTIVE_DB) -> tuple[int, int]:
        """The samples from a sound's first active frame to its last."""
        power = self._powers(samples)
        active = np.flatnonzero(power >= power.max() * 10 ** (-below_peak_db / 10))
        return int(active[0]) * self._hop, min(int(active[-1] + 1) * self._hop, len(samples))

    @property
    def _hop(self) -> int:
        return self.rate // 100

    def _powers(self, samples: Floats) -> Floats:
        frames = _frames(samples - samples.mean(), self._hop)
        return float32(np.einsum("ij,ij->i", frames, frames) / frames.shape[1])

    def _pick(self, clips: Clips) -> tuple[str, Floats]:
        name = any_of(sorted(clips), self.rng)
        return name, any_of(clips[name], self.rng)

    def _stretch(self, start: int, stop: int, label: str) -> Stretch:
        return Stretch(float(start / self.rate), float(stop / self.rate), label)

    def _room_tone(self, speech: Floats, samples: int) -> Floats:
        """Steady noise with the spectrum of the quietest tenth of a recording."""
        frames = _frames(speech - speech.mean(), 4 * self._hop)
        quiet = frames[np.argsort(frames.var(1))[: max(1, len(frames) // 10)]]
        window = np.hanning(frames.shape[1] + 2)[1:-1]
        power = np.mean(np.abs(scipy.fft.rfft(quiet * window)) ** 2, 0) / np.sum(window**2)
        return float32(coloured_noise(np.sqrt(power), samples, self.rng) + speech.mean())


def any_of[Item](items: Sequence[Item], rng: np.random.Generator) -> Item:
    return items[int(rng.integers(len(items)))]


def _frames(samples: Floats, size: int) -> Floats:
    size = min(size, len(samples))
    return samples[: len(samples) // size * size].reshape(-1, size)


def filtered(samples: Floats, gains: Floats) -> Floats:
    """Apply a zero-phase filter whose gains are evenly spaced from 0 Hz to Nyquist."""
    size = scipy.fft.next_fast_len(len(samples), real=True)
    spectrum = scipy.fft.rfft(float32(samples), size)
    where = np.linspace(0, len(gains) - 1, len(spectrum))
    spectrum *= float32(np.interp(where, np.arange(len(gains)), gains))
    return float32(scipy.fft.irfft(spectrum, size)[: len(samples)])


def coloured_noise(gains: Floats, samples: int, rng: np.random.Generator) -> Floats:
    return filtered(rng.standard_normal(samples, np.float32), gains)
