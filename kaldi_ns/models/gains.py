"""The gain network: how far to lower each bin, and which sounds are heard.

Two LSTMs run forward over steps of two frames, and one runs back over what they found. Only that
one looks ahead, so live input can give it any number of later steps, or none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints
from kaldi_ns._numeric.fastmath import exp, f32, log, plus
from kaldi_ns._numeric.jit import inner, kernel
from kaldi_ns._numeric.products import Layer, add_product, new_scratch
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.models.restraint import Restraint
from kaldi_ns.models.views import CONDITIONS, STRIDE, VIEWS, Viewer, conditions, grid_maps

FORWARD_LAYERS = 2
LSTM_SCALE = 2.0  # Brings an LSTM's output to about the size of its input.
STEEPNESS = 3.0  # Nats of gain for each unit of the output, where the gain is deep.


@dataclass(frozen=True, eq=False)
class GainNetwork:
    """Weights for one fine Mel setting. Maps to and from it are folded in to serve any other."""

    features: FeatureOptions
    labels: tuple[str, ...]
    weights: dict[str, Floats]  # As `shapes` gives them.

    @property
    def width(self) -> int:
        return len(self.weights["entry_bias"])


def shapes(bins: int, width: int, labels: int) -> dict[str, tuple[int, ...]]:
    """Each array of a network. The last LSTM runs back, and gates are in PyTorch's order."""
    lstms = FORWARD_LAYERS + 1
    return {
        "entry": (VIEWS, bins, width),
        "conditions": (CONDITIONS, width),
        "entry_bias": (width,),
        "expand": (width, width),
        "expand_bias": (width,),
        "contract": (width, width),
        "contract_bias": (width,),
        "lstm_inputs": (lstms, width, 4 * width),
        "lstm_states": (lstms, width, 4 * width),
        "lstm_biases": (lstms, 4 * width),
        "head": (2 * width, 2 * width),
        "head_bias": (2 * width,),
        "exit": (2 * width, 2 * STRIDE, bins),  # For each frame, an offset and then a slope.
        "exit_bias": (2 * STRIDE, bins),
        "labels": (2 * width, labels),
        "labels_bias": (labels,),
    }


class Verdict(NamedTuple):
    """What a suppressor says of some frames."""

    gains: Floats  # (frames, bins) log power gains
    chances: Floats  # (frames, labels) probabilities, that of speech first

    @classmethod
    def joined(cls, parts: Sequence[Verdict]) -> Verdict:
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


class Prepared:
    """A network made ready for one feature setting. Threads can share it."""

    def __init__(
        self,
        network: GainNetwork,
        features: FeatureOptions,
        remove_talkers: bool,
        restraint: float = 0.0,
    ) -> None:
        self.restraint = float(restraint)
        w, (there, back) = network.weights, grid_maps(features, network.features)
        self.features, self.width, self.labels = features, network.width, network.labels
        facts = conditions(features, network.features, remove_talkers)
        entry = (there @ w["entry"]).reshape(-1, self.width)
        self.entry = Layer.of(entry, w["entry_bias"] + facts @ w["conditions"])
        self.lstms = [
            (Layer.of(inputs, bias), Layer.of(states, bias))
            for inputs, states, bias in zip(
                w["lstm_inputs"], w["lstm_states"], w["lstm_biases"], strict=True
            )
        ]
        self.expand, self.contract, self.head = (
            Layer.of(w[name], w[f"{name}_bias"]) for name in ("expand", "contract", "head")
        )
        self.exit = Layer.of(
            np.hstack(
                [(w["exit"].reshape(-1, len(back)) @ back).reshape(2 * self.width, -1), w["labels"]]
            ),
            np.r_[(w["exit_bias"] @ back).ravel(), w["labels_bias"]],
        )


class Run:
    """A network's state on one recording.

    It answers for `hop` steps at a time, once it has `ahead` more. Where those fall depends only
    on the count of frames, so how the frames are divided into chunks changes nothing. The defaults
    are for an utterance that is at hand whole.
    """

    def __init__(self, network: Prepared, hop: int = 500, ahead: int = 50) -> None:
        self._network, self._hop, self._ahead = network, hop, ahead
        self._viewer, bins = Viewer(network.features), network.features.bins
        self._restraint = (
            Restraint(network.features, network.restraint) if network.restraint else None
        )
        self._states = np.zeros((FORWARD_LAYERS, 2, network.width), np.float32)
        self._unread: Floats = np.empty((0, bins), np.float32)
        # Of the steps that have been read, and not yet answered for:
        self._frames = self._excess = self._unread
        self._hidden = np.empty((0, network.width), np.float32)

    @property
    def wanted(self) -> int:
        """The frames that must come before the next answer."""
        return STRIDE * (self._hop + self._ahead - len(self._hidden)) - len(self._unread)

    def whole(self, log_mel: Floats) -> Verdict:
        """Answer for all of some frames that are at hand together."""
        self._viewer.preview(log_mel)
        return Verdict.joined([*self.accept(log_mel), *self.drain()])

    def accept(self, log_mel: Floats) -> list[Verdict]:
        """Take (frames, bins) log powers, and give the verdicts that are now ready."""
        frames = np.concatenate([self._unread, log_mel]) if len(self._unread) else log_mel
        verdicts, self._unread = [], frames[:0]
        while len(frames) >= (wanted := self.wanted):
            self._read(frames[:wanted])
            frames = frames[wanted:]
            verdicts.append(self._answer(self._hop))
        self._unread = frames.copy()
        return verdicts

    def drain(self) -> list[Verdict]:
        """Answer for every frame so far. More may follow."""
        frames, self._unread = self._unread, self._unread[:0]
        if not len(frames) + len(self._hidden):
            return []
        if spare := -len(frames) % STRIDE:
            frames = np.concatenate([frames, frames[-1:].repeat(spare, axis=0)])
        self._read(frames)
        gains, chances = self._answer(len(self._hidden))
        return [Verdict(gains[: len(gains) - spare], chances[: len(gains) - spare])]

    def _read(self, frames: Floats) -> None:
        network, views = self._network, self._viewer(frames)
        hidden = network.entry(views.steps.reshape(-1, VIEWS * frames.shape[1]))
        hidden += network.contract(_silu(network.expand(_normalised(hidden))))
        for (inputs, states), state in zip(network.lstms, self._states, strict=False):
            hidden += _lstm(inputs(_normalised(hidden)), states.tiles, states.scales, state, False)
        self._hidden = np.concatenate([self._hidden, _normalised(hidden)])
        self._excess = np.concatenate([self._excess, views.excess])
        if self._restraint:
            self._frames = np.concatenate([self._frames, frames])
            self._restraint.hear(views.excess)

    def _answer(self, steps: int) -> Verdict:
        network, hidden, (inputs, states) = self._network, self._hidden, self._network.lstms[-1]
        fresh = np.zeros((2, network.width), np.float32)
        back = _lstm(inputs(hidden), states.tiles, states.scales, fresh, True)
        head = network.head(np.concatenate([hidden[:steps], back[:steps]], axis=1))
        gains, chances = _gains(network.exit(_silu(head)), self._excess)
        if self._restraint:
            self._restraint.apply(self._frames, gains, chances)
            self._frames = self._frames[len(gains) :]
        self._hidden, self._excess = hidden[steps:], self._excess[len(gains) :]
        return Verdict(gains, chances)


@kernel
def _lstm(gates: Floats, tiles: Ints, scales: Floats, state: Floats, backward: bool) -> Floats:
    """(steps, width) outputs, from the inputs' share of the gates. The state is carried on."""
    steps, width = len(gates), state.shape[1]
    outputs, scratch = np.empty((steps, width), np.float32), new_scratch(tiles, 1)
    output, cell = state[0], state[1]
    for i in range(steps):
        t = steps - 1 - i if backward else i
        add_product(state[:1], tiles, scales, gates[t : t + 1], scratch)
        admit, keep = gates[t, :width], gates[t, width : 2 * width]
        news, show = gates[t, 2 * width : 3 * width], gates[t, 3 * width :]
        for j in range(width):
            # The small constant keeps a cell that is forgetting from becoming a slow denormal.
            kept = _sigmoid(keep[j]) * cell[j] + f32(1e-12)
            cell[j] = kept + _sigmoid(admit[j]) * _tanh(news[j])
        for j in range(width):
            output[j] = _sigmoid(show[j]) * _tanh(cell[j])
        for j in range(width):
            outputs[t, j] = f32(LSTM_SCALE) * output[j]
    return outputs


@kernel
def _normalised(rows: Floats) -> Floats:
    """Each row with a mean square of one."""
    result = np.empty_like(rows)
    for t in range(len(rows)):
        squares = f32(1e-6)
        for j in range(rows.shape[1]):
            squares = plus(squares, rows[t, j] * rows[t, j])
        factor = np.sqrt(f32(rows.shape[1]) / squares)
        for j in range(rows.shape[1]):
            result[t, j] = rows[t, j] * factor
    return result


@kernel
def _silu(rows: Floats) -> Floats:
    """x sigmoid(x), in place."""
    for t in range(len(rows)):
        for j in range(rows.shape[1]):
            rows[t, j] *= _sigmoid(rows[t, j])
    return rows


@inner
def _sigmoid(x: float) -> float:
    return f32(1) / (f32(1) + exp(min(-x, f32(20))))  # type: ignore[no-any-return]


@inner
def _tanh(x: float) -> float:
    return f32(2) * _sigmoid(f32(2) * x) - f32(1)  # type: ignore[no-any-return]


@kernel
def _gains(outputs: Floats, excess: Floats) -> tuple[Floats, Floats]:
    """A `Verdict`. Gains are sigmoids of offset + slope * excess, and so can follow harmonics."""
    bins = excess.shape[1]
    gains = np.empty((STRIDE * len(outputs), bins), np.float32)
    log_odds = outputs[:, 2 * STRIDE * bins :]
    chances = np.empty((len(gains), log_odds.shape[1]), np.float32)
    for t in range(len(gains)):
        for i in range(chances.shape[1]):
            chances[t, i] = _sigmoid(log_odds[t // STRIDE, i])
        offset = outputs[t // STRIDE, t % STRIDE * 2 * bins :]
        slope = offset[bins:]
        for d in range(bins):
            x = f32(-STEEPNESS) * (offset[d] + slope[d] * excess[t, d])
            gains[t, d] = -max(x, f32(0)) - log(f32(1) + exp(-abs(x)))
    return gains, chances
