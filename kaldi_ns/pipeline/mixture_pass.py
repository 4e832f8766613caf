"""One utterance through the model-based suppressor, in blocks."""

from collections.abc import Iterator

import numpy as np

from kaldi_ns._numeric.arrays import Bools, Floats
from kaldi_ns.labels import n_best
from kaldi_ns.models.gains import Verdict
from kaldi_ns.pipeline import blocks
from kaldi_ns.pipeline.blocks import Window
from kaldi_ns.pipeline.suppressor import Analysis, Details, Known, Memory, Suppressor


class MixturePass:
    """Owns the windows over an utterance's log-Mel frames, and what each hands to the next."""

    def __init__(self, suppressor: Suppressor, rng: np.random.Generator) -> None:
        self._suppressor, self._rng, self._memory = suppressor, rng, suppressor.no_memory

    def analyses(self, log_mel: Floats, known: Known) -> Iterator[tuple[Window, Analysis]]:
        """Each block of a whole utterance."""
        for window in blocks.windows(log_mel):
            seen = log_mel[window.seen], known.within(window.seen)
            analysis = self._suppressor.analyse(*seen, self._memory, self._rng)
            self._remember(analysis.found, window)
            yield window, analysis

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

    def _remember(self, found: Memory, window: Window) -> None:
        seen = window.seen.stop - window.seen.start
        self._memory = self._memory.after(found, window.advance, seen, seen)
