"""What the training commands share: a table of features as log-Mel frames of one setting."""

import itertools
from collections.abc import Iterator

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.cli.utterances import Loop, read_features
from kaldi_ns.errors import InputError
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.pipeline.denoiser import Denoiser


def read_log_mel(
    rspecifier: str, denoiser: Denoiser
) -> tuple[FeatureOptions, Iterator[tuple[str, Floats]]]:
    """The options that made a table, and each key with its frames."""
    utterances = iter(Loop(read_features(rspecifier, denoiser), lambda _, m: denoiser.read(m)))
    if (first := next(utterances, None)) is None:
        raise InputError(f"{rspecifier} has no usable features")
    options = first[1][1]

    def frames() -> Iterator[tuple[str, Floats]]:
        for key, (_, seen, log_mel) in itertools.chain([first], utterances):
            if seen != options:
                raise InputError(f"{key} has {seen.bins} bins, and others have {options.bins}")
            yield key, log_mel

    return options, frames()
