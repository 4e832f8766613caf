"""Each label's GMM-HMM, learned from mixtures: estimate the sound alone, then model it."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Bools, Floats, float32
from kaldi_ns.errors import InputError
from kaldi_ns.labels.stretches import runs
from kaldi_ns.models.labels import STEP, LabelHmm
from kaldi_ns.models.mixture import Mixture
from kaldi_ns.training.speech import grow_mixture
from kaldi_ns.vts.compose import compose, overlay
from kaldi_ns.vts.engine import EngineOptions
from kaldi_ns.vts.estimates import speech_estimate
from kaldi_ns.vts.pairs import pair_up
from kaldi_ns.vts.posteriors import Chain, posteriors

log = logging.getLogger(__name__)

_MOST_STEPS = 8000  # Of one label, that hmmlearn is given.
_MIN_STEPS = 3  # For each Gaussian.
_VARIANCE_MARGIN = 0.1  # Estimates vary less than the sound did, and new recordings vary more.


class Surveyed(NamedTuple):
    """A recording, relative to the level of its speech."""

    frames: Floats
    background: Mixture
    present: dict[str, Bools]


def train_hmms(
    recordings: list[Surveyed],
    sizes: dict[str, int],
    known: dict[str, LabelHmm],
    states: int,
    rng: np.random.Generator,
) -> dict[str, LabelHmm]:
    """The `known` HMMs, and new ones with `sizes` Gaussians in each state."""
    rough = {label: hmm.pooled for label, hmm in known.items()}
    for label, size in sizes.items():
        rough[label] = _rough_mixture(recordings, label, size, states, rng)
    hmms = dict(known)
    for label, size in sizes.items():
        sequences, steps = [], 0
        for sequence in _separated(recordings, label, rough):
            sequences.append(sequence)
            if (steps := steps + len(sequence)) > _MOST_STEPS:
                break
        hmms[label] = _fit_hmm(sequences, states, size, rng)
        log.info(f"Trained '{label}' on {len(sequences)} stretches")
    return hmms


def _rough_mixture(
    recordings: list[Surveyed], label: str, size: int, states: int, rng: np.random.Generator
) -> Mixture:
    """By subtracting the background, from the frames where the label is alone if enough are."""
    everywhere, alone = [], []
    for frames, background, present in recordings:
        excess = frames[present[label]] - background.means[0]
        sound = np.log(np.maximum(np.expm1(np.minimum(excess, 50)), 0.1)) + background.means[0]
        everywhere.append(sound)
        alone.append(sound[np.sum(list(present.values()), 0)[present[label]] == 1])
    needed, available = _MIN_STEPS * STEP * size * states, sum(map(len, everywhere))
    if available < needed:
        raise InputError(
            f"'{label}' has {available} frames in recordings with speech, and needs {needed}: "
            "give more of it, or ask for fewer Gaussians"
        )
    chosen = np.concatenate(alone if sum(map(len, alone)) > 10 * needed else everywhere)
    return grow_mixture(chosen[:: 1 + len(chosen) // 50_000], size, rng)


def _separated(
    recordings: list[Surveyed], label: str, mixtures: dict[str, Mixture]
) -> Iterator[Floats]:
    """For each stretch of a label, its estimate at each step, with all else taken as noise."""
    own, expansion = mixtures[label], EngineOptions().expansion
    columns, chain = (float32(own.means.T), float32(own.variances.T)), Chain.of(own.weights, None)
    for frames, background, present in recordings:
        others = [name for name in present if name != label]
        for start, stop in runs(present[label]):
            steps = np.arange(start, stop, STEP)
            company = [tuple(n for n in others if present[n][t])[:2] for t in steps]
            estimate = frames[steps]
            for names in set(company):
                noise, rows = background, np.array([c == names for c in company])
                for name in names:
                    noise = overlay(mixtures[name], noise, expansion)
                mixed = estimate[rows]
                composite = compose(*columns, noise.means, noise.variances, expansion)
                pairs = pair_up(mixed, np.tile(noise.weights, (len(mixed), 1)))
                weighed = posteriors(composite, pairs, chain, float32(mixed[:, :0]), 0.5)
                estimate[rows] = np.minimum(speech_estimate(mixed, composite, weighed, 0.3), mixed)
            yield estimate


def _fit_hmm(sequences: list[Floats], states: int, size: int, rng: np.random.Generator) -> LabelHmm:
    from hmmlearn.hmm import GMMHMM  # Slow to import, and only training needs it.

    frames = np.concatenate(sequences)
    # Start each state on its own range of loudness, with Gaussians grown there.
    by_loudness = np.array_split(frames[np.argsort(frames.mean(1))], states)
    starts = [grow_mixture(part, size, rng) for part in by_loudness]
    hmm = GMMHMM(
        states,
        size,
        n_iter=5,
        init_params="",
        startprob_prior=2.0,
        transmat_prior=2.0,
        weights_prior=2.0,
        means_weight=0.01,
        means_prior=frames.mean(0),
        covars_prior=0.0,
        covars_weight=0.5,
    )
    hmm.startprob_ = np.full(states, 1 / states)
    hmm.transmat_ = (np.eye(states) + 1 / states) / 2
    weights = np.array([start.weights for start in starts], np.float64)
    hmm.weights_ = weights / weights.sum(1, keepdims=True)
    hmm.means_ = np.array([start.means for start in starts], np.float64)
    hmm.covars_ = np.array([start.variances for start in starts], np.float64)
    # With priors the likelihood may dip by a hair, which hmmlearn reports as a failure.
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    hmm.fit(frames.astype(np.float64), [len(sequence) for sequence in sequences])
    mixtures = zip(hmm.weights_, hmm.means_, hmm.covars_ + _VARIANCE_MARGIN, strict=True)
    return LabelHmm(
        tuple(Mixture(*map(float32, mixture)) for mixture in mixtures),
        float32(hmm.startprob_),
        float32(hmm.transmat_),
        max(2.0, len(frames) / len(sequences)),
    )
