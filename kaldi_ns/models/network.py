"""A small residual network of dilated convolutions over time: one matrix product for each layer."""

from dataclasses import dataclass

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints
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

    def __call__(self, frames: Floats) -> Floats:
        """(steps, outputs) from (frames, inputs)."""
        steps = stacked(frames, self.stride)
        return self.forward(steps, np.array([0, len(steps)]))

    def forward(self, steps: Floats, bounds: Ints, trace: list[Floats] | None = None) -> Floats:
        """Run sequences that lie end to end between `bounds`. `trace` gains the activations."""
        state = steps @ self.entry
        state += self.biases[0]
        active = np.maximum(state, 0)
        for weights, bias, dilation in zip(
            self.layers, self.biases[1:], self.dilations, strict=True
        ):
            if trace is not None:
                trace.append(active)
            active = _add_taps(state, taps_of(active, weights), bias, int(dilation), bounds)
        if trace is not None:
            trace.append(active)
        return active @ self.exit + self.exit_bias


def stacked(frames: Floats, stride: int) -> Floats:
    """(steps, stride * columns), with the last frame repeated to fill the last step."""
    if short := -len(frames) % stride:
        frames = np.concatenate([frames, frames[-1:].repeat(short, axis=0)])
    return frames.reshape(-1, stride * frames.shape[1])


@kernel
def taps_of(active: Floats, weights: Floats) -> Floats:
    """active @ weights. In a trained network most units are off, so skipping them beats BLAS."""
    taps = np.empty((len(active), weights.shape[1]), np.float32)
    rows = np.empty(len(weights), np.uint32)
    for t in range(len(active)):
        sparse_product(active[t], weights, active[t], f32(0), rows, taps[t])
    return taps


@kernel
def _add_taps(state: Floats, taps: Floats, bias: Floats, dilation: int, bounds: Ints) -> Floats:
    """Add each step's three taps to the state, and return the state rectified."""
    width, active = state.shape[1], np.empty_like(state)
    for i in range(len(bounds) - 1):
        for t in range(bounds[i], bounds[i + 1]):
            has_past, has_future = t - dilation >= bounds[i], t + dilation < bounds[i + 1]
            past, now = taps[t - dilation * has_past, :width], taps[t, width : 2 * width]
            future = taps[t + dilation * has_future, 2 * width :]
            for c in range(width):
                state[t, c] += (
                    bias[c] + now[c] + f32(has_past) * past[c] + f32(has_future) * future[c]
                )
                active[t, c] = max(state[t, c], f32(0))
    return active
