"""The gain network in PyTorch: the twin of `models.gains`, for batches and with gradients."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.models.gains import FORWARD_LAYERS, LSTM_SCALE, STEEPNESS, GainNetwork, shapes
from kaldi_ns.models.views import STRIDE, conditions, grid_maps
from kaldi_ns.training.batches import Batch, Group

GRID = FeatureOptions(num_mel_bins=80)
_LSTM = {"lstm_inputs": "weight_ih_l0", "lstm_states": "weight_hh_l0"}


class Output(NamedTuple):
    gains: Tensor  # (cuts, frames, bins)
    log_odds: Tensor  # (cuts, steps, labels)


def untrained(width: int, labels: Sequence[str], seed: int) -> GainNetwork:
    generator, weights = torch.Generator().manual_seed(seed), {}
    for name, shape in shapes(GRID.bins, width, len(labels)).items():
        spread = 0 if "bias" in name else (0.05 if name == "exit" else 0.7) * width**-0.5
        weights[name] = (spread * torch.randn(shape, generator=generator)).numpy()
    weights["lstm_biases"][:, width : 2 * width] = 1  # Start by remembering.
    return GainNetwork(GRID, tuple(labels), weights)


class GainModule(nn.Module):
    def __init__(self, start: GainNetwork) -> None:
        super().__init__()
        self._grid, self._labels = start.features, start.labels
        weights = {name: torch.tensor(array) for name, array in start.weights.items()}
        self.plain = nn.ParameterDict({n: w for n, w in weights.items() if "lstm" not in n})
        self.lstms = nn.ModuleList()
        for i in range(FORWARD_LAYERS + 1):
            lstm = nn.LSTM(start.width, start.width, batch_first=True)
            state = {theirs: weights[ours][i].T for ours, theirs in _LSTM.items()}
            bias = weights["lstm_biases"][i] / 2
            lstm.load_state_dict(state | {"bias_ih_l0": bias, "bias_hh_l0": bias})
            self.lstms.append(lstm)

    def hidden_weights(self) -> list[nn.Parameter]:
        return [*self.lstms.parameters(), *(self.plain[n] for n in ("expand", "contract", "head"))]

    def network(self) -> GainNetwork:
        weights, states = dict(self.plain.items()), [lstm.state_dict() for lstm in self.lstms]
        weights |= {ours: torch.stack([s[name].T for s in states]) for ours, name in _LSTM.items()}
        weights["lstm_biases"] = torch.stack([s["bias_ih_l0"] + s["bias_hh_l0"] for s in states])
        arrays = {name: tensor.detach().cpu().numpy().copy() for name, tensor in weights.items()}
        return GainNetwork(self._grid, self._labels, arrays)

    def forward(self, batch: Batch) -> list[Output]:
        hidden = torch.cat([self._enter(group) for group in batch.groups])
        expanded = functional.silu(self._affine(_normalised(hidden), "expand"))
        hidden = hidden + self._affine(expanded, "contract")
        for lstm in self.lstms[:FORWARD_LAYERS]:
            hidden = hidden + LSTM_SCALE * lstm(_normalised(hidden))[0]
        hidden = _normalised(hidden)
        runs = hidden.reshape(-1, batch.reach or hidden.shape[1], hidden.shape[2])
        back = LSTM_SCALE * self.lstms[-1](runs.flip(1))[0].flip(1).reshape(hidden.shape)
        head = functional.silu(self._affine(torch.cat([hidden, back], 2), "head"))
        parts = head.split_with_sizes([len(group.noisy) for group in batch.groups])
        return [self._leave(*pair) for pair in zip(batch.groups, parts, strict=True)]

    def tensor(self, array: object) -> Tensor:
        return torch.as_tensor(array, device=self.plain["head"].device)

    def _enter(self, group: Group) -> Tensor:
        there = self.tensor(grid_maps(group.features, self._grid)[0])
        facts = self.tensor(conditions(group.features, self._grid, group.remove_talkers))
        entry = (there @ self.plain["entry"]).flatten(0, 1)
        bias = self.plain["entry_bias"] + facts @ self.plain["conditions"]
        return functional.linear(self.tensor(group.views.steps).flatten(2), entry.T, bias)

    def _leave(self, group: Group, head: Tensor) -> Output:
        back = self.tensor(grid_maps(group.features, self._grid)[1])
        weights, bias = (self.plain["exit"] @ back).flatten(1), self.plain["exit_bias"] @ back
        outputs = functional.linear(head, weights.T, bias.flatten()).float()
        offset, slope = outputs.view(len(head), STRIDE * head.shape[1], 2, -1).unbind(2)
        logits = STEEPNESS * (offset + slope * self.tensor(group.views.excess))
        return Output(functional.logsigmoid(logits), self._affine(head, "labels").float())

    def _affine(self, inputs: Tensor, name: str) -> Tensor:
        return functional.linear(inputs, self.plain[name].T, self.plain[f"{name}_bias"])


def _normalised(hidden: Tensor) -> Tensor:
    return functional.rms_norm(hidden, [hidden.shape[2]], eps=1e-8)
