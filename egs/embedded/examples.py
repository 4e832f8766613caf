"""The network's examples: pairs of noisy and wanted log-Mel frames, in many feature settings."""

import dataclasses
from collections import defaultdict
from pathlib import Path

import numpy as np
from scenes import LABELS, RATE, Scenes

from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.files import replacing
from kaldi_ns.labels.stretches import to_frames
from kaldi_ns.models.views import is_outline
from kaldi_ns.training.batches import Examples

SECONDS = 8
SCENES = 450  # In a shard, which makes an hour.
_PHONE = {"sample_frequency": 8000}
_MFCC = {"feature_type": "mfcc"}
SETTINGS = [  # With their shares.
    (FeatureOptions(num_mel_bins=40, high_freq=7600), 0.24),
    (FeatureOptions(num_mel_bins=40, low_freq=40, high_freq=-200), 0.06),
    (FeatureOptions(num_mel_bins=80), 0.23),
    (FeatureOptions(num_mel_bins=64, window_type="hanning", preemphasis_coefficient=0), 0.02),
    (FeatureOptions(num_mel_bins=40, low_freq=40, high_freq=-200, **_PHONE), 0.03),
    (FeatureOptions(num_mel_bins=60, **_PHONE), 0.03),
    (FeatureOptions(num_mel_bins=30, num_ceps=30, high_freq=7600, **_MFCC), 0.02),
    (FeatureOptions(), 0.22),
    (FeatureOptions(**_PHONE), 0.03),
    (FeatureOptions(num_mel_bins=15, window_type="hamming"), 0.01),
    (FeatureOptions(**_MFCC), 0.03),
    (FeatureOptions(use_energy=False, **_MFCC), 0.04),
    (FeatureOptions(use_energy=False, **_MFCC, **_PHONE), 0.03),
    (FeatureOptions(num_ceps=23, high_freq=3700, **_MFCC, **_PHONE), 0.01),
]
# Nothing tells 8 kHz features from others reliably, so the networks also meet some unannounced.
_UNANNOUNCED = 0.25
_REMOVING_TALKERS = {True: 0.3, False: 0.1}  # By `is_outline`: it is GMMs that need this most.


def draw_setting(rng):
    """The number of the setting that makes some features, and of the one that they claim."""
    made = rng.choice(len(SETTINGS), p=[share for _, share in SETTINGS])
    settings = [setting for setting, _ in SETTINGS]
    wide = dataclasses.replace(settings[made], sample_frequency=RATE)
    return made, settings.index(wide) if wide in settings and rng.random() < _UNANNOUNCED else made


def write_shard(directory: Path, scenes: Scenes):
    """Write an array of noisy bins, wanted bins and labels for each setting and use of talkers."""
    groups = defaultdict(list)
    for _ in range(SCENES):
        made, claimed = draw_setting(scenes.rng)
        removes = scenes.rng.random() < _REMOVING_TALKERS[is_outline(SETTINGS[claimed][0])]
        scene = scenes.scene(SECONDS, *((0.7, 0.7, True) if removes else ()))
        frames = [scenes.log_mel(track, SETTINGS[made][0]) for track in scene[:2]]
        lanes = to_frames(scene.labels, LABELS, len(frames[0]), 0.01)
        groups[f"{claimed}-{removes:d}"].append(np.hstack([*frames, lanes]))
    with replacing(directory) as draft:
        draft.mkdir()
        for name, examples in groups.items():
            np.save(draft / name, np.array(examples, np.float16))


def read_shards(directories):
    """The shards' examples, left on disk."""
    paths = sorted(path for directory in directories for path in directory.glob("*.npy"))
    names = (map(int, path.stem.split("-")) for path in paths)
    return [
        Examples(SETTINGS[setting][0], bool(removes), np.load(path, mmap_mode="r"))
        for path, (setting, removes) in zip(paths, names, strict=True)
    ]
