"""The correction's loss: the error in what a recogniser sees, and in how much that varies.

Squared error alone makes the network hedge. Its output then varies less than clean speech does, and
a recogniser makes more errors than with no correction. So the loss also asks each cepstrum and each
delta to vary over an utterance as much as the clean one.
"""

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints, float32
from kaldi_ns.features.layout import dct_matrix

BINS = 23
_CEPSTRA = 13  # Those that recognisers usually take. The rest count less, and only as they are.
_MEAN_WEIGHT = 0.25  # Recognisers subtract the mean, so an error in it matters less.
_SPREAD_WEIGHT = np.float32(1.5)
_LEAST_VARIANCE = np.float32(0.02)

# Cepstra of clean speech shrink with their order. This scales them to about the same spread.
_ORDER = np.arange(BINS)
_SCALES = np.minimum((_ORDER + 1.3) ** 0.9, 8) / 10 * np.where(_ORDER < _CEPSTRA, 1, 0.6)
_TO_CEPSTRA = float32(dct_matrix(BINS, BINS) * _SCALES)


def cepstral_loss(change: Floats, targets: Floats, bounds: Ints) -> tuple[float, Floats]:
    """A `Loss` whose targets are the estimate to change, the clean frames and the noisy ones."""
    estimate, clean, noisy = (part.reshape(-1, BINS) for part in np.hsplit(targets, 3))
    bounds = bounds * (len(estimate) // len(change))
    lengths = np.diff(bounds)

    def means(values: Floats) -> Floats:
        return float32(np.add.reduceat(values, bounds[:-1]) / lengths[:, None])

    def centred(values: Floats) -> Floats:
        return values - means(values).repeat(lengths, axis=0)

    def with_deltas(cepstra: Floats) -> Floats:
        cepstra = centred(cepstra[:, :_CEPSTRA])
        return np.hstack([cepstra, _deltas(cepstra)])

    output = estimate + change.reshape(-1, BINS)
    ours, theirs = (float32(x @ _TO_CEPSTRA) for x in (np.minimum(output, noisy), clean))
    error = ours - theirs
    slope = _MEAN_WEIGHT * error + (1 - _MEAN_WEIGHT) * centred(error)
    value = np.vdot(slope, error)

    ours, theirs = with_deltas(ours), with_deltas(theirs)
    spread, wanted = (np.sqrt(means(x * x) + _LEAST_VARIANCE) for x in (ours, theirs))
    pull = ours * (_SPREAD_WEIGHT * (1 - wanted / spread)).repeat(lengths, axis=0)
    error = (ours - theirs)[:, _CEPSTRA:]
    value += _SPREAD_WEIGHT * np.sum(lengths @ (spread - wanted) ** 2) + np.vdot(error, error)
    # The delta filter is antisymmetric, so its transpose is its negative.
    slope[:, :_CEPSTRA] += centred(pull[:, :_CEPSTRA] - _deltas(pull[:, _CEPSTRA:] + error))

    slope = slope @ _TO_CEPSTRA.T
    # The output is never louder than the input. Past that limit, only a pull back counts.
    slope *= (output < noisy) | (slope > 0)
    return float(value) / 2, float32(slope.reshape(change.shape))


def _deltas(values: Floats) -> Floats:
    """Kaldi's deltas, doubled. They run on across sequences, alike for output and target."""
    padded = np.pad(values, ((2, 2), (0, 0)))
    return float32(0.2 * (padded[3:-1] - padded[1:-3]) + 0.4 * (padded[4:] - padded[:-4]))
