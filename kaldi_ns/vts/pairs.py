"""Which noise Gaussians may explain which frames, and matrix products over just those pairs."""

from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints
from kaldi_ns._numeric.fastmath import f32
from kaldi_ns._numeric.jit import kernel


class Pairs(NamedTuple):
    """P pairs of a frame and a noise Gaussian, sorted by Gaussian."""

    starts: Ints  # (L + 1,) where each Gaussian's pairs start
    frame: Ints  # (P,)
    log_prior: Floats  # (P,)
    design: Floats  # (P, 2 D + 1): the frame's x, x squared, and 1


def pair_up(frames: Floats, prior: Floats) -> Pairs:
    """Pair (T, D) frames with the Gaussians that a (T, L) prior does not rule out by a zero."""
    return Pairs(*_pair_up(frames, prior))


@kernel
def _pair_up(frames: Floats, prior: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    bins, size = frames.shape[1], np.count_nonzero(prior)
    starts, frame = np.zeros(prior.shape[1] + 1, np.int64), np.empty(size, np.int64)
    log_prior, design = np.empty(size, np.float32), np.empty((size, 2 * bins + 1), np.float32)
    p, last, log_last = 0, f32(1), f32(0)
    for n in range(prior.shape[1]):
        for t in range(len(frames)):
            if prior[t, n] != 0:
                if prior[t, n] != last:  # Without labels, every frame has the same prior.
                    last, log_last = prior[t, n], np.log(prior[t, n])
                frame[p], log_prior[p], design[p, 2 * bins] = t, log_last, f32(1)
                values, linear, square = frames[t], design[p, :bins], design[p, bins:]
                for d in range(bins):
                    linear[d] = values[d]
                for d in range(bins):
                    square[d] = values[d] * values[d]
                p += 1
        starts[n + 1] = p
    return starts, frame, log_prior, design


@kernel
def expectation(posterior: Floats, starts: Ints, frame: Ints, table: Floats, frames: int) -> Floats:
    """(T, C) posterior means of the C values in an (L, C, K) table, from (P, K) posteriors."""
    result = np.zeros((frames, table.shape[1]), np.float32)
    for n in range(len(table)):
        first, last = starts[n], starts[n + 1]
        if last > first:
            partial = np.dot(posterior[first:last], table[n].T)
            for p in range(last - first):
                row = result[frame[first + p]]
                for c in range(len(row)):
                    row[c] += partial[p, c]
    return result
