"""Precision, recall and F1 of labels against a reference, by frame and by event."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kaldi_ns.labels.stretches import SPEECH, Stretch

ANY_EVENT = "<any-event>"  # Every label but speech, taken as one.
_FRAMES_PER_SECOND = 100
_MATCH = 0.5  # Two events match if they share this much of the time that either covers.

Spans = list[tuple[int, int]]


@dataclass
class Tally:
    hits: int = 0
    found: int = 0
    true: int = 0

    def add(self, hits: int, found: int, true: int) -> None:
        self.hits, self.found, self.true = self.hits + hits, self.found + found, self.true + true

    @property
    def precision(self) -> float:
        return self.hits / max(self.found, 1)

    @property
    def recall(self) -> float:
        return self.hits / max(self.true, 1)

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(self.found + self.true, 1)


def score(
    reference: Mapping[str, Sequence[Stretch]], hypothesis: Mapping[str, Sequence[Stretch]]
) -> dict[str, tuple[Tally, Tally]]:
    """Each label's tallies of frames and of events. A missing utterance has no labels."""
    tallies: dict[str, tuple[Tally, Tally]] = defaultdict(lambda: (Tally(), Tally()))
    for key in reference.keys() | hypothesis.keys():
        truth, guess = _spans(reference.get(key, ())), _spans(hypothesis.get(key, ()))
        for label in truth.keys() | guess.keys():
            frames, events = tallies[label]
            shared, matched = _compare(truth[label], guess[label])
            frames.add(shared, _length(guess[label]), _length(truth[label]))
            events.add(matched, len(guess[label]), len(truth[label]))
    return dict(sorted(tallies.items(), key=lambda item: (item[0] != SPEECH, item[0])))


def _spans(stretches: Sequence[Stretch]) -> dict[str, Spans]:
    """Each label's frames, as sorted spans that do not touch."""
    spans: dict[str, Spans] = defaultdict(list)
    for stretch in sorted(stretches):
        start, stop = (round(time * _FRAMES_PER_SECOND) for time in stretch[:2])
        for label in [SPEECH] if stretch.label == SPEECH else [stretch.label, ANY_EVENT]:
            lane = spans[label]
            if lane and start <= lane[-1][1]:
                lane[-1] = lane[-1][0], max(lane[-1][1], stop)
            elif stop > start:
                lane.append((start, stop))
    return spans


def _length(spans: Spans) -> int:
    return sum(stop - start for start, stop in spans)


def _compare(truth: Spans, guess: Spans) -> tuple[int, int]:
    """The frames that two lanes share, and their matching events."""
    shared = matched = i = j = 0
    while i < len(truth) and j < len(guess):
        (a, b), (c, d) = truth[i], guess[j]
        overlap = max(0, min(b, d) - max(a, c))
        shared += overlap
        matched += overlap >= _MATCH * (max(b, d) - min(a, c))
        i, j = (i + 1, j) if b <= d else (i, j + 1)
    return shared, matched
