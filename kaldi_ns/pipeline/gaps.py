"""Taking digital silence out of an utterance, and putting it back in the results."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.features.silence import silent
from kaldi_ns.labels.stretches import runs

_SHORTEST = 4  # Frames. Fewer may be a quiet recording's own floor.
_EDGE = 2  # Frames at each side of a silence, whose windows lie partly in it.


class Gaps:
    """A result is zero in silence, and at its edges that of the nearest whole frame of sound."""

    def __init__(self, log_mel: Floats, features: FeatureOptions) -> None:
        quiet = silent(log_mel, features)
        self._silences = [(a, b) for a, b in runs(quiet) if b - a >= min(_SHORTEST, len(quiet))]
        if self._silences:
            kept = np.ones(len(quiet), np.bool_)
            for start, stop in self._silences:
                kept[max(start - _EDGE, 0) : stop + _EDGE] = False
            self._kept = np.flatnonzero(kept) if kept.any() else np.array([quiet.argmin()])
            middles = (self._kept[1:] + self._kept[:-1]) / 2
            self._nearest = np.searchsorted(middles, np.arange(len(quiet)))

    def closed[Rows: NDArray[Any]](self, rows: Rows) -> Rows:
        return rows[self._kept] if self._silences else rows

    def reopened[Rows: NDArray[Any]](self, rows: Rows) -> Rows:
        if self._silences:
            rows = rows[self._nearest]  # type: ignore[assignment]
            for start, stop in self._silences:
                rows[start:stop] = 0
        return rows
