"""What the gain network's errors cost. Squared error alone ranks denoisers wrongly.

Arrays are (cuts, frames, bins) log powers, relative to the speech's level.
"""

import functools
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kaldi_ns.features.layout import dct_matrix
from kaldi_ns.features.mel import bin_map, mel_bins
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.models.views import is_outline

_CEPSTRA = 13  # Those that GMM recognisers take.
_CUT_COST = 1.2  # How much more it costs to cut speech than to leave noise.
_DETAIL_ERASURE, _OUTLINE_ERASURE = 0.5, 0.1
_MEAN_WEIGHT = 0.25  # GMM recognisers subtract the mean, so an error in it matters less.
_SPREAD_WEIGHT = 4.0
_LISTENER_WEIGHT = 3.0
_OUTLINE_BINS = 0.02
_EASY = 0.1  # Under about this loss, a cut's errors stop counting more for being small.


class Listener(Protocol):
    """The hidden layers of a recogniser, for frames whose mean has been removed."""

    features: FeatureOptions

    def __call__(self, frames: Tensor) -> list[Tensor]: ...


def denoising_loss(
    output: Tensor,
    noisy: Tensor,
    wanted: Tensor,
    features: FeatureOptions,
    listener: Listener | None,
) -> Tensor:
    """The mean over cuts of the root of each one's loss, so that hopeless cuts do not rule."""
    with torch.autocast(output.device.type, enabled=False):
        erasure, bins = _erasure(output, noisy, wanted), _bin_error(output, wanted)
        if outline := is_outline(features):
            losses = (
                _cepstral_error(output, wanted) + _OUTLINE_BINS * bins + _OUTLINE_ERASURE * erasure
            )
        else:
            losses = bins + _DETAIL_ERASURE * erasure
    if listener and not outline and bin_map(features, listener.features).covered.all():
        losses = losses + _LISTENER_WEIGHT * _heard_error(output, wanted, features, listener)
    return (losses + _EASY).sqrt().mean()


def _bin_error(output: Tensor, wanted: Tensor) -> Tensor:
    """The error in each bin. Loud bins count most, and most of all where they are cut."""
    loudness = torch.sigmoid((wanted + 4) / 1.5)
    weights = 0.3 + torch.where(output < wanted, _CUT_COST, 0.7) * loudness
    errors = functional.huber_loss(output, wanted, reduction="none", delta=1.5)
    return (weights * errors).mean((1, 2))


def _erasure(output: Tensor, noisy: Tensor, wanted: Tensor) -> Tensor:
    """How far bins fall that held nothing but speech. In doubt, the network must keep a sound."""
    clear = (noisy - wanted < 0.25) & (wanted > -6)
    return (clear * (wanted - output).clamp(min=0) ** 2).mean((1, 2)) / 2


def _cepstral_error(output: Tensor, wanted: Tensor) -> Tensor:
    """The error in what a GMM recogniser sees, and in how much that varies.

    Squared error alone makes the network hedge. Its output then varies less than clean speech
    does, and such a recogniser makes more errors than with no network.
    """
    transform = _to_cepstra(output.shape[2]).to(output.device)
    ours, theirs = output @ transform, wanted @ transform
    offset = (ours - theirs).mean(1)
    ours, theirs = _with_deltas(ours), _with_deltas(theirs)
    spread, wanted_spread = ((x.square().mean(1) + 0.02).sqrt() for x in (ours, theirs))
    total = (ours - theirs).square().mean(1).sum(1) + _MEAN_WEIGHT * offset.square().sum(1)
    return (total + _SPREAD_WEIGHT * (spread - wanted_spread).square().sum(1)) / _CEPSTRA


def _heard_error(
    output: Tensor, wanted: Tensor, features: FeatureOptions, listener: Listener
) -> Tensor:
    weights = torch.from_numpy(bin_map(features, listener.features).weights).to(output.device)
    white = torch.from_numpy(mel_bins(features).white).to(output.device)
    with torch.autocast(output.device.type, enabled=False):
        ours, theirs = (torch.log((x - white).exp() @ weights) for x in (output, wanted))
    centre = theirs.mean(1, keepdim=True)
    with torch.no_grad():
        expected = listener(theirs - centre)
    pairs = zip(listener(ours - centre), expected, strict=True)
    return torch.stack([(a - b).square().mean((1, 2), dtype=torch.float32) for a, b in pairs]).mean(
        0
    )


@functools.cache
def _to_cepstra(bins: int) -> Tensor:
    """Cepstra of clean speech shrink with their order. These have about the same spread."""
    order = np.arange(min(_CEPSTRA, bins))
    scales = np.minimum((order + 1.3) ** 0.9, 8) / 10 * np.sqrt(23 / bins)
    return torch.tensor(dct_matrix(bins, len(order)) * scales, dtype=torch.float32)


def _with_deltas(cepstra: Tensor) -> Tensor:
    """Cepstra less their mean, and Kaldi's deltas, doubled."""
    x = cepstra - cepstra.mean(1, keepdim=True)
    deltas = 0.2 * (x[:, 3:-1] - x[:, 1:-3]) + 0.4 * (x[:, 4:] - x[:, :-4])
    return torch.cat([x, functional.pad(deltas, (0, 0, 2, 2))], 2)
