"""Train a model of clean speech, for --speech-model. The corpus need not fit in memory.

Usage: kaldi-ns train-speech-model [options] <feats-rspecifier> <model>
 e.g.: kaldi-ns train-speech-model --config=conf/fbank.conf scp:data/train/feats.scp speech.npz
"""

from kaldi_ns.cli.inputs import (
    EXTRACTION,
    SPENT,
    pipeline_of,
    protect_inputs,
    read_log_mel,
)
from kaldi_ns.config.parser import Values
from kaldi_ns.io.model_files import write_speech_model
from kaldi_ns.training.speech import SpeechTrainingOptions, train_speech_model

OPTIONS = [SpeechTrainingOptions, *EXTRACTION]
IGNORED = SPENT
ARGUMENTS = 2, 2


def run(values: Values, rspecifier: str, path: str) -> int:
    protect_inputs(values, [rspecifier], [path])
    options = SpeechTrainingOptions.among(values)
    features, utterances = read_log_mel(rspecifier, pipeline_of(values, True, correction=False))
    write_speech_model(path, train_speech_model((m for _, m in utterances), features, options))
    return 0
