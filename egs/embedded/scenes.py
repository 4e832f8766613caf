"""An endless supply of labelled scenes: voices in rooms and noise, through microphones."""

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.fft
import soxr
from material import EVENTS, RATE, Material
from noises import Noises

from kaldi_ns.features.extract import extract
from kaldi_ns.features.layout import layout_of
from kaldi_ns.labels.stretches import OTHER, SPEECH, Stretch
from kaldi_ns.simulate import channels, rooms, sounds
from kaldi_ns.simulate.mixing import TALKER, Mixer, MixingOptions, any_of

LABELS = (SPEECH, *sorted([TALKER, "beep", "music", OTHER, *EVENTS]))

_CORPORA = {"librispeech": 0.33, "common_voice": 0.38, "speechocean": 0.15}
_CORPORA |= {"commands": 0.1, "orders": 0.04}
_CODECS = {"gsm": 0.2, "mu-law": 0.3, "adpcm": 0.15, "mp3": 0.25, "opus": 0.1}
_MUSIC = 0.15  # Of backgrounds.
_CUTS = MixingOptions(min_event_length=0.25, max_event_length=2.0)
_LABELLED = replace(_CUTS, min_events=1, min_event_snr=-6, max_event_snr=13, max_talker_snr=19)


class Scene(NamedTuple):
    noisy: np.ndarray
    wanted: np.ndarray  # The voices alone, with little reverberation.
    labels: list[Stretch]


class Scenes:
    """Scenes that share one set of noises. A few hundred are enough for one set."""

    def __init__(self, material: Material, seed):
        self.material, self.rng = material, np.random.default_rng(seed)
        self._mixer = Mixer(_CUTS, RATE, self.rng)
        self._noises = Noises(material, self._voice, self.rng)

    def scene(self, seconds, event_share=0.4, talker_share=0.1, remove_talkers=False) -> Scene:
        """`talker_share` of scenes have brief, quiet voices, which may be wanted or not."""
        rng, samples = self.rng, int(seconds * RATE)
        voices, quietest, labels = self._voices(samples, 6 if remove_talkers else 28)
        noise = np.zeros(samples, np.float32)
        if rng.random() < talker_share:
            for _ in range(rng.integers(1, 4)):
                talker = self._mixer.event(self._voice(4))
                track = noise if remove_talkers else voices
                labels.append(self._add(track, talker, rng.uniform(7, 19), TALKER))
        heard, wanted = self._in_room(voices)
        if rng.random() < 0.055:
            heard[:] = wanted[:] = 0
            labels = [s for s in labels if remove_talkers and s.label != SPEECH]
        if busy := rng.random() < event_share:
            for _ in range(1 + rng.poisson(seconds / 2.2)):
                kind = OTHER if rng.random() < 0.2 else any_of(list(self._noises.events), rng)
                event = self._mixer.event(any_of(self._noises.events[kind], rng))
                snr = rng.uniform(-25, -5) if rng.random() < 0.08 else rng.uniform(-7, 15)
                labels.append(self._add(noise, event, snr, kind))
        background = self._background(samples, busy)
        if background.std() > 0.02 and rng.random() < _MUSIC:
            labels.append(self._drown_in_music(background))
        noise += background * (quietest if rng.random() < 0.8 else 1)
        return Scene(*self._recorded(heard + noise, wanted), sorted(labels))

    def for_labels(self) -> Scene:
        """One turn or two between pauses, mostly among sudden sounds; sometimes nobody speaks."""
        rng, parts, turns = self.rng, [], []
        for gain_db in rng.permutation([0, rng.uniform(-11, 0)]) if rng.random() < 0.12 else [0]:
            clip, at = self._voice(rng.uniform(1, 6)), sum(map(len, parts))
            parts.append(clip * (10 ** (gain_db / 20) / self._mixer.level(clip)))
            turns.append((at + np.array(self._mixer.extent(clip))) / RATE)
        speech = self._in_room(np.concatenate(parts), 0.2)[0] * sounds.log_uniform(rng, 200, 5000)
        padding = rng.choice([0, 0.3, 1.5, 3], p=[0.2, 0.1, 0.6, 0.1])
        most = int(2 + (len(speech) / RATE + padding) / 1.5)
        mixer = Mixer(replace(_LABELLED, max_events=most, max_padding=float(padding)), RATE, rng)
        events = self._noises.events | {TALKER: [self._voice(4)]}
        if rng.random() < 0.3:  # A talker is the hardest to tell from the main voice.
            events = {kind: events[kind] for kind in (TALKER, *rng.choice(list(events), 2))}
        busy = rng.random() < 0.75
        snr = rng.uniform(8, 36) if rng.random() < (0.75 if busy else 0.3) else rng.uniform(-3, 18)
        pool = self._noises.steady if rng.random() < 0.15 else self._noises.backgrounds
        scene = mixer.scene(speech, snr, {"": pool}, events if busy else {})
        labels = [stretch for stretch in scene.labels if stretch.label != SPEECH]
        if not busy and rng.random() < 1.5 * _MUSIC:
            labels.append(self._drown_in_music(scene.noise))
        if rng.random() < (0.08 if busy else 0.35):
            return Scene(scene.noise, 0 * scene.noise, labels)
        labels += [Stretch(*(turn + scene.padding), SPEECH) for turn in turns]
        return Scene(scene.speech + scene.noise, scene.speech, labels)

    def in_a_place(self, clip):
        """One whole clip as a recogniser is trained on it: at another speed, and in mild noise."""
        clip = soxr.resample(np.float32(clip), RATE * self.rng.uniform(0.88, 1.12), RATE, "MQ")
        heard = self._in_room(clip * (1000 / self._mixer.level(clip)))[0]
        noise = self._mixer.background({"": self._noises.backgrounds}, len(heard))
        return heard + noise * sounds.log_uniform(self.rng, 3, 200)

    def log_mel(self, samples, options):
        if options.rate != RATE:
            samples = soxr.resample(samples, RATE, options.rate)
        return layout_of(options).log_mel(extract(samples, options, self.rng))

    def _voices(self, samples, most_difference):
        """Turns of up to three voices, the loudest at a level of one, and the quietest's level."""
        rng, track, labels = self.rng, np.zeros(samples, np.float32), []
        count = rng.choice([1, 2, 3], p=[0.75, 0.2, 0.05])
        gains = rng.permutation(10 ** (-np.r_[0, rng.uniform(0, most_difference, count - 1)] / 20))
        speakers = [self._speaker() for _ in gains]
        pause, at = rng.choice([0.05, 0.4, 1.5], p=[0.45, 0.35, 0.2]), 0
        for turn in range(100):
            at += int(rng.exponential(pause) * RATE)
            if at > samples - RATE // 5:
                break
            clip = self._clip(speakers[turn % count], 8 if count == 1 else rng.uniform(0.5, 4))
            clip = clip[: samples - at]
            if (level := self._mixer.level(clip)) > 1000:  # Not just a pause.
                start, stop = self._mixer.extent(clip)
                track[at : at + len(clip)] = clip * (gains[turn % count] / level)
                track[at : at + len(clip)] *= rng.lognormal(0, 0.15)
                labels.append(Stretch((at + start) / RATE, (at + stop) / RATE, SPEECH))
            at += len(clip)
        return track, np.float32(gains.min()), labels

    def _voice(self, seconds):
        """Some speech of anyone's. A cut that falls in a silence will not do."""
        clips = (self._clip(self._speaker(), seconds) for _ in itertools.count())
        return next(clip for clip in clips if len(clip) > RATE // 2 and clip.std() > 100)

    def _speaker(self):
        """Yield a speaker's clips, with a speed. Another takes over when they run out."""
        rng = self.rng
        while True:
            corpus = self.material.speech[rng.choice(list(_CORPORA), p=list(_CORPORA.values()))]
            one, other = any_of(corpus, rng), any_of(corpus, rng)  # Favour those with more to say.
            clips = one if rng.random() * (len(one) + len(other)) < len(one) else other
            speed = np.exp(rng.uniform(-0.2, 0.15))
            yield from ((clips[i].samples, speed) for i in rng.permutation(len(clips)))

    def _clip(self, speaker, seconds):
        rng, (clip, speed) = self.rng, next(speaker)
        if rng.random() < 0.5 and len(clip) > RATE:
            clip = clip[RATE // 4 : -RATE // 4]  # Without its pauses.
        length = int((rng.uniform(0.1, 0.5) if rng.random() < 0.06 else seconds) * RATE)
        if len(clip) > length:
            clip = clip[rng.integers(len(clip) - length) :][:length]
        return soxr.resample(np.float32(clip), RATE * speed, RATE, "MQ")

    def _in_room(self, voices, share=0.45):
        """What a microphone hears of some voices, and what is wanted of that."""
        rng, gains = self.rng, channels.microphone(self.rng)
        response = any_of(self.material.rooms, rng) if rng.random() < share else np.ones(1, "f")
        size = scipy.fft.next_fast_len(len(voices) + len(response), real=True)
        spectrum = scipy.fft.rfft(voices, size)
        where = np.linspace(0, len(gains) - 1, len(spectrum))
        spectrum *= np.float32(np.interp(where, np.arange(len(gains)), gains))
        if len(response) == 1:
            heard = wanted = scipy.fft.irfft(spectrum, size)
        else:
            heard, wanted = (
                scipy.fft.irfft(spectrum * scipy.fft.rfft(r, size), size)
                for r in (response, rooms.shortened(response))
            )
        scale = np.float32(voices.std() / (heard[: len(voices)].std() + 1e-9))
        return heard[: len(voices)] * scale, wanted[: len(voices)] * scale

    def _background(self, samples, busy):
        rng, draw = self.rng, self.rng.random()
        if draw < 0.06:
            return np.zeros(samples, np.float32)
        if draw < 0.18:  # A quiet room.
            pool, snr = self._noises.steady, rng.uniform(28, 55)
        elif rng.random() < (0.65 if busy else 0.2):
            pool, snr = self._noises.backgrounds, rng.uniform(12, 35)
        else:
            pool, snr = self._noises.backgrounds, rng.uniform(-4, 17)
        noise = self._mixer.background({"": pool}, samples) * np.float32(10 ** (-snr / 20))
        return noise * channels.level_changes(rng, samples) if rng.random() < 0.1 else noise

    def _drown_in_music(self, background):
        """Put music in most of a background's place, throughout or for a good part of it."""
        rng, samples = self.rng, len(background)
        length = samples if rng.random() < 0.7 else int(samples * rng.uniform(0.4, 0.8))
        music = self._mixer.background({"": self._noises.music}, length) * background.std()
        background *= sounds.log_uniform(rng, 0.03, 0.8)
        return self._add(background, music, 0, "music")

    def _add(self, track, sound, below_db, label):
        sound = sound[: len(track)]
        at = self.rng.integers(len(track) - len(sound) + 1)
        track[at : at + len(sound)] += sound * 10 ** (-below_db / 20)
        return Stretch(at / RATE, (at + len(sound)) / RATE, label)

    def _recorded(self, noisy, wanted):
        """Both tracks after the same mishaps, which a denoiser must leave as they are."""
        rng = self.rng
        gain = min(sounds.log_uniform(rng, 100, 8000), 32000 / (np.abs(noisy).max() + 1e-9))
        pair = np.array([noisy, wanted]) * np.float32(gain)
        if rng.random() < 0.08:
            pair *= channels.level_changes(rng, len(noisy))
        if rng.random() < 0.05:
            pair *= channels.clipping(rng, pair[0])
        if rng.random() < 0.06:
            rate = rng.choice([8000, 8000, 11025, 12000])
            pair = np.array([channels.narrowed(track, rate) for track in pair])
        if rng.random() < 0.05:
            codec = rng.choice(list(_CODECS), p=list(_CODECS.values()))
            pair = np.array([channels.coded(track, codec) for track in pair])
        if rng.random() < 0.06:  # A dropout, or a noise gate.
            pair[:, rng.integers(len(noisy)) :][:, : int(sounds.log_uniform(rng, 300, RATE))] = 0
        return pair
