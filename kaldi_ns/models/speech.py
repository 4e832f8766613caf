"""The model of clean speech: an ergodic HMM with one Gaussian in each state."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.features.mel import bin_map, mel_bins
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.models.mixture import Mixture

MAX_GAUSSIANS = 2048


@dataclass(frozen=True, eq=False)
class SpeechModel:
    """Log-Mel frames of silence and speech, relative to the level of the utterance's speech."""

    features: FeatureOptions
    mixture: Mixture
    transitions: Floats  # (Gaussians, Gaussians); each row sums to one
    voiced: Floats  # (Gaussians,) share of each that is speech, not silence
    speakers: dict[str, Floats] = field(default_factory=dict)  # Means adapted to each speaker.

    @property
    def silence(self) -> Floats:
        """(bins,) mean of the silence."""
        weights = self.mixture.weights * (1 - self.voiced + 1e-6)
        return np.asarray(weights @ self.mixture.means / weights.sum())

    def for_speaker(self, speaker: str | None) -> Self:
        """The model adapted to a speaker, or the general one if there is none."""
        means = self.speakers.get(speaker or "", self.mixture.means)
        return replace(self, mixture=replace(self.mixture, means=means), speakers={})

    def mapped(self, features: FeatureOptions) -> Self:
        """The general model, as another Mel setting would see it."""
        mixture = self.mixture.mapped(bin_map(self.features, features))
        return type(self)(features, mixture, self.transitions, self.voiced)

    def reduced(self, size: int) -> Self:
        """The model with its Gaussians merged into at most `size`."""
        if size >= len(self.mixture):
            return self
        membership = self.mixture.grouping(size)
        shares = membership * self.mixture.weights[:, None]
        shares /= shares.sum(0)
        transitions = shares.T @ self.transitions @ membership
        mixture = self.mixture.merged(membership)
        return type(self)(self.features, mixture, transitions, self.voiced @ shares)


def channel_covariance(features: FeatureOptions, spread: float) -> Floats:
    """(bins, bins) prior on how a voice and microphone differ from the model.

    Any gain is likely, and a smooth colouring whose standard deviation is `spread`.
    """
    centres = mel_bins(features).centres
    smooth = np.exp(-np.abs(centres[:, None] - centres) / 500) + 0.01 * np.eye(len(centres))
    return np.asarray(spread**2 * (smooth + 10))
