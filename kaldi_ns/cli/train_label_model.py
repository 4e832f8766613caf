"""Train a label model, for --label-model, or add labels to one.

Usage: kaldi-ns train-label-model [options] <feats-rspecifier> <labels.ctm> <model-dir>
       kaldi-ns train-label-model [options] <clips-dir> <model-dir>
 e.g.: kaldi-ns train-label-model scp:feats.scp labels.ctm exp/labels
       kaldi-ns train-label-model --extend clips exp/labels

The first form learns from noisy recordings in which labelled sounds overlap. The second mixes such
recordings from a folder of clips for each label. The target voice is `speech`, and it
needs a folder unless you --extend. Clips in a folder named `background` are mixed in unlabelled.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from kaldi_ns._numeric.arrays import generator
from kaldi_ns.cli.inputs import (
    EXTRACTION,
    SPENT,
    pipeline_of,
    protect_inputs,
    read_log_mel,
)
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import InputError
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.clips import read_clips, read_sample
from kaldi_ns.io.ctm import read_ctm
from kaldi_ns.io.model_files import check_label_directory, read_label_model, write_label_model
from kaldi_ns.labels.lexicon import BACKGROUND
from kaldi_ns.labels.stretches import SPEECH, spelled_as
from kaldi_ns.training.clip_scenes import recordings_from_clips
from kaldi_ns.training.held_out import HeldOut
from kaldi_ns.training.labels import (
    LabelTrainingOptions,
    Recording,
    extend_label_model,
    frame_f1,
    train_label_model,
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SourceOptions(Options):
    extend: bool = option(False, "Keep the labels of --label-model, and add the new ones")
    label_model: str | None = option(None, "Model to extend, or to start the detector from")
    num_scenes: int = option(1000, "Recordings to mix from clips", within=(10, 10_000_000))


OPTIONS = [SourceOptions, LabelTrainingOptions, *EXTRACTION]
IGNORED = SPENT
ARGUMENTS = 2, 3


def run(values: Values, *arguments: str) -> int:
    *inputs, directory = arguments
    check_label_directory(directory)
    protect_inputs(values, inputs, [directory, *map(str, Path(directory).glob("*"))])
    source, options = SourceOptions.among(values), LabelTrainingOptions.among(values)
    base = read_label_model(source.label_model)
    recordings: Iterable[Recording]
    held, spell = HeldOut[Recording](), spelled_as(base.labels)
    if len(inputs) == 2:
        labels = {
            key: [s._replace(label=spell(s.label)) for s in found]
            for key, found in read_ctm(inputs[1]).items()
        }
        features, utterances = read_log_mel(inputs[0], pipeline_of(values, True, correction=False))
        names = {stretch.label for stretches in labels.values() for stretch in stretches}
        recordings = held.rest(
            Recording(features, m, labels[key]) for key, m in utterances if key in labels
        )
    else:
        features = FeatureOptions.among(values)
        clips = {
            spell(kind): some for kind, some in read_clips(inputs[0], int(features.rate)).items()
        }
        if SPEECH not in clips and not source.extend:
            raise InputError(f"{inputs[0]} needs a folder of clean speech, named '{SPEECH}'")
        speech = clips.pop(SPEECH, None) or [read_sample(int(features.rate))]
        backgrounds, names = clips.pop(BACKGROUND, []), set(clips)
        rng = generator(options.seed, "")
        # The test has each kind's last clip to itself, if it can be spared.
        spare = {kind: some[-1:] if len(some) >= 5 else some for kind, some in clips.items()}
        clips = {kind: some[:-1] if len(some) >= 5 else some for kind, some in clips.items()}
        held.items += recordings_from_clips(speech, backgrounds, spare, features, 40, rng)
        recordings = recordings_from_clips(
            speech, backgrounds, clips, features, source.num_scenes, rng
        )

    if source.extend:
        model = extend_label_model(base, recordings, names, options)
    else:
        # The search works on as many bins as the detector has, over the band of these features.
        setting = FeatureOptions(
            sample_frequency=features.rate,
            num_mel_bins=base.acoustics.features.bins,
            low_freq=features.low_freq,
            high_freq=min(features.top_freq, base.acoustics.features.top_freq),
        )
        model = train_label_model(recordings, names, setting, options, base.acoustics)
    write_label_model(directory, model)
    log.info(f"Wrote {len(model.labels)} labels and {len(model.lexicon)} multi-labels")
    held.judge("frame F1", lambda items, new: frame_f1(model if new else base, items, model.labels))
    return 0
