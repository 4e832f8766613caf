"""Adapting the speech model's means to each speaker by MAP, as Jitsuhiro 2008 does."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.models.mixture import Moments
from kaldi_ns.models.speech import SpeechModel
from kaldi_ns.pipeline.core import Pipeline
from kaldi_ns.pipeline.suppressor import Known


def adapt(
    pipeline: Pipeline,
    features: FeatureOptions,
    utterances: Iterable[tuple[str, str, Floats]],
    relevance: float,
) -> SpeechModel:
    """The pipeline's speech model in the setting `features`, with means for each speaker.

    `utterances` are keys, speakers and log-Mel frames. They may be noisy, since the statistics are
    of the speech estimate. Each old mean is worth `relevance` frames.
    """
    model = pipeline.models.speech.mapped(features)
    moments: dict[str, Moments] = {}
    channels: dict[str, Floats] = {}  # Sums over frames, and then their count.
    for key, speaker, log_mel in utterances:
        for window, analysis in pipeline.utterance(features, key).mixture.analyses(
            log_mel, Known()
        ):
            channel, own = analysis.found.channel.offset, window.inner
            channels.setdefault(speaker, np.zeros(len(channel) + 1))[:] += (
                window.advance * np.r_[channel, 1]
            )
            posterior = analysis.inference.posteriors.speech
            new = Moments.of(analysis.speech[own] - channel, posterior[own])
            moments[speaker] = moments[speaker].plus(new) if speaker in moments else new
    means = {}
    for speaker, (counts, sums, _) in moments.items():
        # The speaker's usual channel moves every Gaussian, even one that they never used.
        adapted = (relevance * model.mixture.means + sums) / (relevance + counts[:, None])
        means[speaker] = float32(adapted + channels[speaker][:-1] / channels[speaker][-1])
    return replace(model, speakers=means)


def fit(
    pipeline: Pipeline,
    model: SpeechModel,
    utterances: Iterable[tuple[str, str, Floats]],
    adapted: bool,
) -> float:
    """The mean log-likelihood of a frame of the estimated speech, with or without adaptation."""
    scores = [
        model.for_speaker(speaker if adapted else None).mixture.posterior(analysis.speech)[1]
        for key, speaker, log_mel in utterances
        for _, analysis in pipeline.utterance(model.features, key).mixture.analyses(
            log_mel, Known()
        )
    ]
    return float(np.concatenate(scores).mean())
