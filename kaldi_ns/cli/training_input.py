"""What the training commands share: a table of features as log-Mel frames of one setting."""

import itertools
import statistics
from collections.abc import Iterator

from kaldi_ns.arrays import Floats
from kaldi_ns.cli.utterances import Loop, read_features
from kaldi_ns.denoiser import Denoiser
from kaldi_ns.errors import InputError
from kaldi_ns.features.layout import layout_of
from kaldi_ns.features.options import FeatureOptions


def read_log_mel(
    rspecifier: str, denoiser: Denoiser
) -> tuple[FeatureOptions, Iterator[tuple[str, Floats]]]:
    """The setting that most of the first utterances show, and each key and its frames."""
    utterances = iter(Loop(read_features(rspecifier, denoiser), lambda _, m: denoiser.read(m)))
    head = list(itertools.islice(utterances, 25))
    if not head:
        raise InputError(f"{rspecifier} has no usable features")
    options = statistics.mode(seen for _, (_, seen, _) in head)

    def frames() -> Iterator[tuple[str, Floats]]:
        for key, (features, seen, _) in itertools.chain(head, utterances):
            if seen.bins != options.bins:
                raise InputError(f"{key} has {seen.bins} bins, and others have {options.bins}")
            yield key, layout_of(options).log_mel(features)

    return options, frames()
