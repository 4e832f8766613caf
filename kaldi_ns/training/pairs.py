"""Training the gain network on a user's own pairs of noisy and clean frames."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.errors import InputError
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.progress import progress
from kaldi_ns.models.gains import GainNetwork, Prepared, Run
from kaldi_ns.pipeline.settings import SuppressionOptions
from kaldi_ns.training.batches import FRAMES, Examples
from kaldi_ns.training.gains import Course, held_out_loss, train_gains
from kaldi_ns.training.held_out import HeldOut, report
from kaldi_ns.training.spool import Spool

_PIECE = 1000  # Frames.
_FRESH_RATE, _TUNING_RATE = 3e-3, 4e-4


def train_on_pairs(
    pairs: Iterable[tuple[Floats, Floats]],
    features: FeatureOptions,
    options: SuppressionOptions,
    current: GainNetwork,
    fresh: GainNetwork | None,
    epochs: int,
    checkpoint: Path,
) -> GainNetwork:
    """Go on from `current`, or start from `fresh`. The result is compared with `current`.

    The pairs have no labels, so the network is held to those that `current` gives.
    """
    teacher = Prepared(current, features, options.remove_talkers)
    rows = (
        np.hstack([noisy, clean, Run(teacher).whole(noisy).chances])
        for noisy, clean in progress(pairs, "Reading")
    )
    pieces = (piece for row in rows for piece in np.array_split(row, -(-len(row) // _PIECE)))
    held = HeldOut[Floats]()
    with Spool() as spool:
        for piece in held.rest(pieces):
            spool.append(piece)
        if not held.items:
            raise InputError("Training needs at least 5 utterances, so that one can be held out")
        examples, held_out = (
            [Examples(features, options.remove_talkers, x)] for x in (spool, held.items)
        )
        steps, rate = (
            math.ceil(epochs * spool.frames / FRAMES),
            _FRESH_RATE if fresh else _TUNING_RATE,
        )
        course = Course(examples, held_out, steps, rate, abs(options.seed))
        network = train_gains(fresh or current, course, checkpoint)
    before, after = held_out_loss(current, course), held_out_loss(network, course)
    report("loss", before, after, worse=after > before)
    return network
