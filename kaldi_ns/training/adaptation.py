"""Adapting the speech model's means to each speaker by MAP, as Jitsuhiro 2008 does."""

from collections.abc import Iterable
from dataclasses import replace

from kaldi_ns.arrays import Floats, float32, generator
from kaldi_ns.blocks import windows
from kaldi_ns.models.mixture import Moments
from kaldi_ns.models.speech import SpeechModel
from kaldi_ns.suppressor import Suppressor


def adapt(
    suppressor: Suppressor, utterances: Iterable[tuple[str, str, Floats]], relevance: float
) -> SpeechModel:
    """The suppressor's speech model, with means for each speaker, in the suppressor's Mel setting.

    `utterances` are keys, speakers and log-Mel frames. They may be noisy, since the statistics are
    of the speech estimate. Each old mean is worth `relevance` frames.
    """
    model = suppressor.models.speech.mapped(suppressor.settings.features)
    moments: dict[str, Moments] = {}
    for key, speaker, log_mel in utterances:
        for window in windows(len(log_mel)):
            rng = generator(suppressor.settings.suppression.seed, key)
            analysis = suppressor.analyse(log_mel[window.own], None, suppressor.no_memory, rng)
            speech = analysis.speech - analysis.found.channel.offset
            new = Moments.of(speech, analysis.inference.posteriors.speech)
            moments[speaker] = moments[speaker].plus(new) if speaker in moments else new
    means = {
        speaker: float32((relevance * model.mixture.means + sums) / (relevance + counts[:, None]))
        for speaker, (counts, sums, _) in moments.items()
    }
    return replace(model, speakers=means)
