"""Train the learned correction, for --correction-model, on the same speech with and without noise.

Usage: kaldi-ns train-correction [options] <noisy-rspecifier> <clean-rspecifier> <model>
 e.g.: kaldi-ns train-correction scp:noisy/feats.scp scp:noisy/clean.scp correction.npz

The tables need the same keys in the same order. Denoise with the options that you train with.
"""

import itertools
from collections.abc import Iterator

from kaldi_ns._numeric.arrays import generator
from kaldi_ns.cli.parsing import Values
from kaldi_ns.cli.training_input import read_log_mel
from kaldi_ns.cli.utterances import denoiser_from, protect_inputs
from kaldi_ns.errors import InputError
from kaldi_ns.io.model_files import write_correction
from kaldi_ns.pipeline.settings import Settings
from kaldi_ns.training.correction import CorrectionTrainingOptions, Pair, train_correction

OPTIONS = [CorrectionTrainingOptions, *Settings.groups()]
ARGUMENTS = 3, 3


def run(values: Values, noisy_table: str, clean_table: str, path: str) -> int:
    protect_inputs(values, [noisy_table, clean_table], [path])
    options, denoiser = CorrectionTrainingOptions.among(values), denoiser_from(values)
    if denoiser.models.correction is None:
        raise InputError("The correction belongs to --method=auto, with --correction=true")
    (features, noisy), (_, clean) = (read_log_mel(t, denoiser) for t in (noisy_table, clean_table))

    def pairs() -> Iterator[Pair]:
        for a, b in itertools.zip_longest(noisy, clean):
            if a is None or b is None or a[0] != b[0] or a[1].shape != b[1].shape:
                raise InputError(f"The tables differ in keys, order or shape, at {(a or b)[0]}")
            yield Pair(features, a[1], b[1])

    start = None if options.from_scratch else denoiser.models.correction
    rng = generator(denoiser.settings.suppression.seed, "")
    write_correction(path, train_correction(pairs(), denoiser.suppressor, start, options, rng))
    return 0
