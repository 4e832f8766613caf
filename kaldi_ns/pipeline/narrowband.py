"""Noticing features of 8 kHz audio that are being read as 16 kHz.

The same number of Mel bins then covers half the band, so every formant seems too high.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.models.speech import SpeechModel, channel_covariance
from kaldi_ns.vts.compose import overlay
from kaldi_ns.vts.engine import EngineOptions
from kaldi_ns.vts.survey import survey

_GAUSSIANS = 32
_PIECE = 500  # Frames that are fitted together.
_LEAST_FRAMES = 2000  # A few seconds of a high voice could mislead.
# Nats for each bin. A high voice in noise reaches 0.075 at 16 kHz, and must not be refused. So this
# misses much noisy speech at 8 kHz, which the networks are trained to meet unannounced.
_THRESHOLD = 0.1


def is_narrowband(
    utterances: Sequence[Floats],
    model: SpeechModel,
    options: FeatureOptions,
    has_speech: Callable[[Floats], bool],
) -> bool:
    """Whether log-Mel frames are likelier at 8 kHz. Only speech counts: a crying baby also is."""
    pieces = [x[t : t + _PIECE] for x in utterances for t in range(0, len(x) - 50, _PIECE)]
    if sum(map(len, pieces)) < _LEAST_FRAMES:
        return False
    model = model.reduced(_GAUSSIANS)
    wide, narrow = (model.mapped(replace(options, sample_frequency=r)) for r in (16000, 8000))
    evidence = np.array([_fit(x, narrow) - _fit(x, wide) for x in pieces]) / options.bins
    if np.median(evidence) < _THRESHOLD:
        return False  # The usual case, and so no label search is started.
    spoken = np.array([has_speech(piece) for piece in pieces])
    frames = spoken @ np.array([len(piece) for piece in pieces])
    return bool(
        frames >= _LEAST_FRAMES
        and spoken.mean() > 0.7
        and np.median(evidence[spoken]) >= _THRESHOLD
    )


def _fit(log_mel: Floats, model: SpeechModel) -> float:
    """The mean log-likelihood of the louder half, with the background and channel allowed for."""
    found = survey(log_mel)
    loudness, background = log_mel.mean(1), found.background(1, found.level.value)
    frames = log_mel[loudness >= np.median(loudness)] - np.float32(found.level.value)
    covariance, channel = channel_covariance(model.features, 0.6), np.zeros(frames.shape[1])
    for _ in range(5):
        speech = model.mixture.shifted(channel)
        noisy = overlay(speech, background, EngineOptions().expansion)
        posterior, scores = noisy.posterior(frames)
        share = np.exp(np.minimum(speech.means - noisy.means, 0))
        pulls, counts = share / noisy.variances, posterior.sum(0)
        gradient = np.sum(pulls * (posterior.T @ frames - counts[:, None] * noisy.means), 0)
        curvature = counts @ (pulls * share)
        system = np.eye(len(channel)) + covariance * curvature
        channel = np.linalg.solve(system, covariance @ (gradient + curvature * channel))
    return float(scores.mean())
