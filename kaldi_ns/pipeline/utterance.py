"""One utterance on its way through the suppressor: whole, in blocks, or live."""

from collections.abc import Iterable, Iterator

import numpy as np

from kaldi_ns._numeric.arrays import Bools, Floats
from kaldi_ns.labels import n_best
from kaldi_ns.pipeline import blocks
from kaldi_ns.pipeline.blocks import SlidingWindows, Window
from kaldi_ns.pipeline.suppressor import Analysis, Details, Memory, Suppressor


class Utterance:
    """Owns the windows over an utterance's log-Mel frames, and what each hands to the next."""

    def __init__(self, suppressor: Suppressor, rng: np.random.Generator) -> None:
        self._suppressor, self._rng, self._memory = suppressor, rng, suppressor.no_memory
        self._live = SlidingWindows(suppressor.settings.features.frame_shift)

    def analyses(
        self, log_mel: Floats, lanes: Floats | None = None
    ) -> Iterator[tuple[Window, Analysis]]:
        """Each block of a whole utterance. `lanes` are (T, labels) confidences, if known."""
        for window in blocks.windows(log_mel):
            yield window, self._analyse(log_mel, window, lanes)

    def denoise(self, log_mel: Floats, lanes: Floats | None = None) -> Floats:
        parts = ((w, [self._speech(log_mel, w, a)]) for w, a in self.analyses(log_mel, lanes))
        return blocks.stitched(len(log_mel), parts)[0]

    def describe(self, log_mel: Floats, lanes: Floats | None = None) -> tuple[Floats, Details]:
        """What `denoise` gives, and what was found on the way."""
        parts = (
            (window, [self._speech(log_mel, window, analysis), *self._suppressor.details(analysis)])
            for window, analysis in self.analyses(log_mel, lanes)
        )
        speech, *details = blocks.stitched(len(log_mel), parts)
        return speech, Details(*details)

    def search(self, log_mel: Floats, count: int) -> tuple[list[Bools], Floats]:
        """Up to `count` (T, labels) answers, the best first, and the labels' confidences."""
        confidences, answers = [], []
        for window in blocks.windows(log_mel):
            earlier = self._memory.search_level
            found = self._suppressor.search.recognise(log_mel[window.seen], earlier, count, True)
            self._remember(self._memory._replace(search_level=found.level), window)
            confidences.append(found.confidence[window.inner])
            answers.append([h._replace(present=h.present[window.inner]) for h in found.hypotheses])
        return n_best.joined(answers, count), np.concatenate(confidences)

    def accept(self, log_mel: Floats) -> list[Floats]:
        """Take more frames of live input, and give those that are now denoised."""
        return self._answer(self._live.push(log_mel))

    def finish(self) -> list[Floats]:
        return self._answer(self._live.flush())

    def _answer(self, windows: Iterable[tuple[Floats, Window]]) -> list[Floats]:
        return [self._speech(x, w, self._analyse(x, w, None))[w.inner] for x, w in windows]

    def _analyse(self, log_mel: Floats, window: Window, lanes: Floats | None) -> Analysis:
        lanes = None if lanes is None else lanes[window.seen]
        analysis = self._suppressor.analyse(log_mel[window.seen], lanes, self._memory, self._rng)
        self._remember(analysis.found, window)
        return analysis

    def _speech(self, log_mel: Floats, window: Window, analysis: Analysis) -> Floats:
        return self._suppressor.denoise(log_mel[window.seen], analysis)

    def _remember(self, found: Memory, window: Window) -> None:
        seen = window.seen.stop - window.seen.start
        self._memory = self._memory.after(found, window.advance, seen)
