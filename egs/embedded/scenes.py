"""An endless supply of varied, labelled noisy speech, in many feature settings."""

import dataclasses

import numpy as np
import soxr
from material import RATE, Material

from kaldi_ns.features.extract import extract
from kaldi_ns.features.layout import layout_of
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.labels.stretches import OTHER, SPEECH, Stretch
from kaldi_ns.simulate import sounds
from kaldi_ns.simulate.mixing import Mixer, MixingOptions, Scene

SETTINGS = {
    FeatureOptions(): 0.64,
    FeatureOptions(num_mel_bins=40, low_freq=40, high_freq=-400): 0.06,
    FeatureOptions(num_mel_bins=80): 0.04,
    FeatureOptions(num_mel_bins=15, window_type="hamming"): 0.02,
    FeatureOptions(sample_frequency=8000): 0.09,
    FeatureOptions(feature_type="mfcc"): 0.04,
    FeatureOptions(feature_type="mfcc", use_energy=False): 0.03,
    FeatureOptions(feature_type="mfcc", num_mel_bins=30, num_ceps=30, high_freq=7600): 0.03,
    FeatureOptions(feature_type="mfcc", sample_frequency=8000, use_energy=False): 0.02,
    FeatureOptions(feature_type="mfcc", sample_frequency=8000, num_ceps=23, high_freq=3700): 0.03,
}
# Nothing tells 8 kHz features from others reliably, so the networks also meet some unannounced.
_UNANNOUNCED = 0.5
_RENEWAL = 400  # Scenes that share one set of varied noises.


class Scenes:
    def __init__(self, material: Material, seed: int):
        self.material, self.rng = material, np.random.default_rng(seed)
        self.labels = [SPEECH, "talker", "beep", OTHER, *material.events]
        self._plain = Mixer(MixingOptions(), RATE, self.rng)

    def take(self, count, event_share, speechless_share, with_clean):
        """Yield feature options, noisy and clean log-Mel frames, and labels."""
        rng = self.rng
        for index in range(count):
            if index % _RENEWAL == 0:
                backgrounds, events = self._backgrounds(), self._events()
            # A talker is the hardest event to tell from the target, so it comes more often.
            chosen = events
            if rng.random() < 0.35:
                chosen = {
                    kind: events[kind] for kind in ("talker", *rng.choice(list(events), 2).tolist())
                }
            scene = self._scene(backgrounds, chosen if rng.random() < event_share else {})
            if rng.random() < speechless_share:
                labels = [s for s in scene.labels if s.label != SPEECH]
                scene = Scene(np.zeros_like(scene.speech), scene.noise, labels)
            options = list(SETTINGS)[rng.choice(len(SETTINGS), p=list(SETTINGS.values()))]
            noisy = self.log_mel(scene.speech + scene.noise, options)
            clean = self.log_mel(scene.speech, options) if with_clean else None
            if options.high_freq == 0 and rng.random() < _UNANNOUNCED:
                options = dataclasses.replace(options, sample_frequency=RATE)
            yield options, noisy, clean, scene.labels

    def log_mel(self, samples, options):
        if options.rate != RATE:
            samples = soxr.resample(samples, RATE, options.rate)
        return layout_of(options).log_mel(extract(samples, options, self.rng))

    def _scene(self, backgrounds, events):
        rng = self.rng
        speech, turns = self._speech()
        padding = rng.choice(
            [0, 0.3, 1.5, 3], p=[0.2, 0.1, 0.6, 0.1] if events else [0.7, 0.2, 0.07, 0.03]
        )
        options = MixingOptions(
            min_events=1,
            max_events=int(2 + (len(speech) / RATE + padding) / 1.5),
            min_event_snr=-6,
            max_event_snr=13,
            min_talker_snr=7,
            max_talker_snr=19,
            min_event_length=0.3,
            max_event_length=2.0,
            max_padding=float(padding),
        )
        mixer = Mixer(options, RATE, rng)
        snr = rng.uniform(8, 36) if rng.random() < (0.7 if events else 0.2) else rng.uniform(-5, 18)
        quiet = {} if rng.random() < 0.1 else backgrounds
        scene = mixer.scene(speech, snr, quiet, events)
        labels = [s for s in scene.labels if s.label != SPEECH]
        labels += [Stretch(s.start + scene.padding, s.end + scene.padding, SPEECH) for s in turns]
        return Scene(scene.speech, scene.noise, labels)

    def _speech(self):
        """One voice, or two in conversation; sometimes from the first frame to the last."""
        rng, parts, turns, at = self.rng, [], [], 0
        for gain_db in rng.permutation([0, rng.uniform(-11, 0)]) if rng.random() < 0.12 else [0]:
            clip = self._voice(6.0)
            start, stop = self._plain.extent(clip)
            if rng.random() < 0.15 and stop - start > RATE // 3:
                clip, start, stop = clip[start:stop], 0, stop - start
            parts.append(clip * (10 ** (gain_db / 20) / self._plain.level(clip)))
            turns.append(Stretch((at + start) / RATE, (at + stop) / RATE, SPEECH))
            at += len(clip)
        speech = np.concatenate(parts) * sounds.log_uniform(rng, 200, 5000)
        return speech, turns

    def _voice(self, longest):
        rng, corpora = self.rng, list(self.material.speech.values())
        shares = np.sqrt([len(corpus) for corpus in corpora])
        corpus = corpora[rng.choice(len(corpora), p=shares / shares.sum())]
        clip = corpus[rng.integers(len(corpus))]
        if len(clip) > longest * RATE:
            length = int(rng.uniform(0.3, 1) * longest * RATE)
            clip = clip[rng.integers(len(clip) - length) :][:length]
        clip = sounds.varied(rng, clip - clip.mean(), 0.15, rng.uniform(0, 4))
        return sounds.reverberant(rng, clip, rng.uniform(5, 20)) if rng.random() < 0.1 else clip

    def _recording(self, pool, kind, speed, spread_db):
        clip = pool[kind][self.rng.integers(len(pool[kind]))]
        return sounds.varied(self.rng, clip, speed, self.rng.uniform(0, spread_db))

    def _babble(self, samples):
        voices = [self._voice(4.0) for _ in range(12)]
        stream = {"": [np.concatenate([v / self._plain.level(v) for v in voices])]}
        count = self.rng.integers(4, 14)
        babble = sum(self._plain.background(stream, samples) for _ in range(count))
        wet = self.rng.random() < 0.5
        return sounds.reverberant(self.rng, babble, self.rng.uniform(-10, 5)) if wet else babble

    def _backgrounds(self):
        rng, samples, recorded = self.rng, 8 * RATE, self.material.backgrounds
        layers = {
            kind: [self._recording(recorded, kind, 0.4, 6) for _ in range(14)] for kind in recorded
        }
        layers["wash"] = [sounds.wash(rng, samples) for _ in range(24)]
        layers["babble"] = [self._babble(samples) for _ in range(8)]
        details = {
            "hum": [sounds.hum(rng, samples) for _ in range(4)],
            "tune": [sounds.tune(rng, samples) for _ in range(4)],
            "birds": [sounds.scattered(rng, sounds.chirp, samples, 4) for _ in range(4)],
            "clatter": [sounds.scattered(rng, sounds.bang, samples, 2) for _ in range(4)],
        }

        def blend(pool):
            under = self._plain.background(layers, samples) * sounds.log_uniform(rng, 0.15, 3)
            return under + self._plain.background(pool, samples)

        return layers | {
            "more babble": layers["babble"],
            "blend": [blend(layers) for _ in range(24)],
            "detail": [blend(details) for _ in range(24)],
            "more detail": [blend(details) for _ in range(24)],
        }

    def _events(self):
        rng, recorded = self.rng, self.material.events
        events = {
            kind: [self._recording(recorded, kind, 0.25, 5) for _ in range(30)] for kind in recorded
        }
        events["beep"] = [sounds.beep(rng) for _ in range(40)]
        events[OTHER] = [sounds.bang(rng) for _ in range(30)]
        events[OTHER] += [sounds.scattered(rng, sounds.chirp, RATE, 6) for _ in range(5)]
        events[OTHER] += [sounds.hum(rng, RATE) for _ in range(3)]
        kinds = rng.choice(list(self.material.backgrounds), 8)
        events[OTHER] += [self._recording(self.material.backgrounds, k, 0.4, 6) for k in kinds]
        events["talker"] = [self._voice(6.0) for _ in range(60)]
        for clips in events.values():
            for i in np.flatnonzero(rng.random(len(clips)) < 0.2):
                clips[i] = sounds.reverberant(rng, clips[i], rng.uniform(-3, 12))
        return events
