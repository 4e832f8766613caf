"""Whole-word HMMs. Usage: recogniser.py train|decode DATA_DIR FEATS_ARK MODEL_DIR

There are only six speakers, so each is decoded by models that were trained on the other five.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from hmmlearn.base import BaseHMM
from hmmlearn.hmm import GaussianHMM
from scipy.ndimage import correlate1d

from kaldi_ns.io.ctm import read_ctm
from kaldi_ns.io.tables import read_matrices
from kaldi_ns.io.text_tables import read_table
from kaldi_ns.labels.stretches import runs
from kaldi_ns.models.mixture import Mixture

SILENCE = "<sil>"
# These three gave the fewest errors on the clean training strings of the held-out speakers.
VARIANCE_FLOOR = 0.1  # Of the variance of all frames.
WORD_PENALTY = 100.0
STATES = 12


def utterances(archive):
    """Cepstra less their mean, with deltas and delta-deltas."""
    for key, cepstra in read_matrices(f"ark:{archive}"):
        blocks = [cepstra - cepstra.mean(0)]
        for _ in range(2):
            blocks.append(correlate1d(blocks[-1], np.arange(-2, 3) / 10, axis=0, mode="nearest"))
        yield key, np.hstack(blocks).astype(float)


def train_word(examples, states, floor):
    """The means, variances and self-loop probabilities of a left-to-right model."""
    examples = [example for example in examples if len(example) >= states]
    parts = zip(*(np.array_split(example, states) for example in examples), strict=True)
    even = [np.concatenate(frames) for frames in parts]
    hmm = GaussianHMM(states, n_iter=5, init_params="", params="tmc")
    hmm.startprob_ = np.eye(states)[0]
    hmm.transmat_ = 0.7 * np.eye(states) + 0.3 * np.eye(states, k=1)
    hmm.transmat_[-1, -1] = 1
    hmm.means_ = np.array([frames.mean(0) for frames in even])
    hmm.covars_ = np.array([frames.var(0) for frames in even])
    hmm.fit(np.concatenate(examples), [len(example) for example in examples])
    variances = np.maximum(np.diagonal(hmm.covars_, axis1=1, axis2=2), floor)
    return hmm.means_, variances, np.diag(hmm.transmat_).clip(0.3, 0.9)


def train(data, archive, directory):
    words, speakers = read_ctm(f"{data}/words.ctm"), read_table(f"{data}/utt2spk")
    examples, everything = defaultdict(list), []
    for key, frames in utterances(archive):
        pause = np.ones(len(frames), bool)
        for start, end, word, _ in words[key]:
            rows = slice(round(100 * start) - 2, round(100 * end))
            examples[word].append((speakers[key], frames[rows]))
            pause[rows] = False
        examples[SILENCE] += [(speakers[key], frames[a:b]) for a, b in runs(pause)]
        everything.append((speakers[key], frames))
    Path(directory).mkdir(parents=True, exist_ok=True)
    for speaker in set(speakers.values()):
        floor = VARIANCE_FLOOR * np.concatenate([x for s, x in everything if s != speaker]).var(0)
        names, models = [], []
        for word, pairs in sorted(examples.items()):
            states = 1 if word == SILENCE else STATES
            models.append(train_word([x for s, x in pairs if s != speaker], states, floor))
            names += [word] * states
        np.savez(f"{directory}/{speaker}", names, *map(np.concatenate, zip(*models, strict=True)))


class WordLoop(BaseHMM):
    """Any sequence of digits and pauses, as one HMM."""

    def __init__(self, path):
        self.names, means, variances, stay = np.load(path).values()
        super().__init__(len(stay))
        self.gaussians = Mixture(np.ones(len(stay)), means, variances)
        self.first = np.r_[True, self.names[1:] != self.names[:-1]]
        last = np.roll(self.first, -1)
        self.startprob_ = self.first / self.first.sum()
        onward = np.where(last[:, None], self.startprob_, np.eye(len(stay), k=1))
        self.transmat_ = np.diag(stay) + (1 - stay[:, None]) * onward
        entering = last[:, None] & self.first & (self.names != SILENCE)
        self.transmat_[entering] *= np.exp(-WORD_PENALTY)

    def _check(self):
        """With the penalty, the rows do not sum to one."""

    def _compute_log_likelihood(self, frames):
        return self.gaussians.log_joint(frames)

    def words(self, frames):
        path = self.predict(frames)
        entered = path[self.first[path] & np.r_[True, path[1:] != path[:-1]]]
        return [word for word in self.names[entered] if word != SILENCE]


def decode(data, archive, directory):
    loops = {path.stem: WordLoop(path) for path in Path(directory).glob("*.npz")}
    speakers = read_table(f"{data}/utt2spk")
    for key, frames in utterances(archive):
        print(key, *loops[speakers[key].split("-")[-1]].words(frames))


if __name__ == "__main__":
    {"train": train, "decode": decode}[sys.argv[1]](*sys.argv[2:])
