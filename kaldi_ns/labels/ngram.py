"""Back-off n-gram models of which multi-label follows which, and the ARPA format."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kaldi_ns.errors import InputError
from kaldi_ns.labels.stretches import spelled_as

START, END = "<s>", "</s>"
_NEVER = -99.0  # ARPA's stand-in for log10(0).
_MOST_NGRAMS = 1200  # Of each order. Rarer ones add nothing, and every job has to read them.

Words = tuple[str, ...]


@dataclass(frozen=True)
class NGram:
    """Probabilities and back-off weights, in log10 as ARPA has them."""

    probabilities: dict[Words, float]
    backoffs: dict[Words, float]

    @property
    def order(self) -> int:
        return max(map(len, self.probabilities))

    def log10(self, history: Words, word: str) -> float:
        if (known := self.probabilities.get((*history, word))) is not None:
            return known
        if not history:
            return self.probabilities.get(("<unk>",), _NEVER)
        return self.backoffs.get(history, 0.0) + self.log10(history[1:], word)

    def with_words(self, words: Iterable[str]) -> NGram:
        """The model with unseen words added, each as likely as the rarest known one."""
        unigrams = {w: p for w, p in self.probabilities.items() if len(w) == 1 and p > _NEVER}
        added = {(w,): min(unigrams.values()) for w in words if (w,) not in unigrams}
        total = math.log10(sum(10**p for p in (unigrams | added).values()))
        scaled = {word: p - total for word, p in (unigrams | added).items()}
        return NGram(self.probabilities | scaled, self.backoffs)


def estimate(sentences: Iterable[Sequence[str]], vocabulary: Sequence[str], order: int) -> NGram:
    """Witten-Bell smoothing, down to a uniform model, so that every word stays reachable."""
    followers: dict[Words, Counter[str]] = defaultdict(Counter)
    for sentence in sentences:
        words = (START, *sentence, END)
        for i in range(1, len(words)):
            for length in range(min(i, order - 1) + 1):
                followers[words[i - length : i]][words[i]] += 1
    known, counts = [*vocabulary, END], followers.pop((), Counter())
    total = counts.total() + len(known)
    unigrams: dict[Words, float] = {(w,): math.log10((counts[w] + 1) / total) for w in known}
    model = NGram({(START,): _NEVER} | unigrams, {})
    for length in range(1, order):
        histories = {h: c for h, c in followers.items() if len(h) == length}
        ranked = sorted((n for c in histories.values() for n in c.values()), reverse=True)
        cutoff = ranked[_MOST_NGRAMS] if len(ranked) > _MOST_NGRAMS else 0
        for history, counts in histories.items():
            kept = {word: count for word, count in counts.items() if count > cutoff}
            if not kept or history not in model.probabilities:
                continue
            total = counts.total() + len(counts)
            spare = total - sum(kept.values())
            for word, count in kept.items():
                lower = 10 ** model.log10(history[1:], word)
                model.probabilities[*history, word] = math.log10((count + spare * lower) / total)
            model.backoffs[history] = math.log10(spare / total)
    return model


def format_arpa(model: NGram) -> str:
    sections = [
        sorted(words for words in model.probabilities if len(words) == order)
        for order in range(1, model.order + 1)
    ]
    lines = ["\\data\\", *(f"ngram {n}={len(section)}" for n, section in enumerate(sections, 1))]
    for order, section in enumerate(sections, 1):
        lines += ["", f"\\{order}-grams:"]
        for words in section:
            backoff = f"\t{model.backoffs[words]:.4f}" if words in model.backoffs else ""
            lines.append(f"{model.probabilities[words]:.4f}\t{' '.join(words)}{backoff}")
    return "\n".join([*lines, "", "\\end\\", ""])


def parse_arpa(text: str, vocabulary: Iterable[str] = ()) -> NGram:
    """Read an ARPA file. Text before its header and after its end is ignored, as is usual.

    A word that differs only in case from one of `vocabulary` is that word.
    """
    spell = spelled_as([START, END, "<unk>", *vocabulary])
    model, declared = NGram({}, {}), Counter[int]()
    order = -1  # Before the header; 0 is within it.
    for number, line in enumerate(text.splitlines(), 1):
        fields = line.split()
        if not fields:
            continue
        if fields[0].startswith("\\"):
            marker = line.strip().lower()
            if marker == "\\data\\":
                order = 0
            elif order >= 0 and marker == "\\end\\":
                break
            elif order >= 0 and (section := re.fullmatch(r"\\([1-9])-grams:", marker)):
                order = int(section[1])
            elif order >= 0:
                raise InputError(f"line {number}: unknown section '{marker}'")
        elif order == 0:
            if not (size := re.fullmatch(r"ngram([1-9])=([0-9]{1,9})", "".join(fields).lower())):
                raise InputError(f"line {number}: expected 'ngram N=count'")
            declared[int(size[1])] = int(size[2])
        elif order > 0:
            _add_ngram(model, list(map(spell, fields)), order, number)
    else:
        raise InputError("it has no '\\end\\' line" if order >= 0 else "it has no '\\data\\' line")
    found = Counter(map(len, model.probabilities))
    if not found[1] or +declared != found:
        raise InputError(f"its header counts {dict(declared)} n-grams, but it has {dict(found)}")
    return model


def _add_ngram(model: NGram, fields: list[str], order: int, number: int) -> None:
    try:
        probability = float(fields[0])
        backoff = float(fields[-1]) if len(fields) == order + 2 else 0.0
    except ValueError:
        probability = backoff = math.nan
    if not (order < len(fields) <= order + 2 and probability <= 1e-3 and backoff < 99):
        raise InputError(
            f"line {number}: expected a log probability, {order} words and maybe a back-off weight"
        )
    words = tuple(fields[1 : order + 1])
    model.probabilities[words] = max(probability, _NEVER)
    if backoff:
        model.backoffs[words] = max(backoff, _NEVER)
