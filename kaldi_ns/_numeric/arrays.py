"""Array types and seeding, shared by every part."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def float32(values: ArrayLike) -> Floats:
    """The one layout that kernels are compiled for: contiguous and single precision."""
    return np.ascontiguousarray(values, dtype=np.float32)


def row_maxima(values: Floats) -> Floats:
    """values.max(1) for a few columns that are not negative. NumPy is slow along short rows."""
    return float32(np.ascontiguousarray(values.T).max(0, initial=0))


def generator(seed: int, key: str) -> np.random.Generator:
    """Random numbers that depend on the seed and the utterance, not on order or threads."""
    digest = hashlib.blake2b(f"{seed} {key}".encode(errors="replace"), digest_size=16).digest()
    return np.random.default_rng(int.from_bytes(digest))
