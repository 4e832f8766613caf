"""CMVN statistics of the denoised features, made the way that the source's were."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.datadir.source import DataDir
from kaldi_ns.errors import InputError
from kaldi_ns.io.tables import read_matrices, read_matrix
from kaldi_ns.io.text_tables import read_table, words_of

_QUIETER_WEIGHT = 0.01  # As in compute-cmvn-stats-two-channel.

Stats = dict[str, Floats]  # (2, columns + 1) for each speaker: sums and a count, then squares.


def stats_of(features: Floats, weights: Floats | None = None) -> Floats:
    values = features.astype(np.float64)
    weights = np.ones(len(values)) if weights is None else weights
    return np.array([[*(weights @ values), weights.sum()], [*(weights @ values**2), 0]])


def summed(parts: Iterable[tuple[str, Floats]]) -> Stats:
    stats: Stats = {}
    for speaker, part in parts:
        if speaker in stats and stats[speaker].shape != part.shape:
            raise InputError(f"The features of speaker {speaker} differ in their number of columns")
        stats[speaker] = stats.get(speaker, 0) + part
    return stats


def like_the_source(
    stats: Stats, source: DataDir, features: Mapping[str, str], lengths: Mapping[str, int]
) -> Stats:
    """Repeat any `--fake`, `--fake-dims` or `--two-channel` that the source's statistics show."""
    if not (source.path / "cmvn.scp").is_file():
        return stats
    old = dict(read_matrices(f"scp,p:{source.path / 'cmvn.scp'}", double=True))
    if not old or {s.shape for s in old.values()} != {s.shape for s in stats.values()}:
        return stats
    faked = np.all([(s[0, :-1] == 0) & (s[1, :-1] == s[0, -1]) for s in old.values()], axis=0)

    frames = Counter[str]()
    for key, length in lengths.items():
        frames[source.speakers[key]] += length
    # Only the two-channel statistics count fewer frames than there are, and in fractions.
    partial = (s[0, -1] < frames[name] and s[0, -1] % 1 for name, s in old.items())
    if (source.path / "reco2file_and_channel").is_file() and any(partial):
        stats = stats | _two_channel(source, features)
    for values in stats.values():
        values[0, :-1][faked], values[1, :-1][faked] = 0, values[0, -1]
    return stats


def _two_channel(source: DataDir, features: Mapping[str, str]) -> Stats:
    """For each call with two sides, count each frame mostly toward the side that is louder."""
    calls: dict[str, list[str]] = {}
    for key, rest in read_table(str(source.path / "reco2file_and_channel")).items():
        if key in features:
            calls.setdefault("".join(words_of(rest)[:1]), []).append(key)
    stats = {}
    for keys in (keys for keys in calls.values() if len(keys) == 2):
        a, b = (read_matrix(features[key]) for key in keys)
        if len(a) == len(b):
            louder = a[:, 0] > b[:, 0]
            for key, side, wins in zip(keys, (a, b), (louder, ~louder), strict=True):
                stats[source.speakers[key]] = stats_of(side, np.where(wins, 1, _QUIETER_WEIGHT))
    return stats
