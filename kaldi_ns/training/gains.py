"""Training the gain network: resumably, with a held-out score, and on a GPU if there is one."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kaldi_ns.errors import InputError
from kaldi_ns.io.files import replacing
from kaldi_ns.io.progress import progress
from kaldi_ns.models.gains import GainNetwork
from kaldi_ns.models.views import STRIDE
from kaldi_ns.training.batches import Batch, Examples, draw_batch
from kaldi_ns.training.gain_module import GainModule
from kaldi_ns.training.losses import Listener, denoising_loss
from kaldi_ns.training.optimiser import Optimiser, best_device, mixed_precision

log = logging.getLogger(__name__)

_ROUND = 500  # Steps between checkpoints.
_HELD_OUT_BATCHES = 24
_SPEECH_WEIGHT, _EVENT_WEIGHT = 0.3, 0.18


class Course(NamedTuple):
    """What a network is to be trained on, and for how long."""

    examples: Sequence[Examples]
    held_out: Sequence[Examples]
    steps: int
    rate: float
    seed: int = 0
    listener: Listener | None = None


def train_gains(
    start: GainNetwork,
    course: Course,
    checkpoint: Path,
    keep: Callable[[GainNetwork], None] = lambda _: None,
) -> GainNetwork:
    """Train a copy of a network, or go on from `checkpoint`. `keep` gets it after each round."""
    module, done = GainModule(start).to(best_device()), 0
    optimiser = Optimiser(module, module.hidden_weights(), course.rate)
    # The first score stands for the network and the examples, which must be the same to resume.
    identity = [course.steps, course.seed, held_out_loss(start, course)]
    if checkpoint.exists():
        stored = torch.load(checkpoint, map_location="cpu")
        if not np.allclose(stored["identity"], identity, rtol=[0, 0, 0.01]):
            raise InputError(f"{checkpoint} is of other training: remove it, or repeat that run")
        module.load_state_dict(stored["module"])
        optimiser.restore(stored["optimiser"])
        done = optimiser.steps
        log.info(f"Resuming after step {done}")
    for first in range(done, course.steps, _ROUND):
        steps, losses = range(first, min(first + _ROUND, course.steps)), []
        for step in progress(steps, f"From step {first}"):
            batch = draw_batch(course.examples, np.random.default_rng([course.seed, 1, step]))
            denoising, labelling = _loss(module, batch, course.listener)
            optimiser.step(denoising + labelling, step / course.steps)
            losses.append(denoising.item())
        network = module.network()
        after = held_out_loss(network, course)
        log.info(
            f"Step {steps.stop} of {course.steps}: loss {np.mean(losses):.4f}, held out {after:.4f}"
        )
        state = {"module": module.state_dict(), "optimiser": optimiser.state()}
        with replacing(checkpoint) as draft:
            torch.save(state | {"identity": identity}, draft)
        keep(network)
    return module.network()


@torch.no_grad()
def held_out_loss(network: GainNetwork, course: Course) -> float:
    module, rng = GainModule(network).to(best_device()), np.random.default_rng(0)
    count = min(_HELD_OUT_BATCHES, 2 * sum(len(e.recordings) for e in course.held_out))
    batches = (draw_batch(course.held_out, rng) for _ in range(count))
    return float(np.mean([_loss(module, batch, course.listener)[0].item() for batch in batches]))


def _loss(module: GainModule, batch: Batch, listener: Listener | None) -> Tensor:
    """The loss of the gains, and that of the labels."""
    losses = []
    with mixed_precision(best_device()):
        for group, (gains, log_odds) in zip(batch.groups, module(batch), strict=True):
            noisy, wanted, labels = map(module.tensor, (group.noisy, group.wanted, group.labels))
            denoising = denoising_loss(noisy + gains, noisy, wanted, group.features, listener)
            speech, *events = functional.binary_cross_entropy_with_logits(
                log_odds, labels[:, ::STRIDE], reduction="none"
            ).mean((0, 1))
            labelling = _SPEECH_WEIGHT * speech + _EVENT_WEIGHT * sum(events)
            losses.append(torch.stack([denoising, labelling]))
    return torch.stack(losses).mean(0)
