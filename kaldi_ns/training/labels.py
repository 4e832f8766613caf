"""Training the label model from noisy recordings in which labelled sounds overlap."""

import itertools
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Bools, Floats, float32
from kaldi_ns.config.options import Options, option
from kaldi_ns.errors import InputError
from kaldi_ns.features.mel import bin_map
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.model_files import read_speech_model
from kaldi_ns.io.progress import progress
from kaldi_ns.labels import ngram
from kaldi_ns.labels.lexicon import build_lexicon, check_label, entry_name
from kaldi_ns.labels.model import LabelModel
from kaldi_ns.labels.scoring import score
from kaldi_ns.labels.stretches import SPEECH, Stretch, to_frames
from kaldi_ns.models.labels import MAX_LABELS, MAX_OVERLAP, STEP, LabelAcoustics, detector_input
from kaldi_ns.models.network import Network, new_network, stacked
from kaldi_ns.pipeline.core import Pipeline, Request
from kaldi_ns.pipeline.models import Models
from kaldi_ns.pipeline.reader import Frames
from kaldi_ns.pipeline.settings import Settings
from kaldi_ns.training.excerpts import excerpts
from kaldi_ns.training.label_hmms import Surveyed, train_hmms
from kaldi_ns.training.spool import Spool
from kaldi_ns.vts.survey import Level, survey

log = logging.getLogger(__name__)

_WIDTH = 96  # Of a detector.
_HMM_FRAMES = 30_000  # Of each label, that are kept in memory for its HMM.


@dataclass(frozen=True)
class LabelTrainingOptions(Options):
    num_states: int = option(1, "States of each label's HMM", within=(1, 8))
    num_gaussians: int = option(8, "Gaussians in each state of an event", within=(1, 64))
    speech_gaussians: int = option(16, "Gaussians in each state of speech", within=(1, 256))
    max_entries: int = option(194, "Add unseen overlaps up to this many entries", within=(1, 4096))
    detector_epochs: int = option(10, "Epochs for the detector; 0 for none", within=(0, 1000))
    seed: int = option(0, "Seed", within=(0, 2**32 - 1))


class Recording(NamedTuple):
    features: FeatureOptions
    log_mel: Floats
    labels: Sequence[Stretch]


def train_label_model(
    recordings: Iterable[Recording],
    names: Iterable[str],
    features: FeatureOptions,
    options: LabelTrainingOptions,
    detector: LabelAcoustics | None = None,
) -> LabelModel:
    """Train the labels in `names`, for a search that works in the `features` setting.

    A detector needs hours of sound, so it starts from the hidden layers of `detector` if given.
    """
    labels, rng = (
        _checked([SPEECH, *sorted(set(names) - {SPEECH})]),
        np.random.default_rng(options.seed),
    )
    with Spool(np.float16) as examples:
        kept, sentences = _read(recordings, labels, features, examples, rng)
        sizes = [options.speech_gaussians] + [options.num_gaussians] * (len(labels) - 1)
        hmms = train_hmms(kept, dict(zip(labels, sizes, strict=True)), {}, options.num_states, rng)
        network = None
        if options.detector_epochs:
            network = _untrained_detector(features, labels, detector, rng)
            network = _trained(network, examples, options.detector_epochs, rng)
    lexicon = build_lexicon(labels, itertools.chain.from_iterable(sentences), options.max_entries)
    words = [[entry_name(members) for members in sentence] for sentence in sentences]
    bigram, trigram = (ngram.estimate(words, list(lexicon), order) for order in (2, 3))
    return LabelModel(LabelAcoustics(features, hmms, network), lexicon, bigram, trigram)


def extend_label_model(
    base: LabelModel,
    recordings: Iterable[Recording],
    names: Iterable[str],
    options: LabelTrainingOptions,
) -> LabelModel:
    """Add the labels in `names` that a model lacks. Its own keep their HMMs and detectors."""
    new, old = sorted(set(names) - set(base.labels)), base.acoustics
    if not new:
        raise InputError(f"The base model already has every label: {', '.join(base.labels)}")
    labels, rng = _checked([*base.labels, *new]), np.random.default_rng(options.seed)
    with Spool(np.float16) as examples:
        kept, sentences = _read(recordings, labels, old.features, examples, rng)
        sizes = dict.fromkeys(new, options.num_gaussians)
        hmms = train_hmms(kept, sizes, old.hmms, options.num_states, rng)
        network = None
        if old.detector is not None:
            tower = _new_tower(old.detector, len(new))
            network = old.detector.beside(_trained(tower, examples, options.detector_epochs, rng))
    seen = itertools.chain(base.lexicon.values(), *sentences)
    lexicon = build_lexicon(labels, seen, options.max_entries)
    lexicon = base.lexicon | {w: m for w, m in lexicon.items() if not set(m).isdisjoint(new)}
    bigram, trigram = (model.with_words(lexicon) for model in (base.bigram, base.trigram))
    return LabelModel(LabelAcoustics(old.features, hmms, network), lexicon, bigram, trigram)


def frame_f1(model: LabelModel, recordings: Iterable[Recording], labels: Iterable[str]) -> float:
    """The mean over those of `labels` that the recordings have."""
    pipeline = Pipeline(Settings.of({"remove_talkers": True}), Models(read_speech_model(), model))
    truth, found = {}, {}
    for key, (features, log_mel, stretches) in enumerate(recordings):
        truth[str(key)] = list(stretches)
        found[str(key)] = pipeline.labels(Request(Frames(log_mel, features, log_mel)))[0]
    scores, present = (
        score(truth, found),
        {s.label for stretches in truth.values() for s in stretches},
    )
    return float(np.mean([scores[label][0].f1 for label in present & set(labels)] or [0]))


def _checked(labels: list[str]) -> list[str]:
    if len(labels) > MAX_LABELS:
        raise InputError(f"{len(labels)} labels are over the limit of {MAX_LABELS}")
    for label in labels:
        check_label(label)
    return labels


def _read(
    recordings: Iterable[Recording],
    labels: list[str],
    features: FeatureOptions,
    examples: Spool,
    rng: np.random.Generator,
) -> tuple[list[Surveyed], list[list[tuple[str, ...]]]]:
    """Spool the detector's examples. Return enough frames for the HMMs, and the label sequences."""
    kept, sentences, wanted = [], [], np.full(len(labels), _HMM_FRAMES)
    for recording in progress(recordings, "Reading"):
        to_model = bin_map(recording.features, features)
        frames, shift = to_model.convert(recording.log_mel), recording.features.frame_shift / 1000
        present = float32(to_frames(recording.labels, labels, len(frames), shift) > 0)
        earlier = Level()
        for rows in excerpts(len(frames), rng):
            found = survey(frames[rows])
            earlier = found.level.joined(earlier)
            level = earlier.value + rng.normal(0, 0.3)
            inputs = detector_input(frames[rows] - level, found.background(1, level).means[0])
            steps = stacked(present[rows], STEP).reshape(-1, STEP, len(labels)).mean(1)
            examples.append(np.hstack([stacked(inputs, STEP), steps]))
            sentences.append(_sentence(steps > 0.5, labels))
        # Levels are relative to the speech, and the HMMs need every bin to be real.
        if present[:, 0].any() and to_model.covered.all() and (wanted[present.any(0)] > 0).any():
            found = survey(frames, present)
            level = found.level.value
            lanes = {label: present[:, i] > 0 for i, label in enumerate(labels)}
            kept.append(Surveyed(frames - level, found.background(1, level), lanes))
            wanted -= present.sum(0).astype(int)
    return kept, sentences


def _sentence(present: Bools, labels: list[str]) -> list[tuple[str, ...]]:
    changes = np.flatnonzero(np.r_[True, (present[1:] != present[:-1]).any(1)])
    overlaps = (tuple(itertools.compress(labels, present[t]))[:MAX_OVERLAP] for t in changes)
    return [members for members, _ in itertools.groupby(overlaps)]


def _untrained_detector(
    features: FeatureOptions,
    labels: list[str],
    start: LabelAcoustics | None,
    rng: np.random.Generator,
) -> Network:
    if start is None or start.detector is None:
        network = new_network(
            2 * features.bins, len(labels), STEP, _WIDTH, (1, 2, 4, 8, 16, 2), rng
        )
        return replace(network, exit_bias=network.exit_bias - 2)
    known, network = {label: i for i, label in enumerate(start.hmms)}, start.detector
    columns, keeps = np.array([(known.get(label, 0), label in known) for label in labels]).T
    exit_bias = np.where(keeps, network.exit_bias[columns], -2)
    return replace(
        network, exit=float32(network.exit[:, columns] * keeps), exit_bias=float32(exit_bias)
    )


def _trained(start: Network, examples: Spool, epochs: int, rng: np.random.Generator) -> Network:
    from kaldi_ns.training.detector import train_detector  # PyTorch is slow to import.

    return train_detector(start, examples, epochs, rng)


def _new_tower(detector: Network, outputs: int) -> Network:
    """A detector of new labels, to stand beside the old. New outputs alone learn too little."""
    start = detector.narrowed(_WIDTH)
    weights = np.zeros((len(start.exit), outputs), np.float32)
    return replace(start, exit=weights, exit_bias=np.full(outputs, -2, np.float32))
