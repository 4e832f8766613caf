"""Find whether denoising helps your recogniser, and write the best setting as a config.

Usage: kaldi-ns tune --decode <command> [options] <data-dir> <config>
 e.g.: kaldi-ns tune --decode local/decode.sh data/dev conf/ns.conf
       kaldi-ns tune --decode 'python -m kaldi_ns.decoders.whisper' recordings ns.conf

The command gets a data directory as its last argument, and prints a line of a key and words for
each utterance. A folder of audio files, each with its words in a .txt file, may stand for the data.
Run it again to finish a stopped run.
"""

from pathlib import Path

from kaldi_ns.cli.inputs import protect_inputs
from kaldi_ns.config.parser import Values
from kaldi_ns.datadir.losses import LossOptions
from kaldi_ns.datadir.step import JobOptions
from kaldi_ns.features.options import ExtractorOptions, FeatureOptions
from kaldi_ns.io.specifiers import open_output
from kaldi_ns.pipeline.settings import ModelOptions
from kaldi_ns.tuning.trials import TuningOptions, run_trials
from kaldi_ns.tuning.verdict import Comparison

OPTIONS = [TuningOptions, JobOptions, LossOptions, ModelOptions, FeatureOptions, ExtractorOptions]
IGNORED = {"write_utt2dur", "debug_mel", "max_feature_vectors"}
ARGUMENTS = 2, 2
SHELL_STYLE = True


def run(values: Values, data: str, config: str) -> int:
    Path(config).parent.mkdir(parents=True, exist_ok=True)
    configs = [values.get(f"{kind}_config") or "" for kind in ("mfcc", "fbank")]
    protect_inputs(values, [*configs, data], [config])
    work = Path(TuningOptions.among(values).work_dir or f"{config}.tune").absolute()
    comparison = Comparison(run_trials(Path(data), work, values))
    print(comparison.table(), comparison.advice(), sep="\n\n")
    with open_output(config) as stream:
        stream.write(comparison.config(values).encode())
    return 0
