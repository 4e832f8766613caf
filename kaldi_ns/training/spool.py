"""Training data kept on disk, so that a corpus need not fit in memory and is read only once."""

import os
import tempfile
from collections.abc import Iterator
from typing import Self

import numpy as np

from kaldi_ns._numeric.arrays import Floats


class Spool:
    """A list of (frames, columns) matrices in a temporary file, under `$TMPDIR`."""

    def __init__(self, dtype: type[np.floating] = np.float32) -> None:
        self._file, self._dtype = tempfile.TemporaryFile(), np.dtype(dtype)  # noqa: SIM115
        self._starts, self._columns = [0], 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __iter__(self) -> Iterator[Floats]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: int) -> Floats:
        row = self._columns * self._dtype.itemsize
        start, stop = self._starts[index : index + 2]
        data = os.pread(self._file.fileno(), (stop - start) * row, start * row)
        return np.frombuffer(data, self._dtype).reshape(-1, self._columns)

    @property
    def frames(self) -> int:
        return self._starts[-1]

    def append(self, matrix: Floats) -> None:
        self._file.write(matrix.astype(self._dtype).tobytes())
        self._file.flush()
        self._starts.append(self.frames + len(matrix))
        self._columns = matrix.shape[1]
