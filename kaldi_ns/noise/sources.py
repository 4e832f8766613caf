"""What is known of a block's noise before it is estimated: a background, and labelled events."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints, float32, row_maxima
from kaldi_ns.models.labels import MAX_OVERLAP
from kaldi_ns.models.mixture import Mixture
from kaldi_ns.vts.compose import Expansion, overlay
from kaldi_ns.vts.engine import Noise

_LEAST_CONFIDENCE = 0.3  # Less likely events are not worth their cost.
_PAUSES = 0.2  # The background's weight during a sure event: a barking dog also draws breath.


class Sources(NamedTuple):
    """B Gaussians in G groups: the background, then each set of events heard over it."""

    means: Floats  # (B, D)
    variances: Floats  # (B, D)
    weights: Floats  # (B,) within the group
    group: Ints  # (B,)
    gate: Floats  # (T, G) weight of each group in each frame
    events: Sequence[tuple[int, ...]] = ((),)  # (G,) those that each group has

    @classmethod
    def unlabelled(cls, background: Mixture, frames: int) -> Sources:
        group, gate = np.zeros(len(background), np.int64), np.ones((frames, 1), np.float32)
        return cls(background.means, background.variances, background.weights, group, gate)

    @classmethod
    def labelled(
        cls,
        background: Mixture,
        events: Floats,
        model_of: Callable[[int, int], Mixture],
        expansion: Expansion,
    ) -> Sources:
        """From (T, events) confidences. `model_of(event, overlap)` gives an event's mixture."""
        heard = events >= _LEAST_CONFIDENCE
        sets = {(int(event),) for event in np.flatnonzero(heard.any(0))}
        sure = events > 0.5
        for row in {row.tobytes() for row in sure[sure.sum(1) > 1]}:
            sets.add(tuple(np.flatnonzero(np.frombuffer(row, np.bool_))[:MAX_OVERLAP].tolist()))
        steady = background.merged(np.ones((len(background), 1), np.float32))
        mixtures, gates = [background], [1 + _PAUSES - row_maxima(events)]
        events = events * heard
        for members in sorted(sets):
            mixture = steady
            for event in members:
                mixture = overlay(model_of(event, len(members)), mixture, expansion)
            mixtures.append(mixture)
            gates.append(events[:, members].prod(1))
        return cls(
            np.concatenate([mixture.means for mixture in mixtures]),
            np.concatenate([mixture.variances for mixture in mixtures]),
            np.concatenate([mixture.weights for mixture in mixtures]),
            np.repeat(np.arange(len(mixtures)), [len(mixture) for mixture in mixtures]),
            float32(np.transpose(gates)),
            [(), *sorted(sets)],
        )

    @property
    def names(self) -> list[Hashable]:
        """(B,) what each Gaussian stands for, by which it is known among other frames' sources."""
        groups = self.group.tolist()
        return [(self.events[g], b - groups.index(g)) for b, g in enumerate(groups)]

    def noise(self, stride: int = 1) -> Noise:
        """The Gaussians as they are, for every nth frame."""
        return Noise(self.means, self.variances, self.gate[::stride, self.group] * self.weights)
