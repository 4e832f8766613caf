"""Make a speech model from a Kaldi DiagGmm of clean log filter banks.

Usage: kaldi-ns import-gmm [options] <gmm-rxfilename> <model>
 e.g.: kaldi-ns import-gmm --config=conf/fbank.conf fbank.dubm speech.npz

A recipe's final.dubm is trained on normalised or transformed features, and cannot serve.
"""

import numpy as np

from kaldi_ns.cli.inputs import (
    EXTRACTION,
    protect_inputs,
)
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import InputError
from kaldi_ns.features.checks import options_for_width
from kaldi_ns.features.layout import layout_of
from kaldi_ns.features.options import ExtractorOptions, FeatureOptions, SpeakerOptions
from kaldi_ns.io.diag_gmm import parse_diag_gmm
from kaldi_ns.io.model_files import write_speech_model
from kaldi_ns.io.specifiers import open_input
from kaldi_ns.training.speech import model_of_mixture

OPTIONS = EXTRACTION
IGNORED = ExtractorOptions.names() | SpeakerOptions.names()
ARGUMENTS = 2, 2


def run(values: Values, rxfilename: str, path: str) -> int:
    protect_inputs(values, [rxfilename], [path])
    with open_input(rxfilename) as stream:
        try:
            mixture = parse_diag_gmm(stream.read())
        except InputError as error:
            raise InputError(f"{rxfilename}: {error}") from None
    features = options_for_width(FeatureOptions.among(values), mixture.means.shape[1])
    if mixture.means.shape[1] != features.bins or not layout_of(features).is_plain:
        raise InputError(
            f"{rxfilename} has {mixture.means.shape[1]} dimensions; it needs to model only the "
            f"{features.bins} log filter banks that the options give"
        )
    # Filter banks rise and fall together, and their mean has a shape. Other features lack one.
    average = mixture.weights @ mixture.means
    centred = mixture.means - average
    together = np.sum(mixture.weights @ (centred[:, 1:] * centred[:, :-1]))
    if np.abs(average).max() < 0.5 or together < 0.5 * np.sum(mixture.weights @ centred**2):
        raise InputError(
            f"{rxfilename} models normalised or transformed features, not filter banks"
        )
    write_speech_model(path, model_of_mixture(features, mixture))
    return 0
