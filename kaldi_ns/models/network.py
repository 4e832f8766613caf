"""A small residual network of dilated convolutions over time: one matrix product for each layer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints, float32
from kaldi_ns._numeric.fastmath import f32, sparse_product
from kaldi_ns._numeric.jit import kernel


@dataclass(frozen=True, eq=False)
class Network:
    """Works on steps of `stride` stacked frames. Each layer sees three steps, `dilation` apart."""

    stride: int
    dilations: Ints  # (layers,)
    entry: Floats  # (stride * inputs, width)
    layers: Floats  # (layers, width, 3 * width)
    biases: Floats  # (layers + 1, width)
    exit: Floats  # (width, outputs of a step)
    exit_bias: Floats  # (outputs of a step,)

    @property
    def parameters(self) -> tuple[Floats, ...]:
        return self.entry, self.layers, self.biases, self.exit, self.exit_bias

    def narrowed(self, width: int) -> Network:
        """The first units alone, with no outputs. They are whole if others stand `beside` them."""
        depth, old = self.layers.shape[:2]
        taps = self.layers.reshape(depth, old, 3, old)[:, :width, :, :width]
        return replace(
            self,
            entry=float32(self.entry[:, :width]),
            layers=float32(taps.reshape(depth, taps.shape[1], -1)),
            biases=float32(self.biases[:, :width]),
            exit=float32(self.exit[:width, :0]),
            exit_bias=self.exit_bias[:0],
        )

    def beside(self, other: Network) -> Network:
        """One network that gives this one's outputs, and then those of another as deep."""
        depth, ours, theirs = len(self.layers), self.entry.shape[1], other.entry.shape[1]
        taps = np.zeros((depth, ours + theirs, 3, ours + theirs), np.float32)
        taps[:, :ours, :, :ours] = self.layers.reshape(depth, ours, 3, ours)
        taps[:, ours:, :, ours:] = other.layers.reshape(depth, theirs, 3, theirs)
        outputs = np.pad(self.exit, ((0, theirs), (0, 0))), np.pad(other.exit, ((ours, 0), (0, 0)))
        return replace(
            self,
            entry=np.hstack([self.entry, other.entry]),
            layers=taps.reshape(depth, ours + theirs, -1),
            biases=np.hstack([self.biases, other.biases]),
            exit=np.hstack(outputs),
            exit_bias=np.r_[self.exit_bias, other.exit_bias],
        )

    def __call__(self, frames: Floats, past: Past | None = None) -> Floats:
        """(steps, outputs) from (frames, inputs)."""
        return self.hidden(stacked(frames, self.stride), past) @ self.exit + self.exit_bias

    def hidden(self, steps: Floats, past: Past | None = None) -> Floats:
        """(steps, width) activations of the last layer."""
        state = steps @ self.entry
        state += self.biases[0]
        active = np.maximum(state, 0)
        for layer, dilation in enumerate(self.dilations.tolist()):
            taps = _taps(active, self.layers[layer])
            if past:
                taps = past.before(taps, layer, dilation, self.stride)
            active = _add_taps(state, taps, self.biases[layer + 1], dilation)
        return active


class Past:
    """What each layer made of the last steps of live input, so that they need not come again."""

    def __init__(self) -> None:
        self.own = 0  # The frames of the next call that will not be in the one after it.
        self._taps: dict[int, Floats] = {}

    def before(self, taps: Floats, layer: int, dilation: int, stride: int) -> Floats:
        """A layer's taps, after those of as many earlier steps as it can see."""
        earlier = self._taps.get(layer, taps[:0])
        taps = np.concatenate([earlier, taps])
        self._taps[layer] = taps[: len(earlier) + self.own // stride][-dilation:]
        return taps


def new_network(
    inputs: int,
    outputs: int,
    stride: int,
    width: int,
    dilations: Sequence[int],
    rng: np.random.Generator,
) -> Network:
    """A random network that gives zeros, with `inputs` for each frame and `outputs` each step."""
    depth = len(dilations)
    return Network(
        stride,
        np.array(dilations),
        float32(rng.normal(0, (stride * inputs) ** -0.5, (stride * inputs, width))),
        float32(rng.normal(0, (3 * width * depth) ** -0.5, (depth, width, 3 * width))),
        np.zeros((depth + 1, width), np.float32),
        np.zeros((width, outputs), np.float32),
        np.zeros(outputs, np.float32),
    )


def stacked(frames: Floats, stride: int) -> Floats:
    """(steps, stride * columns), with the last frame repeated to fill the last step."""
    if short := -len(frames) % stride:
        frames = np.concatenate([frames, frames[-1:].repeat(short, axis=0)])
    return frames.reshape(-1, stride * frames.shape[1])


@kernel
def _taps(active: Floats, weights: Floats) -> Floats:
    """active @ weights. In a trained network most units are off, so skipping them beats BLAS."""
    taps = np.empty((len(active), weights.shape[1]), np.float32)
    rows = np.empty(len(weights), np.uint32)
    for t in range(len(active)):
        sparse_product(active[t], weights, active[t], f32(0), rows, taps[t])
    return taps


@kernel
def _add_taps(state: Floats, taps: Floats, bias: Floats, dilation: int) -> Floats:
    """Add each step's three taps to the state, and return it rectified. Taps may start earlier."""
    width, active = state.shape[1], np.empty_like(state)
    for t in range(len(state)):
        at = t + len(taps) - len(state)
        has_past, has_future = at >= dilation, at + dilation < len(taps)
        past, now = taps[at - dilation * has_past, :width], taps[at, width : 2 * width]
        future = taps[at + dilation * has_future, 2 * width :]
        for c in range(width):
            state[t, c] += bias[c] + now[c] + f32(has_past) * past[c] + f32(has_future) * future[c]
            active[t, c] = max(state[t, c], f32(0))
    return active
