#!/usr/bin/env python3
"""Rebuild the embedded speech, label and correction models from the public corpora."""

import argparse
import functools
import logging
import shutil
from pathlib import Path

import material
from scenes import Scenes

from kaldi_ns.io import model_files
from kaldi_ns.pipeline.settings import Settings
from kaldi_ns.pipeline.suppressor import Models, Suppressor
from kaldi_ns.training.correction import FEATURES, CorrectionTrainingOptions, Pair, train_correction
from kaldi_ns.training.labels import LabelTrainingOptions, Recording, train_label_model
from kaldi_ns.training.speech import SpeechTrainingOptions, train_speech_model

ROOT = Path(__file__).resolve().parents[2]


def speech_model(scenes):
    clips = (clip for corpus in scenes.material.speech.values() for clip in corpus)
    utterances = (scenes.log_mel(clip, FEATURES) for clip in clips)
    return train_speech_model(utterances, FEATURES, SpeechTrainingOptions())


def label_model(scenes, count):
    taken = scenes.take(count, event_share=0.8, speechless_share=0.1, with_clean=False)
    recordings = (Recording(options, noisy, labels) for options, noisy, _, labels in taken)
    return train_label_model(
        recordings, scenes.labels, FEATURES, LabelTrainingOptions(detector_epochs=12)
    )


def correction(scenes, count, models):
    @functools.cache
    def suppressor_for(features):
        return Suppressor(models, Settings.of(**vars(features)))

    taken = scenes.take(count, event_share=0.35, speechless_share=0, with_clean=True)
    pairs = (Pair(options, noisy, clean) for options, noisy, clean, _ in taken)
    return train_correction(
        pairs, suppressor_for, None, CorrectionTrainingOptions(epochs=10), scenes.rng
    )


def install(directory):
    for path in (*directory.glob("*.npz"), *(directory / "labels").iterdir()):
        shutil.copy(path, ROOT / ("kaldi_ns/data" if path.suffix == ".npz" else "lexicon"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="where to write the models")
    parser.add_argument("--corpora", type=Path, default=ROOT.parent / "shared/corpora")
    parser.add_argument("--scenes", type=int, default=40_000, help="for each of the two networks")
    parser.add_argument("--hold-out", action="store_true", help="spare the development material")
    parser.add_argument("--without-an4", action="store_true")
    parser.add_argument("--install", action="store_true", help="copy the models into the package")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")

    # A model that is already in the directory is kept, so a stopped build resumes.
    args.directory.mkdir(parents=True, exist_ok=True)
    recordings = material.load(args.corpora, args.hold_out, not args.without_an4)
    if not (speech := args.directory / "speech.npz").exists():
        model_files.write_speech_model(speech, speech_model(Scenes(recordings, 0)))
    if not (labels := args.directory / "labels").exists():
        model_files.write_label_model(labels, label_model(Scenes(recordings, 1), args.scenes))
    if not (path := args.directory / "correction.npz").exists():
        models = Models(model_files.read_speech_model(speech), model_files.read_label_model(labels))
        model_files.write_correction(path, correction(Scenes(recordings, 2), args.scenes, models))
    if args.install:
        install(args.directory)


if __name__ == "__main__":
    main()
