"""Train the learned correction, for --correction-model, on the same speech with and without noise.

Usage: kaldi-ns train-correction [options] <noisy-rspecifier> <clean-rspecifier> <model>
 e.g.: kaldi-ns train-correction scp:noisy/feats.scp scp:noisy/clean.scp correction.npz

The tables need the same keys in the same order. Denoise with the options that you train with.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from kaldi_ns._numeric.arrays import generator
from kaldi_ns.cli.inputs import (
    DENOISING,
    EXTRACTION,
    SPENT,
    pipeline_of,
    protect_inputs,
    read_log_mel,
)
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import InputError
from kaldi_ns.io.model_files import write_correction
from kaldi_ns.pipeline.suppressor import Suppressor
from kaldi_ns.training.correction import CorrectionTrainingOptions, Pair, train_correction

OPTIONS = [CorrectionTrainingOptions, *DENOISING, *EXTRACTION]
IGNORED = SPENT
ARGUMENTS = 3, 3


def run(values: Values, noisy_table: str, clean_table: str, path: str) -> int:
    protect_inputs(values, [noisy_table, clean_table], [path])
    options, pipeline = CorrectionTrainingOptions.among(values), pipeline_of(values)
    if pipeline.models.correction is None:
        raise InputError("The correction belongs to --method=auto, with --correction=true")
    (features, noisy), (_, clean) = (read_log_mel(t, pipeline) for t in (noisy_table, clean_table))

    def pairs() -> Iterator[Pair]:
        for a, b in itertools.zip_longest(noisy, clean):
            if a is None or b is None or a[0] != b[0] or a[1].shape != b[1].shape:
                raise InputError(f"The tables differ in keys, order or shape, at {(a or b)[0]}")
            yield Pair(features, a[1], b[1])

    start = None if options.from_scratch else pipeline.models.correction
    suppressor = Suppressor(pipeline.models, replace(pipeline.settings, features=features))
    rng = generator(pipeline.settings.suppression.seed, "")
    write_correction(path, train_correction(pairs(), lambda _: suppressor, start, options, rng))
    return 0
