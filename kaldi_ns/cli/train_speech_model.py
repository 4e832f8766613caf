"""Train a model of clean speech, for --speech-model. The corpus need not fit in memory.

Usage: kaldi-ns train-speech-model [options] <feats-rspecifier> <model>
 e.g.: kaldi-ns train-speech-model --config=conf/fbank.conf scp:data/train/feats.scp speech.npz
"""

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.cli.inputs import (
    EXTRACTION,
    SPENT,
    pipeline_of,
    protect_inputs,
    read_log_mel,
)
from kaldi_ns.config.parser import Values
from kaldi_ns.io.model_files import read_speech_model, write_speech_model
from kaldi_ns.training.held_out import HeldOut
from kaldi_ns.training.speech import SpeechTrainingOptions, log_likelihood, train_speech_model

OPTIONS = [SpeechTrainingOptions, *EXTRACTION]
IGNORED = SPENT
ARGUMENTS = 2, 2


def run(values: Values, rspecifier: str, path: str) -> int:
    protect_inputs(values, [rspecifier], [path])
    options = SpeechTrainingOptions.among(values)
    features, utterances = read_log_mel(rspecifier, pipeline_of(values, True, correction=False))
    held = HeldOut[Floats]()
    model = train_speech_model(held.rest(log_mel for _, log_mel in utterances), features, options)
    write_speech_model(path, model)
    models = read_speech_model().mapped(features), model
    held.judge(
        "log-likelihood", lambda items, new: log_likelihood(models[new], items, options.room_tone)
    )
    return 0
