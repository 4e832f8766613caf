"""A learned correction of the model-based speech estimate."""

from dataclasses import dataclass

import numpy as np

from kaldi_ns._numeric.arrays import Floats, float32, row_maxima
from kaldi_ns.features.mel import bin_map
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.models.network import Network


@dataclass(frozen=True, eq=False)
class Correction:
    """A network that works in one Mel setting, and serves others through maps to and from it."""

    features: FeatureOptions
    network: Network

    def __call__(self, inputs: Floats, features: FeatureOptions) -> Floats:
        """(T, D) changes to the estimate, from the result of `correction_input`."""
        change = self.network(inputs).reshape(-1, self.features.bins)[: len(inputs)]
        return bin_map(self.features, features).interpolate(change)


def correction_input(
    noisy: Floats,
    speech: Floats,
    noise: Floats,
    labels: Floats,
    features: FeatureOptions,
    target: FeatureOptions,
) -> Floats:
    """What the network sees, in the `target` setting, of (T, D) values relative to the level.

    Of the (T, labels) confidences it sees only speech and any event, so it serves any label model.
    """
    convert = bin_map(features, target).convert
    noisy, speech, noise = convert(noisy), convert(speech), convert(noise)
    events = row_maxima(labels[:, 1:])[:, None]
    columns = noisy / 3 + 1, (speech - noisy) / 2, (noisy - noise) / 3, labels[:, :1], events
    return float32(np.hstack(columns).clip(-5, 5))
