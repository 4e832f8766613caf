"""Train the network, for --correction-model, on the same speech with and without noise.

Usage: kaldi-ns train-correction [options] <noisy-rspecifier> <clean-rspecifier> <model>
 e.g.: kaldi-ns train-correction scp:noisy/feats.scp scp:noisy/clean.scp correction.npz

The tables need the same keys in the same order. Run it again to finish a stopped run.
"""

import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.cli.inputs import EXTRACTION, SPENT, pipeline_of, protect_inputs, read_log_mel
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import OptionParser, Values
from kaldi_ns.errors import InputError
from kaldi_ns.io.model_files import read_correction, write_correction
from kaldi_ns.models.gains import GainNetwork
from kaldi_ns.pipeline.settings import DENOISING

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NetworkTrainingOptions(Options):
    epochs: int = option(8, "Passes over the data", within=(1, 1000))
    from_scratch: bool = option(False, "Start from random weights, not from --correction-model")
    width: int = option(128, "Units in each layer of a network from scratch", within=(8, 1024))


OPTIONS = [NetworkTrainingOptions, *DENOISING, *EXTRACTION]
IGNORED = SPENT | OptionParser(DENOISING).fields.keys() - {
    "correction_model",
    "model",
    "remove_talkers",
    "seed",
}
ARGUMENTS = 3, 3


def run(values: Values, noisy_table: str, clean_table: str, path: str) -> int:
    from kaldi_ns.training.gain_module import untrained  # PyTorch is slow to import, and optional.
    from kaldi_ns.training.pairs import train_on_pairs

    protect_inputs(values, [noisy_table, clean_table], [path])
    options = NetworkTrainingOptions.among(values)
    pipeline = pipeline_of(
        {n: values[n] for n in values.keys() - IGNORED}, method="auto", correction=True
    )
    if "width" in values and not options.from_scratch:
        log.warning("Ignoring --width without --from-scratch")
    if (start := pipeline.models.network) is None:
        log.warning("A correction of format version 1 cannot be trained on: starting from ours")
        start = read_correction()  # type: ignore[assignment]
    assert isinstance(start, GainNetwork)
    (features, noisy), (_, clean) = (read_log_mel(t, pipeline) for t in (noisy_table, clean_table))

    def pairs() -> Iterator[tuple[Floats, Floats]]:
        for a, b in itertools.zip_longest(noisy, clean):
            if a is None or b is None or a[0] != b[0] or a[1].shape != b[1].shape:
                raise InputError(f"The tables differ in keys, order or shape, at {(a or b)[0]}")
            yield a[1], b[1]

    job, checkpoint = pipeline.settings.suppression, Path(f"{path}.checkpoint")
    fresh = untrained(options.width, start.labels, job.seed) if options.from_scratch else None
    write_correction(
        path, train_on_pairs(pairs(), features, job, start, fresh, options.epochs, checkpoint)
    )
    checkpoint.unlink()
    return 0
