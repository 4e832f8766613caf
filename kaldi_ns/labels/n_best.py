"""The best answers for a whole recording, from the best answers for each of its blocks."""

import heapq
import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Bools
from kaldi_ns.labels.search import Hypothesis


class _Link(NamedTuple):
    """A block's answer after those before it. Sharing them keeps the cost linear."""

    score: float
    present: Bools | None
    earlier: _Link | None


def joined(blocks: Iterable[Iterable[Hypothesis]], count: int) -> list[Bools]:
    """Up to `count` (T, labels) answers, the best first."""
    best = [_Link(0.0, None, None)]
    for hypotheses in blocks:
        pairs = itertools.product(best, hypotheses)
        links = (_Link(link.score + score, present, link) for link, (score, present) in pairs)
        best = heapq.nlargest(count, links, key=lambda link: link.score)
    return [_unlinked(link) for link in best]


def _unlinked(link: _Link | None) -> Bools:
    parts = []
    while link is not None and link.present is not None:
        parts.append(link.present)
        link = link.earlier
    return np.concatenate(parts[::-1])
