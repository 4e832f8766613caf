"""Adapt a speech model to each speaker, by MAP. The speech may be clean or noisy.

Usage: kaldi-ns adapt-speech-model --utt2spk=<rspecifier> [options] <feats-rspecifier> <model>
 e.g.: kaldi-ns adapt-speech-model --utt2spk=ark:utt2spk scp:feats.scp adapted.npz
       kaldi-ns denoise-feats --speech-model=adapted.npz --utt2spk=ark:utt2spk scp:feats.scp ark:-
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.cli.inputs import (
    EXTRACTION,
    SPENT,
    pipeline_of,
    protect_inputs,
    read_log_mel,
)
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import InputError
from kaldi_ns.io.model_files import write_speech_model
from kaldi_ns.io.text_tables import read_words
from kaldi_ns.models.speech import MAX_GAUSSIANS
from kaldi_ns.pipeline.settings import DENOISING
from kaldi_ns.training.adaptation import adapt, fit
from kaldi_ns.training.held_out import HeldOut

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AdaptationOptions(Options):
    relevance: float = option(16.0, "Frames that each unadapted mean is worth", within=(0.01, 1e6))


OPTIONS = [AdaptationOptions, *DENOISING, *EXTRACTION]
IGNORED = SPENT | {
    "correction",
    "correction_model",
    "max_attenuation",
    "mix_back",
    "model",
    "restraint",
    "strength",
    "allow_gain",
}
ARGUMENTS = 2, 2


def run(values: Values, rspecifier: str, path: str) -> int:
    protect_inputs(values, [rspecifier], [path])
    relevance = AdaptationOptions.among(values).relevance
    pipeline = pipeline_of(values, correction=False, fine_gaussians=MAX_GAUSSIANS)
    if not (table := pipeline.settings.speakers.utt2spk):
        raise InputError("Give the speakers with --utt2spk")
    speakers, heard = read_words(table), set[str]()
    features, utterances = read_log_mel(rspecifier, pipeline)

    def with_speakers() -> Iterator[tuple[str, str, Floats]]:
        for key, log_mel in utterances:
            if key in speakers:
                yield key, speakers[key], log_mel
                heard.add(speakers[key])
            else:
                log.warning(f"Skipping {key}: it is not in {table}")

    held = HeldOut[tuple[str, str, Floats]]()
    # A speaker's first utterance is never held out, since it may be the only one.
    rest = held.rest(with_speakers(), lambda utterance: utterance[1] in heard)
    model = adapt(pipeline, features, rest, relevance)
    if not model.speakers:
        raise InputError(f"{table} has none of the utterances")
    write_speech_model(path, model)
    log.info(f"Adapted to {len(model.speakers)} speakers")
    held.judge("log-likelihood", lambda items, new: fit(pipeline, model, items, new))
    return 0
