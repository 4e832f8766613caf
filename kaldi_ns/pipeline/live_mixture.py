"""A stream through the model-based suppressor, each of whose parts keeps its state.

A frame is fitted when it is answered for, and once before if it is in the look-ahead. Older ones
serve only to survey the background and the level, and to bound the gains.
"""

import numpy as np

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns._numeric.blas import one_thread
from kaldi_ns.labels.live import LiveSearch
from kaldi_ns.models.gains import Verdict
from kaldi_ns.models.network import Past
from kaldi_ns.noise.carry import Carry
from kaldi_ns.pipeline.suppressor import Hop, Known, Suppressor

_SURVEYED = 400  # Frames before those that are due.
_STEP, _RISEN = 5, 12  # Frames that are averaged, and the steps that a louder background must last.
_RISE, _UNEVEN = 1.2, 2.0  # Nats by which most bins must rise, and by which their rises may differ.


class LiveMixture:
    """Answers for `hop` frames at a time, once there are `ahead` more.

    Where hops fall depends only on the count of frames, so chunk sizes change nothing.
    """

    def __init__(
        self, suppressor: Suppressor, rng: np.random.Generator, hop: int, ahead: int
    ) -> None:
        self._suppressor, self._rng, self._hop, self._ahead = suppressor, rng, hop, ahead
        settings, self._memory, self._past = suppressor.settings, suppressor.no_memory, Past()
        self._search = None
        if settings.method.needs_labels:
            self._search = LiveSearch(suppressor.search, settings.noise.soft_labels)
        self._carry = Carry(settings.features.bins)
        self._before: Floats | None = None
        self._waiting: Floats = np.empty((0, settings.features.bins), np.float32)
        # Of the frames that have had their answer:
        self._frames = self._waiting
        self._labels: Floats = np.empty(
            (0, len(suppressor.search.labels) if self._search else 0), np.float32
        )

    @property
    def wanted(self) -> int:
        """The frames that must come before the next answer."""
        return self._hop + self._ahead - len(self._waiting)

    def accept(self, log_mel: Floats) -> list[Verdict]:
        """Take (frames, bins) log powers, and give the verdicts that are now ready."""
        self._waiting, verdicts = np.concatenate([self._waiting, log_mel]), []
        while self.wanted <= 0:
            verdicts.append(self._answer(self._hop + self._ahead, self._hop))
        return verdicts

    def drain(self) -> list[Verdict]:
        """Answer for every frame so far. More may follow."""
        return [self._answer(due, due)] if (due := len(self._waiting)) else []

    @one_thread
    def _answer(self, due: int, own: int) -> Verdict:
        recent, memory = np.concatenate([self._frames, self._waiting[:due]]), self._memory
        if _has_risen(recent):
            recent, self._carry = (
                recent[-max(_STEP * _RISEN, due + _STEP) :],
                Carry(recent.shape[1]),
            )
        done, labels, search_level = len(recent) - due, None, memory.search_level
        if self._search:
            new, search_level = self._search.follow(recent, due, own, memory.search_level)
            labels = np.concatenate([self._labels[len(self._labels) - done :], new])
            self._labels = labels[: done + own][-_SURVEYED:]
        hop, self._past.own = Hop(due, own, self._before, self._carry), own
        analysis = self._suppressor.analyse(recent, Known(labels), memory, self._rng, hop)
        found = analysis.found._replace(search_level=search_level)
        self._memory = memory.after(found, own, len(recent), due)
        self._before = analysis.inference.posteriors.speech[own - 1]
        self._frames, self._waiting = recent[: done + own][-_SURVEYED:], self._waiting[own:]
        return Verdict(*(part[:own] for part in self._suppressor.verdict(analysis, self._past)))


def _has_risen(log_mel: Floats) -> bool:
    """Whether the floor of the last frames is that of the earlier ones, but louder.

    A held vowel also has a high floor, but one of another shape.
    """
    steps = log_mel[len(log_mel) % _STEP :].reshape(-1, _STEP, log_mel.shape[1]).mean(1)
    if len(steps) < _RISEN + 4:
        return False
    rises = np.sort(steps[-_RISEN:].min(0) - steps[:-_RISEN].min(0))
    least, most = rises[len(rises) // 10], rises[-1 - len(rises) // 10]
    return bool(least > _RISE and most - least < _UNEVEN)
