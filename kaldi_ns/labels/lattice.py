"""The two passes of the search: a bigram beam search makes a lattice, and a trigram rescores it.

The lattice is the set of (step, state) cells that lie on a path near the best one. The second pass
may place boundaries anywhere within it, so with unlimited beams both passes are exact.
"""

import sys
from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints, float32
from kaldi_ns._numeric.jit import helper, inner, kernel
from kaldi_ns.labels.graph import SearchGraph, Trigrams

_ARCS, _ARCS_PER_PATH = 60, 6  # The most that a step of the trigram pass follows, under any beam.
_BEAMS = 128


class Lattice(NamedTuple):
    emissions: Floats  # (T, S)
    margin: Floats  # (T, S) best path through a cell, less the best of all; -inf if pruned
    future: Floats  # (T, S) best score from a cell to the end

    def past(self, step: int) -> Floats:
        """(S,) score of the best path up to each state of a step, less the best of them."""
        alive = self.margin[step] > -np.inf
        scores = self.margin[step] - np.where(alive, self.future[step], 0)
        return float32(scores - scores.max())


class Path(NamedTuple):
    score: float
    states: Ints  # (T,)


def bigram_pass(graph: SearchGraph, emissions: Floats, beam: float) -> Lattice:
    """Search (T, S) log-likelihoods, where -inf rules a state out. A word cannot follow itself."""
    start = graph.bigram[-1, graph.word] + graph.enter
    end = graph.leave + graph.bigram[graph.word, -1]
    return Lattice(emissions, *_bigram_pass(*graph, emissions, start, end, float(beam)))


def open_pass(graph: SearchGraph, emissions: Floats, beam: float, before: Floats | None) -> Lattice:
    """`bigram_pass` on steps that more will follow. `before` is `past` of the step before them."""
    start, free = graph.bigram[-1, graph.word] + graph.enter, np.zeros_like(graph.enter)
    steps = emissions if before is None else np.vstack([before, emissions])
    found = _bigram_pass(*graph, steps, start if before is None else free, free, float(beam))
    return Lattice(emissions, *(scores[-len(emissions) :] for scores in found))


def trigram_pass(
    graph: SearchGraph, trigrams: Trigrams, lattice: Lattice, beam: float, count: int
) -> list[Path]:
    """The best paths, up to `count`, whose sequences of words differ."""
    most = _ARCS + _ARCS_PER_PATH * count if np.isfinite(beam) else sys.maxsize
    scores, paths = _trigram_pass(*graph, *trigrams, *lattice, float(beam), count, most)
    return [Path(float(scores[i]), paths[i]) for i in np.argsort(-scores, kind="stable")]


@inner
def _arc(graph: SearchGraph, source: int, target: int, language: float) -> float:
    """The weight from one state to another, with `language` added if the word changes."""
    word = graph.word[source]
    if word == graph.word[target]:
        return float(graph.stay[source, target - graph.first[word]])
    return float(graph.leave[source] + language + graph.enter[target])


@helper
def _above(scores: Floats, threshold: float, cells: Ints) -> Ints:
    size = 0
    for state in range(len(scores)):
        if scores[state] >= threshold and scores[state] > -np.inf:
            cells[size] = state
            size += 1
    return cells[:size]


@kernel
def _bigram_pass(
    word: Ints,
    first: Ints,
    enter: Floats,
    leave: Floats,
    stay: Floats,
    bigram: Floats,
    emissions: Floats,
    start: Floats,
    end: Floats,
    beam: float,
) -> tuple[Floats, Floats]:
    graph = SearchGraph(word, first, enter, leave, stay, bigram)
    steps, size = emissions.shape
    past, future = np.full((steps, size), -np.inf), np.full((steps, size), -np.inf)
    alive, counts = np.empty((steps, size), np.int32), np.zeros(steps, np.int64)
    for t in range(steps):
        best = -np.inf
        for state in _above(emissions[t], -np.inf, alive[t]):
            score = start[state] if t == 0 else -np.inf
            for source in alive[t - 1, : counts[t - 1]]:
                arc = _arc(graph, source, state, bigram[word[source], word[state]])
                score = max(score, past[t - 1, source] + arc)
            past[t, state] = score + emissions[t, state]
            best = max(best, past[t, state])
        counts[t] = len(_above(past[t], best - beam, alive[t]))

    best = -np.inf
    for state in alive[-1, : counts[-1]]:
        future[-1, state] = end[state]
        best = max(best, past[-1, state] + future[-1, state])
    margin = np.full((steps, size), -np.inf, np.float32)
    for t in range(steps - 1, -1, -1):
        for state in alive[t, : counts[t]]:
            if t < steps - 1:
                for target in alive[t + 1, : counts[t + 1]]:
                    arc = _arc(graph, state, target, bigram[word[state], word[target]])
                    onward = arc + emissions[t + 1, target] + future[t + 1, target]
                    future[t, state] = max(future[t, state], onward)
            margin[t, state] = past[t, state] + future[t, state] - best
    return margin, future


@kernel
def _trigram_pass(
    word: Ints,
    first: Ints,
    enter: Floats,
    leave: Floats,
    stay: Floats,
    bigram: Floats,
    row: Ints,
    backoff: Floats,
    table: Floats,
    emissions: Floats,
    margin: Floats,
    future: Floats,
    beam: float,
    count: int,
    most: int,
) -> tuple[Floats, Ints]:
    """Pass tokens of (score, state, the word before, a hash of all the words, parent token)."""
    graph, edge = SearchGraph(word, first, enter, leave, stay, bigram), len(first) - 1
    tokens = [(0.0, -1, -1, 0, -1)]
    start, cells = 0, np.empty(len(word), np.int64)
    for t in range(len(emissions)):
        stop, states = len(tokens), _above(margin[t], -beam - 1e-3, cells)
        reached = np.empty((len(states), stop - start))
        for parent in range(start, stop):
            score, source, before, _, _ = tokens[parent]
            history = edge if t == 0 else row[before, word[source]]
            for i, state in enumerate(states):
                language = table[history, word[state]]
                if t == 0:
                    arc = language + enter[state]
                else:
                    arc = _arc(graph, source, state, language + backoff[before, word[source]])
                reached[i, parent - start] = score + arc + emissions[t, state]
        least = _threshold(reached, future[t], states, beam, most)
        for i, state in enumerate(states):
            rivals = len(tokens)
            for parent in range(start, stop):
                score = reached[i, parent - start]
                if score + future[t, state] >= least:
                    _, source, before, words, _ = tokens[parent]
                    last = edge if t == 0 else word[source]
                    if last != word[state]:
                        before, words = last, words * 1_000_003 + word[state] + 1
                    _offer(tokens, rivals, (score, state, before, words, parent), count)
        start = stop

    finals = len(tokens)
    for parent in range(start, finals):
        score, state, before, words, _ = tokens[parent]
        score += leave[state] + table[row[before, word[state]], edge] + backoff[before, word[state]]
        _offer(tokens, finals, (score, -1, -1, words, parent), count)
    scores = np.empty(len(tokens) - finals)
    paths = np.empty((len(scores), len(emissions)), np.int64)
    for i in range(len(scores)):
        scores[i], parent = tokens[finals + i][0], tokens[finals + i][4]
        for t in range(len(emissions) - 1, -1, -1):
            paths[i, t], parent = tokens[parent][1], tokens[parent][4]
    return scores, paths


@helper
def _threshold(reached: Floats, future: Floats, states: Ints, beam: float, most: int) -> float:
    """The narrowest of a few beams that about `most` arcs need, as a score for the whole path."""
    best = -np.inf
    for i, state in enumerate(states):
        best = max(best, reached[i].max() + future[state])
    if reached.size <= most:
        return best - beam - 1e-3
    width, counts = (beam + 1e-3) / _BEAMS, np.zeros(_BEAMS + 1, np.int64)
    for i, state in enumerate(states):
        for score in reached[i]:
            counts[int(min((best - score - future[state]) / width, _BEAMS))] += 1
    beams, total = 0, 0
    while beams < _BEAMS and total < most:
        beams, total = beams + 1, total + counts[beams]
    return best - beams * width


Token = tuple[float, int, int, int, int]


@helper
def _offer(tokens: list[Token], rivals: int, token: Token, count: int) -> None:
    """Keep the best `count` tokens, with different words, of each history from `rivals` on."""
    if token[0] == -np.inf:
        return
    worst, alike = -1, 0
    for i in range(rivals, len(tokens)):
        if tokens[i][2] == token[2]:
            alike += 1
            if tokens[i][3] == token[3]:
                worst, alike = i, count
                break
            if worst < 0 or tokens[i][0] < tokens[worst][0]:
                worst = i
    if alike < count:
        tokens.append(token)
    elif token[0] > tokens[worst][0]:
        tokens[worst] = token
