#!/usr/bin/env python3
"""Rebuild the embedded speech model, label model and gain networks from public corpora.

Each stage keeps its result in the directory, so a stopped build resumes.
"""

import argparse
import logging
import shutil
from pathlib import Path

import examples
import listener
import material
import numpy as np
import scipy.signal
from scenes import LABELS, Scenes

from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io import model_files
from kaldi_ns.labels.stretches import SPEECH
from kaldi_ns.models.views import is_outline
from kaldi_ns.training.gain_module import untrained
from kaldi_ns.training.gains import Course, train_gains
from kaldi_ns.training.labels import LabelTrainingOptions, Recording, train_label_model
from kaldi_ns.training.speech import SpeechTrainingOptions, train_speech_model

ROOT = Path(__file__).resolve().parents[2]
FEATURES = FeatureOptions(num_mel_bins=23)  # Of the speech and label models.
WIDTH, FAST_WIDTH = 224, 96
HELD_OUT_SHARDS = 2
_PAUSE = 3200  # Samples.


def speech(args, recordings):
    """Sentences in quiet rooms. The wider material made a worse model of this size."""

    def in_a_room(samples):
        hiss = rng.standard_normal(len(samples) + 2 * _PAUSE)
        hiss = scipy.signal.lfilter([1], [1, -rng.uniform(0.7, 0.98)], hiss)
        hiss *= samples.std() / hiss.std() * 10 ** (-rng.uniform(30, 40) / 20)
        return np.float32(np.pad(samples, _PAUSE) + hiss)

    if not (path := args.directory / "speech.npz").exists():
        scenes, rng, clips = Scenes(recordings, 0), np.random.default_rng(0), []
        for corpus in ("librispeech", "orders"):
            found = [clip.samples for speaker in recordings.speech[corpus] for clip in speaker]
            rng.shuffle(found)
            clips += found[: np.searchsorted(np.cumsum([*map(len, found)]), 1800 * material.RATE)]
        utterances = (scenes.log_mel(in_a_room(clip), FEATURES) for clip in clips)
        model = train_speech_model(utterances, FEATURES, SpeechTrainingOptions())
        model_files.write_speech_model(path, model)


def labels(args, recordings):
    def labelled():
        for index in range(args.scenes):
            if index % 1000 == 0:
                scenes = Scenes(recordings, (1, index))
            made, claimed = (examples.SETTINGS[i][0] for i in examples.draw_setting(scenes.rng))
            if made.bins > 30 and scenes.rng.random() < 0.7:
                made = claimed = FEATURES
            scene = scenes.for_labels()
            yield Recording(claimed, scenes.log_mel(scene.noisy, made), scene.labels)

    if not (path := args.directory / "labels").exists():
        options = LabelTrainingOptions(detector_epochs=10)
        model = train_label_model(labelled(), set(LABELS) - {SPEECH}, FEATURES, options)
        model_files.write_label_model(path, model)


def shards(args, recordings):
    (args.directory / "shards").mkdir(exist_ok=True)
    for index in range(args.hours):
        if not (path := args.directory / f"shards/{index:04}").exists():
            examples.write_shard(path, Scenes(recordings, (2, index)))


def network(args, recordings, name="correction", width=WIDTH, for_gmms=3):
    """Features for GMMs come `for_gmms` times as often: they suffer most from what is left."""
    paths = [args.directory / f"shards/{index:04}" for index in range(args.hours)]
    training = examples.read_shards(paths[HELD_OUT_SHARDS:])
    course = Course(
        [group for group in training for _ in range(for_gmms if is_outline(group.features) else 1)],
        examples.read_shards(paths[:HELD_OUT_SHARDS]),
        args.steps,
        args.rate,
        args.seed,
        listener.cached(args.directory / "listener.pt", recordings),
    )
    given = map(model_files.read_correction, args.start)
    start = next((n for n in given if n.width == width), None) or untrained(width, LABELS, 0)
    path, checkpoint = args.directory / f"{name}.npz", args.directory / f"{name}{args.seed}.pt"
    train_gains(start, course, checkpoint, lambda model: model_files.write_correction(path, model))


def fast(args, recordings):
    network(args, recordings, "fast", FAST_WIDTH, 1)


def install(args, _):
    for path in (*args.directory.glob("*.npz"), *args.directory.glob("labels/*")):
        shutil.copy(path, ROOT / ("kaldi_ns/data" if path.suffix == ".npz" else "lexicon"))


STAGES = {stage.__name__: stage for stage in (speech, labels, shards, network, fast, install)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="where to write the models and their data")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=list(STAGES))
    parser.add_argument("--corpora", type=Path, default=ROOT.parent / "shared/corpora")
    parser.add_argument("--clones", type=Path, default=Path("clones"), help="of the sources")
    parser.add_argument("--scenes", type=int, default=40_000, help="for the label model")
    parser.add_argument("--hours", type=int, default=150, help="of examples for the network")
    parser.add_argument("--steps", type=int, default=90_000, help="of training the network")
    parser.add_argument("--rate", type=float, default=2e-3, help="of learning, at its peak")
    parser.add_argument("--start", nargs="+", default=[], help="networks to go on from, by width")
    parser.add_argument("--seed", type=int, default=0, help="of the batches; new for each run")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")

    args.directory.mkdir(parents=True, exist_ok=True)
    recordings = material.cached(args.directory / "material.pickle", args.corpora, args.clones)
    for name in args.stages:
        STAGES[name](args, recordings)


if __name__ == "__main__":
    main()
