"""Noticing features of 8 kHz audio that are being read as 16 kHz.

The same number of Mel bins then covers half the band, so every formant seems too high.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.models.speech import SpeechModel
from kaldi_ns.noise.fitting import Block, fit_noise
from kaldi_ns.noise.sources import Sources
from kaldi_ns.vts.compose import overlay
from kaldi_ns.vts.engine import Engine, EngineOptions
from kaldi_ns.vts.survey import survey

_ENGINE = EngineOptions(fine_gaussians=32, channel_spread=0.6, transitions=False, frame_stride=1)
_PIECE = 500  # Frames that are fitted together.
_LEAST_FRAMES = 2000  # A few seconds of a high voice could mislead.
# Nats for each bin. A high voice in noise reaches 0.11 at 16 kHz, and must not be refused. So this
# misses much noisy speech at 8 kHz, which the networks are trained to meet unannounced.
_THRESHOLD = 0.135


def is_narrowband(
    utterances: Sequence[Floats],
    options: FeatureOptions,
    model: SpeechModel,
    has_speech: Callable[[Floats], bool],
) -> bool:
    """Whether log-Mel frames are likelier at 8 kHz. Only speech counts: a crying baby also is."""
    pieces = [x[t : t + _PIECE] for x in utterances for t in range(0, len(x) - 50, _PIECE)]
    if sum(map(len, pieces)) < _LEAST_FRAMES:
        return False
    model = model.reduced(_ENGINE.fine_gaussians)
    wide, narrow = (
        Engine(model.mapped(replace(options, sample_frequency=rate)), _ENGINE)
        for rate in (16000, 8000)
    )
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


def _fit(log_mel: Floats, engine: Engine) -> float:
    """The mean log-likelihood of the louder half, with the background and channel allowed for."""
    found = survey(log_mel)
    loudness, background = log_mel.mean(1), found.background(1, found.level.value)
    frames = log_mel[loudness >= np.median(loudness)] - np.float32(found.level.value)
    sources = Sources.unlabelled(background, len(frames))
    channel = fit_noise(engine, Block(frames, None, engine.no_channel), sources, None, 5).channel
    speech = engine.fine.model.mixture.shifted(channel.offset)
    return float(overlay(speech, background, _ENGINE.expansion).posterior(frames)[1].mean())
