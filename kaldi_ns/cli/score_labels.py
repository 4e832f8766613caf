"""Give precision, recall and F1 for each label, by 10 ms frame and by event.

Usage: kaldi-ns score-labels <ref.ctm> <hyp.ctm>

Two events match if they share half of the time that either covers. <any-event> is every label but
speech, taken as one.
"""

from kaldi_ns.config.options import Options
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import InputError
from kaldi_ns.io.ctm import read_ctm
from kaldi_ns.labels.scoring import score

OPTIONS: list[type[Options]] = []
ARGUMENTS = 2, 2


def run(_: Values, reference: str, hypothesis: str) -> int:
    truth, guess = read_ctm(reference), read_ctm(hypothesis)
    if not truth or (guess and truth.keys().isdisjoint(guess)):
        raise InputError(f"{reference} has none of the utterances of {hypothesis}")
    scores = score(truth, guess)
    width = max(map(len, ["label", *scores]))
    print(f"{'label':<{width}}  frame-P  frame-R frame-F1  event-P  event-R event-F1")
    for label, tallies in scores.items():
        figures = (figure for t in tallies for figure in (t.precision, t.recall, t.f1))
        print(f"{label:<{width}}" + "".join(f"{figure:9.3f}" for figure in figures))
    return 0
