"""Train a model of clean speech, for --speech-model. The corpus need not fit in memory.

Usage: kaldi-ns train-speech-model [options] <feats-rspecifier> <model>
 e.g.: kaldi-ns train-speech-model --config=conf/fbank.conf scp:data/train/feats.scp speech.npz
"""

from kaldi_ns.cli.parsing import Values
from kaldi_ns.cli.training_input import read_log_mel
from kaldi_ns.cli.utterances import denoiser_from, protect_inputs
from kaldi_ns.features.options import ExtractorOptions, FeatureOptions
from kaldi_ns.io.model_files import write_speech_model
from kaldi_ns.training.speech import SpeechTrainingOptions, train_speech_model

OPTIONS = [SpeechTrainingOptions, FeatureOptions, ExtractorOptions]
ARGUMENTS = 2, 2


def run(values: Values, rspecifier: str, path: str) -> int:
    protect_inputs(values, [rspecifier], [path])
    options = SpeechTrainingOptions.among(values)
    features, utterances = read_log_mel(rspecifier, denoiser_from(values, method="vts"))
    write_speech_model(path, train_speech_model((m for _, m in utterances), features, options))
    return 0
