"""A bound on the gains, so that speech is never erased.

The model-based methods take speech to be near the level of a block's loudest sound, and would
explain a quieter voice as noise. So a bin that stands well above its surroundings is kept, where
those lie far enough under the loudest sound to leave room for such a voice.
"""

import numpy as np

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns._numeric.fastmath import f32
from kaldi_ns._numeric.jit import helper, kernel

_STEP = 5  # Frames that are averaged.
_REACH = 15  # Steps on each side in which the floor is sought.
_SLOPE = 3.0  # Nats that a bin may fall for each that it lacks of the margin.
_PLAY = 0.5  # Nats that any bin may fall.
# A fragment may be speech throughout, so its floor is in doubt until it has this many frames.
_FRAGMENT, _ENOUGH = 35, 80
_CONTEXT = 100  # Frames, from which on the network is trusted whatever it says.
_FRAGMENT_MARGIN = 3.0
ROOM_FOR_A_VOICE = 7.5  # Nats.


def spare_fragment(log_mel: Floats, gains: Floats) -> None:
    """Bound any suppressor's gains, in place, if an utterance is too short to judge by."""
    if (doubt := min((_CONTEXT - len(log_mel)) / (_CONTEXT - _ENOUGH), 1)) > 0:
        gains += doubt * np.maximum(least_gains(log_mel, _FRAGMENT_MARGIN, 0.0) - gains, 0)


@kernel
def least_gains(log_mel: Floats, margin: float, room: float) -> Floats:
    """(T, D) log gains under which nothing may go.

    Bins `margin` nats above the floor are kept, where the floor is `room` nats under the peak.
    A fragment needs neither in full, since its floor may be speech.
    """
    frames, bins = log_mel.shape
    steps = np.zeros((max(frames // _STEP, 1), bins), np.float32)
    for t in range(min(len(steps) * _STEP, frames)):
        for d in range(bins):
            steps[t // _STEP, d] += log_mel[t, d] / f32(min(_STEP, frames))
    # The highest of the nearby minima follows a jump in level, which a minimum alone would not.
    floors = _negated_minima(_negated_minima(steps))
    margin *= min(max((frames - _FRAGMENT) / (_ENOUGH - _FRAGMENT), -0.2), 1.0)
    room *= min(max((frames - _ENOUGH) / (_CONTEXT - _ENOUGH), 0.0), 1.0)
    cramped = np.maximum(_levels(floors) + f32(room) - _levels(steps).max(), f32(0))
    least = np.empty_like(log_mel)
    for t in range(frames):
        step = min(t // _STEP, len(steps) - 1)
        for d in range(bins):
            lack = max(floors[step, d] + f32(margin) - log_mel[t, d], f32(0)) + cramped[step]
            least[t, d] = -f32(_SLOPE) * lack - f32(_PLAY)
    return least


@helper
def _levels(steps: Floats) -> Floats:
    """The mean of each row's bins, which a loud hum sways less than it would their sum."""
    levels: Floats = steps.sum(1) / f32(steps.shape[1])
    return levels


@helper
def _negated_minima(steps: Floats) -> Floats:
    result = np.full_like(steps, -np.inf)
    for i in range(len(steps)):
        for near in range(max(i - _REACH, 0), min(i + _REACH + 1, len(steps))):
            for d in range(steps.shape[1]):
                result[i, d] = max(result[i, d], -steps[near, d])
    return result
