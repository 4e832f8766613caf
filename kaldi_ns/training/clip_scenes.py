"""Labelled recordings, mixed from clips of each sound."""

from collections.abc import Iterator, Sequence

import numpy as np

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.features.extract import extract
from kaldi_ns.features.layout import layout_of
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.simulate.mixing import Clips, Mixer, MixingOptions, any_of, coloured_noise
from kaldi_ns.simulate.sounds import decoy, varied
from kaldi_ns.training.labels import Recording

_LONGEST_SPEECH = 6  # Seconds.
_DECOY = "<decoy>"


def recordings_from_clips(
    speech: Sequence[Floats],
    backgrounds: Sequence[Floats],
    events: Clips,
    features: FeatureOptions,
    count: int,
    rng: np.random.Generator,
) -> Iterator[Recording]:
    """Scenes with varied padding, pitch and colour, since a few clips are soon memorised."""
    rate = int(features.rate)
    mixer = Mixer(MixingOptions(min_events=1, max_padding=2.0), rate, rng)
    for _ in range(count):
        voice = any_of(speech, rng)
        start = mixer.extent(voice)[0]
        voice = voice[max(0, start - rate // 4) : start + _LONGEST_SPEECH * rate]
        steady = coloured_noise(
            np.exp(rng.normal(0, 0.5, 12) - np.linspace(0, 3, 12)), 4 * rate, rng
        )
        beds = {"synthetic": [steady]} | ({"given": backgrounds} if backgrounds else {})
        sounds = {
            name: [varied(rng, any_of(events[name], rng), 0.1, 2)]
            for name in rng.permutation(sorted(events))[:4].tolist()
        }
        # Without other sounds to tell it from, a new label would claim every event.
        sounds[_DECOY] = [decoy(rng)]
        scene = mixer.scene(varied(rng, voice, 0.2, 3), rng.uniform(10, 30), beds, sounds)
        log_mel = layout_of(features).log_mel(extract(scene.speech + scene.noise, features, rng))
        yield Recording(features, log_mel, scene.labels)
