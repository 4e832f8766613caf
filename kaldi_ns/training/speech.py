"""Training the speech model by EM, streaming over a corpus."""

import functools
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.config.options import Options, option
from kaldi_ns.errors import InputError
from kaldi_ns.features.mel import mel_bins
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.progress import progress
from kaldi_ns.models.mixture import Mixture, Moments
from kaldi_ns.models.speech import MAX_GAUSSIANS, SpeechModel, channel_covariance
from kaldi_ns.training.spool import Spool
from kaldi_ns.vts.survey import survey

log = logging.getLogger(__name__)

_PIECE = 2000  # Frames that are normalised and scored together.
_SAMPLE = 100_000  # Frames on which the mixture is grown.
_MIN_FRAMES = 10  # For each Gaussian.
_TEMPERING = 0.75  # Flatter transitions carry over better to new voices and words.


@dataclass(frozen=True)
class SpeechTrainingOptions(Options):
    num_gaussians: int = option(128, "Gaussians of silence and speech", within=(2, MAX_GAUSSIANS))
    num_iters: int = option(6, "Passes of EM over all the data", within=(1, 1000))
    room_tone: float = option(
        33.0, "Add a floor this many dB under the speech; 0 for none", within=(0, 200)
    )
    seed: int = option(0, "Seed", within=(0, 2**63))


def train_speech_model(
    utterances: Iterable[Floats], features: FeatureOptions, options: SpeechTrainingOptions
) -> SpeechModel:
    """Train on the (frames, bins) log-Mel matrices of clean speech, which are read once."""
    rng = np.random.default_rng(options.seed)
    with Spool() as levelled, Spool() as data:
        for utterance in progress(utterances, "Reading"):
            for piece in np.array_split(utterance, -(-len(utterance) // _PIECE)):
                levelled.append(piece - survey(piece).level.value)
        if levelled.frames < _MIN_FRAMES * options.num_gaussians:
            raise InputError(
                f"{levelled.frames} frames are too few for {options.num_gaussians} Gaussians: "
                "give more speech, or lower --num-gaussians"
            )
        for piece in _equalised(levelled, features):
            if options.room_tone:
                scatter = rng.standard_normal(piece.shape) * np.sqrt(mel_bins(features).scatter)
                piece = np.logaddexp(piece, room_tone(features, options.room_tone) + scatter)
            data.append(piece)

        share = _SAMPLE / data.frames
        sample = np.concatenate([piece[rng.random(len(piece)) < share] for piece in data])
        mixture = grow_mixture(sample, options.num_gaussians, rng)
        for iteration in range(1, options.num_iters + 1):
            mixture, score = _em_step(mixture, progress(data, f"Pass {iteration}", len(data)))
            log.info(f"Pass {iteration} of {options.num_iters}: {score:.3f} for each frame")
        return SpeechModel(features, mixture, _transitions(mixture, data), _voicing(mixture))


def log_likelihood(model: SpeechModel, utterances: Iterable[Floats], tone_db: float) -> float:
    """The mean for each frame of clean speech, at its own level and over the room tone."""
    floor = room_tone(model.features, tone_db) if tone_db else -np.inf
    levelled = (
        np.logaddexp(x[:_PIECE] - survey(x[:_PIECE]).level.value, floor) for x in utterances
    )
    return float(np.concatenate([model.mixture.posterior(x)[1] for x in levelled]).mean())


def model_of_mixture(features: FeatureOptions, mixture: Mixture) -> SpeechModel:
    """A speech model, without transitions, from a mixture at any level."""
    typical = np.repeat(mixture.means, np.ceil(mixture.weights * 10_000).astype(int), axis=0)
    mixture = mixture.shifted(-survey(typical).level.value)
    transitions = np.tile(mixture.weights, (len(mixture), 1))
    return SpeechModel(features, mixture, transitions, _voicing(mixture))


def room_tone(features: FeatureOptions, below_db: float) -> Floats:
    """(bins,) log powers, relative to the speech's level, of a quiet room.

    Corpora differ most in their silence, which under noise cannot be observed. Raising the cleanest
    to one floor gives the estimate a silence to aim for.
    """
    return float32(0.3 * mel_bins(features).white - below_db * np.log(10) / 10)


def grow_mixture(frames: Floats, size: int, rng: np.random.Generator) -> Mixture:
    """Fit a mixture by splitting the heaviest Gaussians, with EM after each round."""
    mixture = Mixture.from_moments(Moments.of(frames, np.ones((len(frames), 1), np.float32)))
    while len(mixture) < size:
        split = np.argsort(-mixture.weights)[: size - len(mixture)]
        copies = np.concatenate([np.arange(len(mixture)), split])
        weights, variances = (
            (mixture.weights / np.bincount(copies))[copies],
            mixture.variances[copies],
        )
        means = mixture.means[copies] + 0.2 * np.sqrt(variances) * rng.standard_normal(
            variances.shape
        )
        mixture = Mixture(float32(weights), float32(means), variances)
        for _ in range(6):
            mixture = _em_step(mixture, np.array_split(frames, -(-len(frames) // _PIECE)))[0]
    return mixture


def _equalised(pieces: Spool, features: FeatureOptions) -> Iterator[Floats]:
    """Remove each piece's channel: the smooth part of how its loud frames differ from all."""

    def loud_sum(piece: Floats) -> tuple[Floats, float]:
        weights = np.exp(np.minimum(piece.mean(1), 0))
        return weights @ piece, float(weights.sum())

    total, count = functools.reduce(
        lambda a, b: (a[0] + b[0].astype(np.float64), a[1] + b[1]), map(loud_sum, pieces)
    )
    covariance = channel_covariance(features, 0.15)
    for piece in pieces:
        own, frames = loud_sum(piece)
        system = frames * covariance + np.eye(len(own))
        yield piece - covariance @ np.linalg.solve(system, own - frames * total / count)


def _em_step(mixture: Mixture, pieces: Iterable[Floats]) -> tuple[Mixture, float]:
    """The re-estimated mixture, and the old one's mean log-likelihood."""
    moments, total = mixture.moments(1.0), 0.0  # One frame of the old keeps starved Gaussians sane.
    for piece in pieces:
        posterior, scores = mixture.posterior(piece)
        moments, total = moments.plus(Moments.of(piece, posterior)), total + float(scores.sum())
    return Mixture.from_moments(moments), total / float(moments.counts.sum() - 1)


def _transitions(mixture: Mixture, pieces: Spool) -> Floats:
    counts = np.tile(5.0 * mixture.weights.astype(np.float64), (len(mixture), 1))
    for piece in pieces:
        posterior = mixture.posterior(piece)[0] + np.float32(1e-12)
        counts += posterior[:-1].T @ posterior[1:]
    counts **= _TEMPERING
    return float32(counts / counts.sum(1, keepdims=True))


def _voicing(mixture: Mixture) -> Floats:
    """0 for the Gaussians within 6 dB of the quiet ones in every bin, and 1 for the rest."""
    order = np.argsort(mixture.means.mean(1))
    quiet = order[: 1 + np.searchsorted(np.cumsum(mixture.weights[order]), 0.25)]
    floor = np.average(mixture.means[quiet], axis=0, weights=mixture.weights[quiet])
    return float32((mixture.means - floor).max(1) > 1.4)
