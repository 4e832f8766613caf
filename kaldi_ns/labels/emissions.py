"""Scores of the search's states: overlap models, composed for each block and scored on MFCCs."""

import numpy as np

from kaldi_ns._numeric.arrays import Bools, Floats, Ints, float32
from kaldi_ns._numeric.fastmath import exp, f32, log, plus
from kaldi_ns._numeric.jit import helper, kernel
from kaldi_ns.features.layout import dct_matrix
from kaldi_ns.labels.graph import State
from kaldi_ns.labels.lexicon import Lexicon
from kaldi_ns.labels.stretches import SPEECH
from kaldi_ns.models.labels import MAX_OVERLAP, LabelHmm, for_overlap
from kaldi_ns.models.mixture import Mixture
from kaldi_ns.vts.compose import compose_all
from kaldi_ns.vts.posteriors import largest, score_weights

CEPSTRA = 13
_PHASE, _ROUNDING = 0.05, 0.2

# A DCT of a diagonal covariance spreads its variance evenly over the cepstra. In real sounds the
# bins move together, so the level and tilt vary far more than the fine detail does.
CEPSTRAL_SPREAD = 0.35 + 6 / (1 + np.arange(CEPSTRA)) ** 1.5


class OverlapModels:
    """The mixtures of each state's sources, packed for a kernel that composes them on demand."""

    def __init__(
        self, hmms: dict[str, LabelHmm], lexicon: Lexicon, states: list[State], bins: Bools
    ) -> None:
        """`bins` says which Mel bins the features have; the rest are left out of the MFCCs."""
        numbers: dict[tuple[str, int, int], int] = {}
        self._sources = np.full((len(states), MAX_OVERLAP), -1)
        for row, state in zip(self._sources, states, strict=True):
            members = lexicon[state.entry]
            events = len(members) - (SPEECH in members)
            parts = sorted(zip(members, state.parts, strict=True), key=lambda p: p[0] == SPEECH)
            for column, (label, part) in enumerate(parts):
                key = label, part, 1 if label == SPEECH else events
                row[column] = numbers.setdefault(key, len(numbers))
        mixtures = [for_overlap(hmms[label].states[part], n) for label, part, n in numbers]
        self._bins = np.flatnonzero(bins)
        self._starts = np.cumsum([0, *map(len, mixtures)])
        self._log_weights = np.log(np.concatenate([mixture.weights for mixture in mixtures]))
        self._means, self._variances = (
            float32(np.concatenate([getattr(m, name) for m in mixtures])[:, self._bins])
            for name in ("means", "variances")
        )
        self._dct = dct_matrix(len(self._bins), min(CEPSTRA, len(self._bins)))
        spread = CEPSTRAL_SPREAD[: self._dct.shape[1], None]
        self._transforms = float32(self._dct.T), float32(self._dct.T**2 * spread)

    def log_likelihoods(self, frames: Floats, background: Mixture, wanted: Bools) -> Floats:
        """(T, S) scores of the wanted cells, and -inf elsewhere. All is relative to the level."""
        cepstra = frames[:, self._bins] @ self._dct
        design = np.hstack([cepstra, cepstra * cepstra, np.ones((len(frames), 1), np.float32)])
        return _score(
            design,
            np.ascontiguousarray(wanted.T),
            float32(background.means[:, self._bins]),
            float32(background.variances[:, self._bins]),
            self._sources,
            self._starts,
            self._log_weights,
            self._means,
            self._variances,
            *self._transforms,
        )


@kernel
def _score(
    design: Floats,
    wanted: Bools,
    background_mean: Floats,
    background_variance: Floats,
    sources: Ints,
    starts: Ints,
    log_weights: Floats,
    means: Floats,
    variances: Floats,
    to_mean: Floats,
    to_variance: Floats,
) -> Floats:
    result = np.full((len(design), len(wanted)), -np.inf, np.float32)
    rows, steps = np.empty_like(design), np.empty(len(design), np.int64)
    for state in range(len(wanted)):
        size = 0
        for t in range(len(design)):
            if wanted[state, t]:
                steps[size] = t
                for c in range(design.shape[1]):
                    rows[size, c] = design[t, c]
                size += 1
        if size == 0:
            continue
        mean, variance = _transposed(background_mean), _transposed(background_variance)
        prior = np.full(len(background_mean), -np.log(len(background_mean)), np.float32)
        for source in sources[state]:
            if source >= 0:
                part = slice(starts[source], starts[source + 1])
                mean, variance, prior = _overlaid(
                    mean, variance, prior, means[part], variances[part], log_weights[part]
                )
        shape = (1, len(to_mean), len(prior))
        weights = score_weights(
            np.dot(to_mean, mean).reshape(shape), np.dot(to_variance, variance).reshape(shape), 1.0
        )
        scores = np.dot(rows[:size], weights[0])
        for i in range(size):
            result[steps[i], state] = _log_sum(scores[i], prior)
    return result


@helper
def _transposed(values: Floats) -> Floats:
    result = np.empty((values.shape[1], values.shape[0]), np.float32)
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            result[j, i] = values[i, j]
    return result


@helper
def _overlaid(
    mean: Floats,
    variance: Floats,
    prior: Floats,
    new_mean: Floats,
    new_variance: Floats,
    new_prior: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Compose (D, L) Gaussians with a source's (K, D), giving (D, L K) and their log weights."""
    sound = _transposed(new_mean), _transposed(new_variance)
    rest = _transposed(mean), _transposed(variance)
    means, variances, _ = compose_all(sound[0], sound[1], rest[0], rest[1], _PHASE, _ROUNDING)
    olds, bins, news = means.shape
    flat, priors = np.empty((2, bins, olds, news), np.float32), np.empty(olds * news, np.float32)
    for n in range(olds):
        for k in range(news):
            priors[n * news + k] = prior[n] + new_prior[k]
        for d in range(bins):
            for k in range(news):
                flat[0, d, n, k], flat[1, d, n, k] = means[n, d, k], variances[n, d, k]
    return flat[0].reshape(bins, olds * news), flat[1].reshape(bins, olds * news), priors


@helper
def _log_sum(scores: Floats, prior: Floats) -> float:
    for k in range(len(scores)):
        scores[k] += prior[k]
    best, total = largest(scores), f32(0)
    for k in range(len(scores)):
        total = plus(total, exp(scores[k] - best))
    return float(best + log(total))
