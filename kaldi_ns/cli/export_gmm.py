"""Write a speech model's Gaussians as a Kaldi DiagGmm of log filter banks.

Usage: kaldi-ns export-gmm [options] <gmm-wxfilename>
 e.g.: kaldi-ns export-gmm --speech-model=speech.npz speech.dubm

A DiagGmm has no place for the transitions, or for adapted speakers.
"""

from dataclasses import dataclass

from kaldi_ns.cli.inputs import (
    protect_inputs,
)
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import Values
from kaldi_ns.io.diag_gmm import format_diag_gmm
from kaldi_ns.io.model_files import read_speech_model
from kaldi_ns.io.specifiers import open_output


@dataclass(frozen=True)
class ExportOptions(Options):
    speech_model: str | None = option(None, "Speech model file; the embedded one")
    level: float = option(19.0, "Mean log power of loud speech, which models leave out")
    binary: bool = option(True, "Write Kaldi's binary format")


OPTIONS = [ExportOptions]
ARGUMENTS = 1, 1


def run(values: Values, wxfilename: str) -> int:
    protect_inputs(values, [], [wxfilename])
    options = ExportOptions.among(values)
    mixture = read_speech_model(options.speech_model).mixture.shifted(options.level)
    with open_output(wxfilename) as stream:
        stream.write(format_diag_gmm(mixture, options.binary))
    return 0
