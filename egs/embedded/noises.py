"""A fresh set of varied noises. The recordings alone would soon be memorised."""

import numpy as np
import scipy.signal
from material import EVENTS, RATE

from kaldi_ns.labels.stretches import OTHER
from kaldi_ns.simulate import sounds
from kaldi_ns.simulate.mixing import Mixer, MixingOptions, any_of

_SAMPLES = 9 * RATE
# How many layers of each kind of recording a set has. Each is as likely to be drawn.
_RECORDED = {"esc": 30, "places": 26, "urban": 14, "things": 18, "nature": 12, "animals": 14}
_RECORDED |= {"rain": 7, "transport": 3}


class Noises:
    def __init__(self, material, voice, rng):
        """`voice(seconds)` gives some speech, for babble."""
        self._material, self._voice, self._rng = material, voice, rng
        self._mixer = Mixer(MixingOptions(), RATE, rng)
        self.steady = [sounds.wash(rng, _SAMPLES) for _ in range(16)]
        self.backgrounds = self._backgrounds()
        self.music = [self._recorded("music") for _ in range(24)]
        self.events = self._events()

    def _backgrounds(self):
        rng = self._rng
        layers = [self._recorded(kind) for kind, count in _RECORDED.items() for _ in range(count)]
        voices = [self._voice(3) for _ in range(60)]
        voices = [voice / self._mixer.level(voice) for voice in voices]
        layers += self.steady + [self._babble(voices) for _ in range(28)]
        details = [sounds.hum(rng, _SAMPLES) for _ in range(4)]
        details += [sounds.scattered(rng, sounds.chirp, _SAMPLES, 4) for _ in range(4)]
        details += [sounds.scattered(rng, sounds.bang, _SAMPLES, 3) for _ in range(4)]

        def blend(pool):
            under = self._cut(layers) * sounds.log_uniform(rng, 0.15, 3)
            return under + self._cut(pool)

        return layers + [blend(layers) for _ in range(70)] + [blend(details) for _ in range(30)]

    def _events(self):
        rng, recorded = self._rng, self._material.events
        events = {
            kind: [self._varied(any_of(recorded[kind], rng), 0.3, 5) for _ in range(16)]
            for kind in EVENTS
        }
        events["beep"] = [sounds.beep(rng) for _ in range(16)]
        others = [sounds.bang(rng) for _ in range(14)]
        others += [self._varied(any_of(recorded[OTHER], rng), 0.5, 5) for _ in range(14)]
        others += [sounds.scattered(rng, sounds.chirp, RATE, 6) for _ in range(3)]
        others += [sounds.howl(rng) for _ in range(8)]
        others += [self._recorded(kind, 3 * RATE) for kind in ("animals", "things", "esc") * 8]
        events[OTHER] = others
        for clips in events.values():
            for i in np.flatnonzero(rng.random(len(clips)) < 0.25):
                clips[i] = self._in_room(np.pad(clips[i], (0, RATE // 4)))
        return events

    def _recorded(self, kind, samples=_SAMPLES):
        rng, clips = self._rng, self._material.backgrounds[kind]
        shares = np.sqrt([len(clip) for clip in clips])
        cut = self._cut([clips[rng.choice(len(clips), p=shares / shares.sum())]], samples)
        cut = self._varied(cut[::-1] if rng.random() < 0.15 else cut, rng.uniform(0, 0.6), 7)
        return self._in_room(cut) if rng.random() < (0.5 if kind == "music" else 0.1) else cut

    def _babble(self, voices):
        """Many voices at once. If they are few, they are far away."""
        rng, count = self._rng, round(sounds.log_uniform(self._rng, 3.5, 16))
        tracks = (
            np.concatenate([any_of(voices, rng) for _ in range(10)]) * rng.lognormal(0, 0.2)
            for _ in range(count)
        )
        babble = sum(track.take(np.arange(_SAMPLES) + RATE, mode="wrap") for track in tracks)
        wet = count < 6 or rng.random() < 0.4
        return sounds.reverberant(rng, babble, rng.uniform(-12, 0)) if wet else babble

    def _cut(self, clips, samples=_SAMPLES):
        return self._mixer.background({"": clips}, samples)

    def _varied(self, clip, speed, spread_db):
        return sounds.varied(self._rng, np.float32(clip), speed, self._rng.uniform(0, spread_db))

    def _in_room(self, clip):
        response = any_of(self._material.rooms, self._rng)
        return scipy.signal.fftconvolve(np.float32(clip), response)[: len(clip)]
