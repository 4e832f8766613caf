"""Training the correction on pairs of noisy and clean features."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.config.options import Options, option
from kaldi_ns.errors import InputError
from kaldi_ns.features.mel import bin_map
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.models.correction import Correction
from kaldi_ns.models.network import Network, stacked
from kaldi_ns.pipeline.suppressor import Suppressor
from kaldi_ns.training.cepstral_loss import cepstral_loss
from kaldi_ns.training.excerpts import excerpts
from kaldi_ns.training.network import new_network, train_network
from kaldi_ns.training.progress import progress
from kaldi_ns.training.speech import SpeechTrainingOptions, room_tone
from kaldi_ns.training.spool import Spool
from kaldi_ns.vts.survey import survey

FEATURES = FeatureOptions(sample_frequency=16000, num_mel_bins=23)  # The network's Mel setting.
_STRIDE = 2


@dataclass(frozen=True)
class CorrectionTrainingOptions(Options):
    epochs: int = option(8, "Passes over the data", within=(1, 1000))
    width: int = option(128, "Units in each layer of a new network", within=(8, 1024))
    from_scratch: bool = option(False, "Start from random weights, not from --correction-model")


class Pair(NamedTuple):
    features: FeatureOptions
    noisy: Floats  # (T, D) log-Mel
    clean: Floats


def train_correction(
    pairs: Iterable[Pair],
    suppressor_for: Callable[[FeatureOptions], Suppressor],
    start: Correction | None,
    options: CorrectionTrainingOptions,
    rng: np.random.Generator,
) -> Correction:
    """Learn the error that remains in the suppressors' estimates."""
    with Spool(np.float16) as examples:
        for pair in progress(pairs, "Denoising"):
            for example in examples_of(pair, suppressor_for(pair.features), rng):
                examples.append(example)
        if not len(examples):
            raise InputError("There are no pairs of noisy and clean features to train on")
        network = untrained(options.width, rng) if start is None else start.network
        network = train_network(network, examples, cepstral_loss, options.epochs, rng)
        return Correction(FEATURES, levelled(network, examples))


def levelled(network: Network, examples: Iterable[Floats]) -> Network:
    """The network with a constant added, so that on average loud speech keeps its level.

    The loss cares little about a constant, and the network settles about 2 dB low.
    """
    inputs, errors = len(network.entry), []
    for rows in map(float32, itertools.islice(examples, 1000)):
        estimate, clean, _ = np.hsplit(rows[:, inputs:], 3)
        output = estimate + network.forward(float32(rows[:, :inputs]), np.array([0, len(rows)]))
        errors.append((clean - output)[clean + output > 0])  # Above the speech's level.
    return replace(network, exit_bias=network.exit_bias + np.concatenate(errors).mean())


def untrained(width: int, rng: np.random.Generator) -> Network:
    bins = FEATURES.bins
    return new_network(3 * bins + 2, _STRIDE * bins, _STRIDE, width, (1, 2, 4, 8, 1), rng)


def examples_of(pair: Pair, suppressor: Suppressor, rng: np.random.Generator) -> Iterator[Floats]:
    """Rows of the network's inputs, then the estimate, what it should be, and the noisy frames."""
    to_network, memory = bin_map(pair.features, FEATURES), suppressor.no_memory
    # Nothing in noisy speech shows how deep a very clean silence was, so aim for a quiet room.
    floor = (
        room_tone(pair.features, SpeechTrainingOptions.room_tone) + survey(pair.clean).level.value
    )
    target = np.minimum(np.logaddexp(pair.clean, floor), np.maximum(pair.noisy, pair.clean))
    for rows in excerpts(len(pair.noisy), rng):
        analysis = suppressor.analyse(pair.noisy[rows], None, memory, rng)
        memory = memory.after(analysis.found, len(analysis.frames), len(analysis.frames))
        wanted = analysis.frames + (target[rows] - pair.noisy[rows])
        noisy, speech, wanted = map(to_network.convert, (analysis.frames, analysis.speech, wanted))
        columns = suppressor.correction_input(analysis, FEATURES), speech, wanted, noisy
        yield np.hstack([stacked(values, _STRIDE) for values in columns])
