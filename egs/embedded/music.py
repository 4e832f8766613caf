"""Music to train on: random tunes, played by FluidSynth on the FluidR3 sound font."""

import subprocess
import tempfile
from pathlib import Path

import mido
import numpy as np
from sources import RATE, read

SOUND_FONT = "/usr/share/sounds/sf2/FluidR3_GM.sf2"  # From Debian's fluid-soundfont-gm.
SECONDS = 10
_VOICES = (52, 53, 54, 85, 91)  # General MIDI's choirs: a voice is never noise.
_PROGRAMS = [program for program in range(128) if program not in _VOICES]
_SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 3, 5, 7, 10))
_DRUMS = 9  # The channel.
_TICKS = 960  # In a second, at MIDI's default tempo.


def tunes(count: int, rng: np.random.Generator) -> list[np.ndarray]:
    events = [(i * SECONDS + time, message) for i in range(count) for time, message in _tune(rng)]
    track, last = mido.MidiTrack(), 0
    for time, message in sorted(events, key=lambda event: event[0]):
        track.append(message.copy(time=round(time * _TICKS) - last))
        last = round(time * _TICKS)
    with tempfile.TemporaryDirectory() as directory:
        score, audio = Path(directory, "tunes.mid"), Path(directory, "tunes.wav")
        mido.MidiFile(tracks=[track]).save(score)
        command = ["fluidsynth", "-niq", "-r", str(RATE), "-F", audio, SOUND_FONT, score]
        subprocess.run(command, check=True)
        samples = read(audio)
    return [samples[i * SECONDS * RATE :][: SECONDS * RATE] for i in range(count)]


def _tune(rng):
    """Times and messages of one to four instruments that follow some chords, and maybe drums."""
    beat, key = 30 / rng.uniform(60, 170), rng.integers(12)
    scale, chords = _SCALES[rng.integers(len(_SCALES))], rng.integers(7, size=8)
    beats = int(SECONDS / beat)
    for channel in range(rng.integers(1, 5)):
        yield 0, mido.Message("program_change", channel=channel, program=rng.choice(_PROGRAMS))
        octave, length = rng.integers(3, 7), rng.choice([1, 1, 2, 2, 4, 8])
        voices, step, loudness = rng.choice([1, 1, 2, 3]), 0, rng.integers(60, 110)
        for start in range(0, beats - length + 1, length):
            step = np.clip(step + rng.integers(-2, 3), -4, 6) if voices == 1 else 0
            for degree in chords[start // 8 % 8] + step + 2 * np.arange(voices):
                pitch = key + 12 * (octave + degree // len(scale)) + scale[degree % len(scale)]
                if rng.random() < 0.9:
                    held = beat * length * rng.uniform(0.5, 0.99)
                    yield from _note(channel, min(pitch, 110), start * beat, held, loudness, rng)
    for drum in rng.integers(35, 82, rng.choice([0, 3, 5])):
        pattern = rng.random(8) < rng.uniform(0.15, 0.8)
        for start in np.flatnonzero(np.resize(pattern, beats)):
            yield from _note(_DRUMS, drum, start * beat, beat / 2, 90, rng)


def _note(channel, pitch, start, length, loudness, rng):
    velocity = loudness + rng.integers(-15, 15)
    yield start, mido.Message("note_on", channel=channel, note=pitch, velocity=velocity)
    yield start + length, mido.Message("note_off", channel=channel, note=pitch)
