"""One utterance through the model-based suppressor: in blocks, or live."""

from collections.abc import Iterable, Iterator

import numpy as np

from kaldi_ns._numeric.arrays import Bools, Floats
from kaldi_ns._numeric.blas import one_thread
from kaldi_ns.labels import n_best
from kaldi_ns.models.gains import Verdict
from kaldi_ns.pipeline import blocks
from kaldi_ns.pipeline.blocks import SlidingWindows, Window
from kaldi_ns.pipeline.suppressor import Analysis, Details, Known, Memory, Suppressor


class MixturePass:
    """Owns the windows over an utterance's log-Mel frames, and what each hands to the next."""

    def __init__(
        self, suppressor: Suppressor, rng: np.random.Generator, hop: int, ahead: int
    ) -> None:
        """Live input is answered for `hop` frames at a time, once there are `ahead` more."""
        self._suppressor, self._rng, self._memory = suppressor, rng, suppressor.no_memory
        self._live = SlidingWindows(hop, ahead)

    def analyses(self, log_mel: Floats, known: Known) -> Iterator[tuple[Window, Analysis]]:
        """Each block of a whole utterance."""
        for window in blocks.windows(log_mel):
            yield window, self._analyse(log_mel, window, known)

    def whole(
        self, log_mel: Floats, known: Known, detailed: bool
    ) -> tuple[Verdict, Details | None]:
        verdict, details = self._suppressor.verdict, self._suppressor.details
        parts = (
            (window, [*verdict(analysis), *(details(analysis) if detailed else ())])
            for window, analysis in self.analyses(log_mel, known)
        )
        gains, chances, *rest = blocks.stitched(len(log_mel), parts)
        return Verdict(gains, chances), Details(*rest) if detailed else None

    def search(self, log_mel: Floats, known: Known, count: int) -> tuple[list[Bools], Floats]:
        """Up to `count` (T, labels) answers, the best first, and the labels' confidences."""
        confidences, answers, search = [], [], self._suppressor.search
        for window in blocks.windows(log_mel):
            earlier, heard = self._memory.search_level, known.within(window.seen).heard
            found = search.recognise(
                log_mel[window.seen], earlier, heard, count, True, window.inner
            )
            self._remember(self._memory._replace(search_level=found.level), window)
            confidences.append(found.confidence[window.inner])
            answers.append([h._replace(present=h.present[window.inner]) for h in found.hypotheses])
        return n_best.joined(answers, count), np.concatenate(confidences)

    @property
    def wanted(self) -> int:
        return self._live.wanted

    def accept(self, log_mel: Floats) -> list[Verdict]:
        return self._answer(self._live.push(log_mel))

    def drain(self) -> list[Verdict]:
        return self._answer(self._live.flush())

    @one_thread
    def _answer(self, windows: Iterable[tuple[Floats, Window]]) -> list[Verdict]:
        verdicts = ((w, self._suppressor.verdict(self._analyse(x, w, Known()))) for x, w in windows)
        return [Verdict(gains[w.inner], chances[w.inner]) for w, (gains, chances) in verdicts]

    def _analyse(self, log_mel: Floats, window: Window, known: Known) -> Analysis:
        seen = log_mel[window.seen], known.within(window.seen)
        analysis = self._suppressor.analyse(*seen, self._memory, self._rng)
        self._remember(analysis.found, window)
        return analysis

    def _remember(self, found: Memory, window: Window) -> None:
        seen = window.seen.stop - window.seen.start
        self._memory = self._memory.after(found, window.advance, seen)
