"""Training the label search's detector in PyTorch."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.io.progress import progress
from kaldi_ns.models.network import Network
from kaldi_ns.training.optimiser import Optimiser, best_device, mixed_precision
from kaldi_ns.training.spool import Spool

log = logging.getLogger(__name__)

_BATCH = 1500  # Steps.
_RATE = 2e-3
_EVENT_WEIGHT = 3.0  # Each kind of event is rare, and unweighted the detector would seldom say it.


class DetectorModule(nn.Module):
    """The twin of `Network`, for recordings that lie end to end."""

    def __init__(self, start: Network) -> None:
        super().__init__()
        self._start = start
        self.layers = nn.ParameterList(torch.tensor(layer) for layer in start.layers)
        names = "entry", "biases", "exit", "exit_bias"
        self.rest = nn.ParameterDict({name: torch.tensor(getattr(start, name)) for name in names})

    def network(self) -> Network:
        arrays = {name: tensor.detach().cpu().numpy() for name, tensor in self.rest.items()}
        layers = torch.stack(list(self.layers)).detach().cpu().numpy()
        return replace(self._start, layers=layers, **arrays)

    def forward(self, steps: Tensor, recording: Tensor) -> Tensor:
        """`recording` has the number of the recording that each step belongs to."""
        state = steps @ self.rest["entry"] + self.rest["biases"][0]
        layers = zip(
            self.layers, self.rest["biases"][1:], self._start.dilations.tolist(), strict=True
        )
        for weights, bias, reach in layers:
            past, now, future = (state.relu() @ weights).chunk(3, 1)
            together = (recording[reach:] == recording[:-reach])[:, None]
            padding = len(state) - len(together)
            state = (
                state + bias + now + functional.pad(past[:-reach] * together, (0, 0, padding, 0))
            )
            state = state + functional.pad(future[reach:] * together, (0, 0, 0, padding))
        return torch.addmm(self.rest["exit_bias"], state.relu(), self.rest["exit"])


def train_detector(
    start: Network, examples: Spool, epochs: int, rng: np.random.Generator
) -> Network:
    """Train a copy of a network. Each example's rows are a step's inputs, and then its labels.

    If the network has fewer outputs than there are labels, it learns the last ones.
    """
    device, inputs, seen = best_device(), len(start.entry), 0
    module = DetectorModule(start).to(device)
    optimiser = Optimiser(module, module.layers, _RATE)
    labels, outputs = examples[0].shape[1] - inputs, len(start.exit_bias)
    weights = torch.tensor([1] + [_EVENT_WEIGHT] * (labels - 1), device=device)[-outputs:]
    for epoch in range(1, epochs + 1):
        total = 0.0
        for batch in _batches(examples, rng, f"Epoch {epoch}"):
            rows = torch.tensor(np.concatenate(batch), device=device).float()
            recording = np.repeat(np.arange(len(batch)), [len(example) for example in batch])
            with mixed_precision(device):
                log_odds = module(rows[:, :inputs], torch.tensor(recording, device=device))
            loss = functional.binary_cross_entropy_with_logits(
                log_odds.float(), rows[:, -outputs:], pos_weight=weights, reduction="sum"
            )
            optimiser.step(loss / _BATCH, seen / (epochs * examples.frames))
            total, seen = total + loss.item(), seen + len(rows)
        log.info(f"Epoch {epoch} of {epochs}: loss {total / examples.frames:.4f}")
    return module.network()


def _batches(examples: Spool, rng: np.random.Generator, what: str) -> Iterator[list[Floats]]:
    batch: list[Floats] = []
    for count, index in enumerate(progress(rng.permutation(len(examples)), what), 1):
        batch.append(examples[index])
        if count == len(examples) or sum(map(len, batch)) >= _BATCH:
            yield batch
            batch = []
