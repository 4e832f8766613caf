"""The correction of format version 1, which a user may have stored. Its successor is `gains`."""

from dataclasses import dataclass

import numpy as np

from kaldi_ns._numeric.arrays import Floats, float32, row_maxima
from kaldi_ns.features.mel import bin_map
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.models.network import Network, Past

# The options of the estimates that these networks learned to correct.
TRAINED_UNDER = {"iterations": 2, "coarse_gaussians": 16, "fine_gaussians": 64, "noise_beam": 0.0}
TRAINED_UNDER |= {"concentration": 1.0}


@dataclass(frozen=True, eq=False)
class Correction:
    """A network that predicts the error left in a model-based estimate of the speech."""

    features: FeatureOptions
    network: Network

    def __call__(
        self,
        noisy: Floats,
        speech: Floats,
        noise: Floats,
        labels: Floats,
        features: FeatureOptions,
        past: Past | None,
    ) -> Floats:
        """(T, D) changes to the estimate, from (T, D) values relative to the speech's level."""
        convert = bin_map(features, self.features).convert
        noisy, speech, noise = convert(noisy), convert(speech), convert(noise)
        events = row_maxima(labels[:, 1:])[:, None]
        columns = noisy / 3 + 1, (speech - noisy) / 2, (noisy - noise) / 3, labels[:, :1], events
        change = self.network(float32(np.hstack(columns).clip(-5, 5)), past)
        change = change.reshape(-1, self.features.bins)[: len(noisy)]
        return bin_map(self.features, features).interpolate(change)
