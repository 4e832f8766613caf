#!/usr/bin/env python3
"""What would the label search and the infinite mixture add, as inputs of the network?

Usage: ablation.py DIRECTORY, where build.py has left its shards. The embedded network is trained on
for some steps, on the same batches, with and without those inputs. Their weights start at zero.
"""

import functools
import sys
from pathlib import Path

import examples
import numpy as np
import torch
from scenes import LABELS

from kaldi_ns.io.model_files import read_correction
from kaldi_ns.models.views import STRIDE, grid_maps, is_outline
from kaldi_ns.pipeline.core import Pipeline
from kaldi_ns.pipeline.settings import Settings
from kaldi_ns.training.batches import draw_batch
from kaldi_ns.training.gain_module import GRID, GainModule
from kaldi_ns.training.losses import denoising_loss
from kaldi_ns.training.optimiser import Optimiser, mixed_precision

STEPS, SHARDS, HELD_OUT = 300, 10, 2


class Guided(GainModule):
    """After its labels, a row has the mixture's gains, and the search's speech and any event."""

    def __init__(self, start, weight):
        super().__init__(start)
        self.weight = weight
        self.gains = torch.nn.Parameter(torch.zeros(STRIDE, GRID.bins, start.width))
        self.labels = torch.nn.Parameter(torch.zeros(2 * STRIDE, start.width))

    def _enter(self, group):
        guide = self.weight * self.tensor(group.labels[:, :, len(LABELS) :])
        gains, labels = (
            x.reshape(len(x), -1, STRIDE * x.shape[2])
            for x in (guide[:, :, :-2] / 2.5, guide[:, :, -2:])
        )
        there = self.tensor(grid_maps(group.features, GRID)[0])
        return (
            super()._enter(group)
            + gains @ (there @ self.gains).flatten(0, 1)
            + labels @ self.labels
        )


@functools.cache
def pipeline(remove_talkers):
    return Pipeline(Settings.of({"correction": False, "remove_talkers": remove_talkers}))


def guided(shard):
    def extended(rows):
        utterance = pipeline(shard.remove_talkers).utterance(shard.features)
        gains, chances = utterance.whole(np.float32(rows[:, : shard.features.bins]))[0]
        return np.float16(np.c_[rows, gains.clip(-10), chances[:, 0], chances[:, 1:].max(1)])

    return shard._replace(recordings=[extended(rows) for rows in shard.recordings])


def losses(module, batch):
    with mixed_precision(torch.device("cpu")):
        for group, (gains, _) in zip(batch.groups, module(batch), strict=True):
            noisy, wanted = torch.tensor(group.noisy), torch.tensor(group.wanted)
            yield (
                is_outline(group.features),
                denoising_loss(noisy + gains, noisy, wanted, group.features, None),
            )


def main(directory):
    paths = sorted(Path(directory).glob("shards/0*"))[:SHARDS]
    held_out, training = (
        [*map(guided, examples.read_shards(p))] for p in (paths[:HELD_OUT], paths[HELD_OUT:])
    )
    print("| Held-out loss | Under 28 values | More |\n| --- | --- | --- |")
    for name, weight in (("The network alone", 0), ("With the mixture and the labels", 1)):
        module, rng = Guided(read_correction(), weight), np.random.default_rng(0)
        optimiser = Optimiser(module, module.hidden_weights(), 1e-3)
        for step in range(STEPS):
            optimiser.step(
                sum(loss for _, loss in losses(module, draw_batch(training, rng))) / 4, step / STEPS
            )
        with torch.no_grad():
            scores = np.array(
                [
                    (kind, loss.item())
                    for _ in range(60)
                    for kind, loss in losses(module, draw_batch(held_out, rng))
                ]
            )
        print(
            f"| {name} |",
            *(f"{scores[scores[:, 0] == kind, 1].mean():.3f} |" for kind in (1, 0)),
            flush=True,
        )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
