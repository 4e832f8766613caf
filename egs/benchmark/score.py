#!/usr/bin/env python3
"""Print the word error rate of 23-bin filter banks. Usage: score.py SET RSPECIFIER [clean|multi]

The two frozen recognisers are triphone GMMs on 13 MFCCs with per-utterance mean normalisation and
deltas. `clean` was trained on AN4's clean speech, and `multi` on noisy copies too.
"""

import functools
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from kaldi_ns.features.layout import layout_of
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.diag_gmm import parse_diag_gmm
from kaldi_ns.io.tables import read_matrices
from kaldi_ns.io.writer import writing
from kaldi_ns.models.mixture import Mixture

RECOGNISERS = Path(__file__).resolve().parent / "recognisers"
MFCC = layout_of(FeatureOptions(feature_type="mfcc", use_energy=False))


def kaldi(*command):
    return subprocess.run(command, check=True, capture_output=True).stdout


@functools.cache
def gaussians(recogniser):
    """Weights that score every Gaussian in one product, and where each state's Gaussians start."""
    text = kaldi("gmm-copy", "--binary=false", RECOGNISERS / recogniser / "final.mdl", "-")
    states = [parse_diag_gmm(gmm) for gmm in re.findall(rb"<DiagGMM>.*?</DiagGMM>", text, re.S)]
    joined = Mixture(*map(np.concatenate, zip(*(vars(s).values() for s in states), strict=True)))
    constants = joined.log_joint(np.zeros_like(joined.means[:1]))
    weights = np.vstack([(joined.means / joined.variances).T, -0.5 / joined.variances.T, constants])
    return weights, np.cumsum([0, *map(len, states[:-1])])


def log_likelihoods(frames, recogniser):
    """What gmm-decode-faster would compute, several times sooner."""
    weights, starts = gaussians(recogniser)
    scores = weights.T @ np.vstack([frames.T, frames.T**2, np.ones_like(frames[:, 0])])
    states = np.empty((len(starts), len(frames)), np.float32)
    for state, rows in zip(states, np.split(scores, starts[1:]), strict=True):
        best = rows.max(0)
        state[:] = best + np.log(np.exp(np.maximum(rows - best, -30)).sum(0))
    return states.T


def word_error_rate(data, features, recogniser="clean"):
    """Of (key, filter banks) pairs. An utterance that is missing counts as wholly deleted."""
    model = RECOGNISERS / recogniser
    with tempfile.TemporaryDirectory() as tmp:
        with writing(f"ark:| add-deltas ark:- ark:{tmp}/feats 2> /dev/null") as write:
            for key, banks in features:
                cepstra = MFCC.columns(banks, None)
                write(key, cepstra - cepstra.mean(0))
        keys, matrices = zip(*read_matrices(f"ark:{tmp}/feats"), strict=True)
        with writing(f"ark:{tmp}/scores") as write:
            for first in range(0, len(keys), 10):
                batch = matrices[first : first + 10]
                scores = log_likelihoods(np.concatenate(batch), recogniser)
                parts = np.split(scores, np.cumsum([len(matrix) for matrix in batch[:-1]]))
                for key, part in zip(keys[first:], parts, strict=False):
                    write(key, part)
        search = "--beam=12", "--max-active=2000", "--acoustic-scale=0.06"
        graph = model / "final.mdl", model / "HCLG.fst"
        best = kaldi("decode-faster-mapped", *search, *graph, f"ark:{tmp}/scores", "ark,t:-")
        words = dict(line.split()[::-1] for line in (model / "words.txt").read_text().splitlines())
        rows = (line.split() for line in best.decode().splitlines())
        text = "".join(" ".join([key, *map(words.get, ids)]) + "\n" for key, *ids in rows)
        Path(tmp, "text").write_text(text)
        report = kaldi("compute-wer", "--text", "--mode=all", f"ark:{data}/text", f"ark:{tmp}/text")
    return float(report.split()[1])


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    print(f"{word_error_rate(sys.argv[1], read_matrices(sys.argv[2]), *sys.argv[3:]):.2f}")
