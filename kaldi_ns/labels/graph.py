"""The search graph: the bigram over multi-labels, each expanded to the states of its HMMs.

Weights are natural logarithms of probabilities.
"""

import itertools
import math
from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints, float32
from kaldi_ns.errors import InputError
from kaldi_ns.labels.model import LabelModel
from kaldi_ns.labels.ngram import END, START, NGram

if TYPE_CHECKING:
    import networkx as nx

MAX_STATES = 8192
_LN_10 = math.log(10)
_BACKGROUND_STEPS = 25.0
_BACKOFF = ("backoff",)


class State(NamedTuple):
    """One state of each base label of a multi-label."""

    entry: str
    parts: tuple[int, ...]


class SearchGraph(NamedTuple):
    """The graph as arrays, for S states and V multi-labels. Word V is the start, or the end."""

    word: Ints  # (S,) in ascending order
    first: Ints  # (V + 1,) each word's first state
    enter: Floats  # (S,)
    leave: Floats  # (S,)
    stay: Floats  # (S, most states of a word) to each state of the same word
    bigram: Floats  # (V + 1, V + 1)


class Trigrams(NamedTuple):
    row: Ints  # (V + 1, V + 1): where in `table` a history of two words is
    backoff: Floats  # (V + 1, V + 1) to add to that row
    table: Floats  # (histories, V + 1)


def build_graph(model: LabelModel) -> nx.DiGraph:
    """Nodes are `State`s, ("before", word), ("after", word) and the bigram's back-off."""
    import networkx as nx  # Slow to import, and methods without labels never need it.

    graph, bigram, hmms = nx.DiGraph(), model.bigram, model.acoustics.hmms
    size = sum(math.prod(len(hmms[m].states) for m in ms) for ms in model.lexicon.values())
    if size > MAX_STATES:
        raise InputError(f"The label model has {size} states, over the limit of {MAX_STATES}")
    for word in (START, *model.lexicon):
        graph.add_edge(("after", word), _BACKOFF, weight=_LN_10 * bigram.backoffs.get((word,), 0))
    for word in (*model.lexicon, END):
        graph.add_edge(_BACKOFF, ("before", word), weight=_LN_10 * bigram.log10((), word))
    for words, log10 in bigram.probabilities.items():
        if len(words) == 2 and ("after", words[0]) in graph and ("before", words[1]) in graph:
            graph.add_edge(("after", words[0]), ("before", words[1]), weight=_LN_10 * log10)

    for word, members in model.lexicon.items():
        parts = [hmms[label] for label in members]
        # A multi-label ends when any of its sounds does, or when another begins.
        leave = min(0.9, 1 / _BACKGROUND_STEPS + sum(1 / hmm.steps for hmm in parts))
        choices = itertools.product(*(range(len(hmm.states)) for hmm in parts))
        states = [State(word, choice) for choice in choices]
        for state in states:
            start = math.prod(hmm.initial[i] for hmm, i in zip(parts, state.parts, strict=True))
            graph.add_edge(("before", word), state, weight=math.log(max(start, 1e-6)))
            graph.add_edge(state, ("after", word), weight=math.log(leave))
            for target in states:
                moves = zip(parts, state.parts, target.parts, strict=True)
                if stay := (1 - leave) * math.prod(hmm.transitions[i, j] for hmm, i, j in moves):
                    graph.add_edge(state, target, weight=math.log(stay))
    return graph


def states_of(graph: nx.DiGraph) -> list[State]:
    """The emitting states, those of each word together, in the order that arrays use."""
    words = [node[1] for node in graph[_BACKOFF]]
    return [state for word in words for state in graph["before", word]]


def compile_graph(graph: nx.DiGraph, lm_scale: float, penalty: float) -> SearchGraph:
    states = states_of(graph)
    words = list(dict.fromkeys(state.entry for state in states))
    index = {word: i for i, word in enumerate(words)} | {START: len(words), END: len(words)}
    word = np.array([index[state.entry] for state in states])
    first = np.searchsorted(word, np.arange(len(words) + 1))

    unigram = np.array([graph[_BACKOFF]["before", w]["weight"] for w in (*words, END)])
    bigram = np.empty((len(unigram), len(unigram)))
    for history in (*words, START):
        arcs = graph["after", history]
        bigram[index[history]] = arcs[_BACKOFF]["weight"] + unigram
        for target, arc in arcs.items():
            if target != _BACKOFF:
                bigram[index[history], index[target[1]]] = arc["weight"]

    stay = np.full((len(states), np.diff(first).max()), -np.inf)
    number = {state: i for i, state in enumerate(states)}
    for i, state in enumerate(states):
        for target, arc in graph[state].items():
            if isinstance(target, State):
                stay[i, number[target] - first[word[i]]] = arc["weight"]
    enter = [graph["before", state.entry][state]["weight"] - penalty for state in states]
    leave = [graph[state]["after", state.entry]["weight"] for state in states]
    weights = float32(enter), float32(leave), float32(stay), float32(lm_scale * bigram)
    return SearchGraph(word, first, *weights)


def compile_trigrams(model: NGram, words: list[str], lm_scale: float) -> Trigrams:
    """Rows for the histories that the model lists; the others share the bigram's rows."""
    size = len(words) + 1
    index = {word: i for i, word in enumerate(words)} | {START: size - 1, END: size - 1}
    unigram = np.array([model.log10((), word) for word in (*words, END)])
    rows = [unigram + model.backoffs.get((word,), 0.0) for word in (*words, START)]
    row, backoff = np.tile(np.arange(size), (size, 1)), np.zeros((size, size))
    for order in (2, 3):
        for ngram, log10 in model.probabilities.items():
            if len(ngram) != order or ngram[-1] == START or not index.keys() >= set(ngram):
                continue
            *history, target = (index[word] for word in ngram)
            if order == 2:
                rows[history[0]][target] = log10
                if ngram[1] != END:
                    backoff[history[0], target] = model.backoffs.get(ngram, 0.0)
                continue
            a, b = history
            if row[a, b] == b:
                rows.append(rows[b] + backoff[a, b])
                row[a, b], backoff[a, b] = len(rows) - 1, 0
            rows[row[a, b]][target] = log10
    scale = lm_scale * _LN_10
    return Trigrams(row, float32(scale * backoff), float32(scale * np.array(rows)))


def format_fst(graph: nx.DiGraph, words: list[str]) -> tuple[str, str]:
    """OpenFst text and its output symbols. An arc into state i of `states_of` reads i + 1."""
    emits: dict[Hashable, int] = {state: i for i, state in enumerate(states_of(graph), 1)}
    symbols = {word: i for i, word in enumerate(("<eps>", *words))}
    nodes = {node: i for i, node in enumerate(graph)}  # The start was added first.
    lines = [
        f"{nodes[a]} {nodes[b]} {emits.get(b, 0)} "
        f"{symbols[a[1]] if a[0] == 'before' and a not in emits else 0} {-weight:.5f}\n"
        for a, b, weight in graph.edges(data="weight")
    ]
    table = "".join(f"{word} {i}\n" for word, i in symbols.items())
    return "".join(lines) + f"{nodes['before', END]}\n", table
