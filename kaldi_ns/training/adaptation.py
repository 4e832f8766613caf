"""Adapting the speech model's means to each speaker by MAP, as Jitsuhiro 2008 does."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from kaldi_ns._numeric.arrays import Floats, float32, generator
from kaldi_ns.models.mixture import Moments
from kaldi_ns.models.speech import SpeechModel
from kaldi_ns.pipeline.blocks import windows
from kaldi_ns.pipeline.suppressor import Suppressor


def adapt(
    suppressor: Suppressor, utterances: Iterable[tuple[str, str, Floats]], relevance: float
) -> SpeechModel:
    """The suppressor's speech model, with means for each speaker, in the suppressor's Mel setting.

    `utterances` are keys, speakers and log-Mel frames. They may be noisy, since the statistics are
    of the speech estimate. Each old mean is worth `relevance` frames.
    """
    model = suppressor.models.speech.mapped(suppressor.settings.features)
    moments: dict[str, Moments] = {}
    channels: dict[str, Floats] = {}  # Sums over frames, and then their count.
    for key, speaker, log_mel in utterances:
        for window in windows(log_mel):
            rng = generator(suppressor.settings.suppression.seed, key)
            analysis = suppressor.analyse(log_mel[window.own], None, suppressor.no_memory, rng)
            channel = analysis.found.channel.offset
            channels.setdefault(speaker, np.zeros(len(channel) + 1))[:] += (
                window.advance * np.r_[channel, 1]
            )
            new = Moments.of(analysis.speech - channel, analysis.inference.posteriors.speech)
            moments[speaker] = moments[speaker].plus(new) if speaker in moments else new
    means = {}
    for speaker, (counts, sums, _) in moments.items():
        # The speaker's usual channel moves every Gaussian, even one that they never used.
        adapted = (relevance * model.mixture.means + sums) / (relevance + counts[:, None])
        means[speaker] = float32(adapted + channels[speaker][:-1] / channels[speaker][-1])
    return replace(model, speakers=means)
