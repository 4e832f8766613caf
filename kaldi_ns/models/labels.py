"""The acoustic side of the label recogniser: a GMM-HMM for each base label, and a detector."""

import functools
from dataclasses import dataclass

import numpy as np

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.models.mixture import Mixture
from kaldi_ns.models.network import Network

MAX_LABELS = 256
MAX_OVERLAP = 3  # Sources in one multi-label.
STEP = 4  # Frames in one step of the search.


@dataclass(frozen=True, eq=False)
class LabelHmm:
    """One sound with no background, in log-Mel frames relative to the speech's level."""

    states: tuple[Mixture, ...]
    initial: Floats  # (states,)
    transitions: Floats  # (states, states) from one step to the next, while the sound lasts
    steps: float  # How long the sound lasts on average.

    @classmethod
    def of_mixture(cls, mixture: Mixture, steps: float) -> LabelHmm:
        return cls((mixture,), np.ones(1, np.float32), np.ones((1, 1), np.float32), steps)

    @functools.cached_property
    def pooled(self) -> Mixture:
        """The Gaussians of all the states, weighted by the time spent in each."""
        shares = self.initial @ np.linalg.matrix_power(self.transitions, int(self.steps / 2) + 1)
        weights = [(share + 1e-3) * s.weights for share, s in zip(shares, self.states, strict=True)]
        return Mixture(
            float32(np.concatenate(weights) / np.sum(np.concatenate(weights))),
            np.concatenate([state.means for state in self.states]),
            np.concatenate([state.variances for state in self.states]),
        )


@dataclass(frozen=True, eq=False)
class LabelAcoustics:
    features: FeatureOptions  # The Mel setting that the search works in.
    hmms: dict[str, LabelHmm]
    detector: Network | None  # Gives the log odds of each label, in the order of `hmms`.


def for_overlap(mixture: Mixture, events: int) -> Mixture:
    """An event's mixture, cut down so that the product of several is hardly larger than one."""
    size = max(2, round(len(mixture) ** (1 / events)))
    return mixture if size >= len(mixture) else mixture.merged(mixture.grouping(size))


def detector_input(frames: Floats, background: Floats) -> Floats:
    """What the detector sees of (T, D) frames and a (D,) background, both relative to the level."""
    return np.hstack([np.maximum(frames, -14) / 4 + 1, np.clip(frames - background, -4, 12) / 3])
