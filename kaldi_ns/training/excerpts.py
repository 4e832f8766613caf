"""Cutting a recording as the denoiser will meet it."""

import itertools

import numpy as np

_LONGEST = 1000


def excerpts(frames: int, rng: np.random.Generator) -> list[slice]:
    """Consecutive blocks. Some end early, as the first blocks of a live stream do."""
    cuts = np.linspace(0, frames, -(-frames // _LONGEST) + 1).astype(int).tolist()
    if cuts[1] > 100 and rng.random() < 0.3:
        cuts.insert(1, int(20 * ((cuts[1] - 50) / 20) ** rng.random()))
    return [slice(start, stop) for start, stop in itertools.pairwise(cuts)]
