"""When each sound begins and ends in live input."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints
from kaldi_ns._numeric.fastmath import f32, log
from kaldi_ns._numeric.jit import kernel
from kaldi_ns.labels.stretches import SPEECH

_SUREST = 0.05  # No frame counts as surer than this, so a change takes at least seven of them.
_SWITCH = 7 * math.log((1 - _SUREST) / _SUREST) - 1
# Speech spans the pauses in a turn, so after its last word its chance stays near a half for long.
SURE_SPEECH = 0.75  # So only a chance beyond this counts for it.


class Change(NamedTuple):
    """A label begins or ends, `time` seconds after the start of the stream."""

    time: float
    label: str
    begins: bool


def least_chances(labels: Sequence[str]) -> Floats:
    """The chance beyond which each label counts as heard."""
    return np.array([SURE_SPEECH if name == SPEECH else 0.5 for name in labels], np.float32)


class ChangeFinder:
    """The Viterbi search of an on-off chain for each label, which answers as soon as it is sure.

    A state gives way once the evidence against it, since it last led, outweighs a switch.
    """

    def __init__(self, labels: Sequence[str], shift: float) -> None:
        self._labels, self._shift, self._frames = labels, shift, 0
        self._states = np.zeros((2, len(labels)), np.int64)  # Whether on; when it last led.
        self._doubt = np.zeros(len(labels), np.float32)
        bars = least_chances(labels)
        self._odds = bars / (1 - bars)

    def accept(self, chances: Floats) -> list[Change]:
        """The changes that the next (frames, labels) probabilities settle."""
        found = _follow(chances, self._odds, self._frames, self._states, self._doubt)
        self._frames += len(chances)
        return [self._change(frame, label, bool(on)) for frame, label, on in found.tolist()]

    def finish(self) -> list[Change]:
        sounding, self._states[0] = np.flatnonzero(self._states[0]).tolist(), 0
        return [self._change(self._frames, label, False) for label in sounding]

    def _change(self, frame: int, label: int, begins: bool) -> Change:
        return Change(round(frame * self._shift, 6), self._labels[label], begins)


@kernel
def _follow(chances: Floats, odds: Floats, earlier: int, states: Ints, doubt: Floats) -> Ints:
    found, count = np.empty((chances.size, 3), np.int64), 0
    for t in range(len(chances)):
        for i in range(len(doubt)):
            chance = chances[t, i] / (chances[t, i] + odds[i] * (f32(1) - chances[t, i]))
            chance = min(max(chance, f32(_SUREST)), f32(1 - _SUREST))
            against = log(chance / (f32(1) - chance)) * f32(1 - 2 * states[0, i])
            doubt[i] = max(doubt[i] + against, f32(0))
            if doubt[i] > _SWITCH:
                states[0, i], doubt[i] = 1 - states[0, i], 0
                found[count, 0], found[count, 1], found[count, 2] = states[1, i], i, states[0, i]
                count += 1
            if doubt[i] == 0:
                states[1, i] = earlier + t + 1
    return found[:count]
