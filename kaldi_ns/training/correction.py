"""Training the correction on pairs of noisy and clean features."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kaldi_ns.arrays import Floats, Ints, float32
from kaldi_ns.errors import InputError
from kaldi_ns.features.layout import dct_matrix
from kaldi_ns.features.mel import bin_map
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.models.correction import Correction
from kaldi_ns.models.network import Network, stacked
from kaldi_ns.options import Options, option
from kaldi_ns.suppressor import Suppressor
from kaldi_ns.training.excerpts import excerpts
from kaldi_ns.training.network import new_network, train_network
from kaldi_ns.training.progress import progress
from kaldi_ns.training.speech import SpeechTrainingOptions, room_tone
from kaldi_ns.training.spool import Spool
from kaldi_ns.vts.survey import survey

FEATURES = FeatureOptions(sample_frequency=16000, num_mel_bins=23)  # The network's Mel setting.
_STRIDE = 2

# The loss is the squared error of what a recogniser sees: cepstra of about equal variance, and
# their changes over time. These are one over the spread of each cepstrum in clean speech.
_CEPSTRUM_WEIGHTS = (
    np.minimum((np.arange(23) + 1.3) ** 0.9, 8) / 10 * np.where(np.arange(23) < 13, 1, 0.6)
)
_TO_CEPSTRA = float32(dct_matrix(23, 23) * _CEPSTRUM_WEIGHTS)
_DELTA_LAG, _DELTA_WEIGHT = 3, 1.0
_MEAN_WEIGHT = 0.25  # Recognisers subtract the mean, so an error in it matters less.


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
        return Correction(FEATURES, train_network(network, examples, loss, options.epochs, rng))


def untrained(width: int, rng: np.random.Generator) -> Network:
    bins = FEATURES.bins
    return new_network(3 * bins + 2, _STRIDE * bins, _STRIDE, width, (1, 2, 4, 8, 1), rng)


def examples_of(pair: Pair, suppressor: Suppressor, rng: np.random.Generator) -> Iterator[Floats]:
    """Rows of the network's inputs, then the change that is wanted and the most that is allowed."""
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


def loss(change: Floats, targets: Floats, bounds: Ints) -> tuple[float, Floats]:
    wanted, most = (part.reshape(-1, FEATURES.bins) for part in np.hsplit(targets, 2))
    frames = change.reshape(-1, FEATURES.bins)
    error = (np.minimum(frames, most) - wanted) @ _TO_CEPSTRA
    starts, lengths = _STRIDE * bounds[:-1], _STRIDE * np.diff(bounds)
    means = np.add.reduceat(error, starts) / float32(lengths[:, None])
    slope = error - (1 - _MEAN_WEIGHT) * np.repeat(means, lengths, axis=0)
    sequence = np.repeat(starts, lengths)
    within = sequence[_DELTA_LAG:] == sequence[:-_DELTA_LAG]
    deltas = _DELTA_WEIGHT * (error[_DELTA_LAG:] - error[:-_DELTA_LAG]) * within[:, None]
    slope[_DELTA_LAG:] += deltas
    slope[:-_DELTA_LAG] -= deltas
    value = float(np.vdot(slope, error)) / 2
    slope = slope @ _TO_CEPSTRA.T
    # The output is never louder than the input. Past that limit, only a pull back counts.
    slope *= (frames < most) | (slope > 0)
    return value, slope.reshape(change.shape)
