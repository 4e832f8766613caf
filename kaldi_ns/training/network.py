"""Training a `Network` by backpropagation and AdamW, in NumPy."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints, float32
from kaldi_ns._numeric.fastmath import f32
from kaldi_ns._numeric.jit import kernel
from kaldi_ns.models.network import Network
from kaldi_ns.training.progress import progress
from kaldi_ns.training.spool import Spool

log = logging.getLogger(__name__)

# From (steps, outputs), (steps, targets) and the sequences' bounds, to the summed loss and its
# gradient with respect to the outputs.
Loss = Callable[[Floats, Floats, Ints], tuple[float, Floats]]

_BATCH = 1500  # Steps.
_LEARNING_RATE = 1.5e-3
_WEIGHT_DECAY = 0.05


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


def train_network(
    start: Network, examples: Spool, loss: Loss, epochs: int, rng: np.random.Generator
) -> Network:
    """Train a copy of a network. Each example's rows are a step's inputs, and then its targets."""
    names = ("entry", "layers", "biases", "exit", "exit_bias")
    network = replace(start, **{name: getattr(start, name).copy() for name in names})
    moments = [np.zeros((2, parameter.size), np.float32) for parameter in network.parameters]
    inputs, seen, updates = len(network.entry), 0, 0
    for epoch in range(1, epochs + 1):
        total = 0.0
        for rows, bounds in _batches(examples, rng, f"Epoch {epoch}"):
            value, slopes = gradients(
                network, float32(rows[:, :inputs]), float32(rows[:, inputs:]), bounds, loss
            )
            total, seen, updates = total + value, seen + len(rows), updates + 1
            left = 1 - (seen - len(rows)) / (epochs * examples.frames)
            rate = _LEARNING_RATE * min(left, updates / 30)
            for parameter, slope, moment in zip(network.parameters, slopes, moments, strict=True):
                _adam(parameter.reshape(-1), slope.reshape(-1), moment, rate, updates)
        log.info(f"Epoch {epoch} of {epochs}: loss {total / examples.frames:.4f}")
    return network


def gradients(
    network: Network, steps: Floats, targets: Floats, bounds: Ints, loss: Loss
) -> tuple[float, list[Floats]]:
    """The loss, and its gradient with respect to each of `network.parameters`."""
    trace: list[Floats] = []
    value, slope = loss(network.forward(steps, bounds, trace), targets, bounds)
    layers, biases = np.empty_like(network.layers), np.empty_like(network.biases)
    state = (slope @ network.exit.T) * (trace[-1] > 0)
    for i in reversed(range(len(layers))):
        taps = _spread_taps(state, int(network.dilations[i]), bounds, biases[i + 1])
        np.matmul(trace[i].T, taps, out=layers[i])
        _add_where_active(state, taps @ network.layers[i].T, trace[i])
    biases[0] = state.sum(0)
    return value, [steps.T @ state, layers, biases, trace[-1].T @ slope, slope.sum(0)]


def _batches(examples: Spool, rng: np.random.Generator, what: str) -> Iterator[tuple[Floats, Ints]]:
    batch: list[Floats] = []
    for count, index in enumerate(progress(rng.permutation(len(examples)), what), 1):
        batch.append(examples[index])
        if count == len(examples) or sum(map(len, batch)) >= _BATCH:
            yield np.concatenate(batch), np.cumsum([0, *map(len, batch)])
            batch = []


@kernel
def _spread_taps(state: Floats, dilation: int, bounds: Ints, bias: Floats) -> Floats:
    """The gradients of a layer's taps, and of its `bias` in place, from that of the state."""
    width = state.shape[1]
    taps = np.empty((len(state), 3 * width), np.float32)
    bias[:] = 0
    for i in range(len(bounds) - 1):
        for t in range(bounds[i], bounds[i + 1]):
            for tap in range(3):
                reader = t + (1 - tap) * dilation
                inside = bounds[i] <= reader < bounds[i + 1]
                source, row = state[reader if inside else t], taps[t, tap * width :]
                for c in range(width):
                    row[c] = f32(inside) * source[c]
            for c in range(width):
                bias[c] += state[t, c]
    return taps


@kernel
def _add_where_active(state: Floats, slope: Floats, active: Floats) -> None:
    for t in range(len(state)):
        for c in range(state.shape[1]):
            state[t, c] += slope[t, c] * f32(active[t, c] > 0)


@kernel
def _adam(parameter: Floats, slope: Floats, moments: Floats, rate: float, updates: int) -> None:
    step = f32(rate * np.sqrt(1 - 0.99**updates) / (1 - 0.9**updates))
    for i in range(len(parameter)):
        # The small constants keep the moments of idle units from becoming slow denormals.
        moments[0, i] += f32(0.1) * (slope[i] - moments[0, i]) + f32(1e-20)
        moments[1, i] += f32(0.01) * (slope[i] * slope[i] - moments[1, i]) + f32(1e-12)
        parameter[i] *= f32(1 - rate * _WEIGHT_DECAY)
        parameter[i] -= step * moments[0, i] / np.sqrt(moments[1, i])
