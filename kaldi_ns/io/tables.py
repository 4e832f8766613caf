"""Kaldi tables, through `kaldi_native_io`, which is Kaldi's own code.

That library reports most failures only by printing them, or by the result of a private `close`.
This wrapper turns each into an `InputError`.
"""

import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, Self

import numpy as np
from kaldi_native_io.lib import _kaldi_native_io as native

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.errors import InputError
from kaldi_ns.io.specifiers import Specifier

log = logging.getLogger(__name__)

_COMPLAINT = re.compile(r"\S*kaldi_native_io/csrc/.*\n\[[EW]\] ?(.*)\n?")
_NESTED = re.compile(r"\S*kaldi_native_io/csrc/.*\n\[E\] ?")
_CAUSES = {
    "Pipe .* nonzero return status": "its command failed",
    'got "RIFF': "it holds audio, not features: see compute-feats",
    "got [FD]V|Expected token [FD]M": "it holds vectors, such as i-vectors or VAD, not features",
    "Error in TableWriter::Write|Error closing stream": "the write failed: is the disk full?",
    "Failed to read matrix|Object read failed|Invalid archive|Failed to read data": (
        "it is truncated, or is not a table of this kind"
    ),
    "[Ii]nvalid [rw]specifier": "it is not a specifier such as ark:FILE or scp:FILE",
}


class _Printing:
    """Catches what the library prints. What the commands in a specifier print is passed on."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._position = 0

    def caught(self, function: Callable[..., Any], *arguments: Any) -> Any:
        stderr = os.dup(2)
        os.dup2(self._file.fileno(), 2)
        try:
            return function(*arguments)
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)

    def complaints(self) -> list[str]:
        """The library's messages since the last call."""
        size = os.fstat(self._file.fileno()).st_size - self._position
        if not size:
            return []
        text = os.pread(self._file.fileno(), size, self._position).decode(errors="replace")
        self._position += size
        text = _NESTED.sub("", text)
        os.write(2, _COMPLAINT.sub("", text).encode())
        return _COMPLAINT.findall(text)


class _Table:
    def __init__(self, verb: str, kind: str, specifier: str) -> None:
        self._doing, self._printing = f"{verb} {specifier}", _Printing()
        self._permissive = "p" in Specifier.of(specifier).flags
        self._complaints: list[str] = []
        self._native = self._call(getattr(native, kind), specifier)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            closed = self._call(self._native.close)
            if not closed or any("nonzero return status" in c for c in self._complaints):
                self._fail("it ended early")
        except InputError:
            if kind is None:  # An earlier error is the cause of this one.
                raise

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            result = self._printing.caught(function, *arguments)
        except UnicodeDecodeError:
            self._fail("a key or a name in it is not UTF-8 text")
        except RuntimeError as error:
            self._fail(_NESTED.sub("", str(error)))
        for complaint in self._printing.complaints():
            if self._permissive:
                log.warning(complaint)
            else:
                self._complaints.append(complaint)
        return result

    def _fail(self, reason: str) -> NoReturn:
        details = [*self._complaints, *self._printing.complaints(), reason]
        causes = (cause for sign, cause in _CAUSES.items() if re.search(sign, " ".join(details)))
        detail = " ".join(details[0].split())
        cause = next(causes, None)
        raise InputError(f"Cannot {self._doing}: " + (f"{cause} ({detail})" if cause else detail))


class _Reader(_Table):
    def items(self, convert: Callable[[Any], Any]) -> Iterator[tuple[str, Any]]:
        table = self._native

        def step(advance: bool) -> tuple[str, Any] | None:
            if advance:
                table.next()
            return None if table.done else (table.key, convert(table.value))

        with self:
            item = self._call(step, False)
            while item is not None:
                yield item
                item = self._call(step, True)


def read_matrices(rspecifier: str, double: bool = False) -> Iterator[tuple[str, Floats]]:
    """Each key and matrix of a table. The library reuses its buffer, so each is a copy."""
    kind = f"_Sequential{'Double' if double else 'Float'}MatrixReader"
    return _Reader("read", kind, rspecifier).items(lambda matrix: np.array(matrix.numpy()))


def read_matrix(rxfilename: str) -> Floats:
    """One matrix that we wrote ourselves."""
    matrix = native._FloatMatrix.read(rxfilename)
    return np.array(matrix.numpy())


def read_waves(rspecifier: str) -> Iterator[tuple[str, tuple[float, Floats]]]:
    """Each key, sample rate and (channels, samples) array of an archive of 16-bit audio."""
    reader = _Reader("read", "_SequentialWaveReader", rspecifier)
    return reader.items(lambda wave: (wave.sample_freq, wave.data.numpy().astype(np.int16)))


class Writer(_Table):
    """Writes one of the library's kinds of table, such as FloatMatrix, FloatVector or Int32."""

    def __init__(self, wspecifier: str, kind: str = "FloatMatrix") -> None:
        super().__init__("write", f"_{kind}Writer", wspecifier)
        self._wrap = _WRAPPERS.get(kind, lambda value: value)

    def write(self, key: str, value: Any) -> None:
        self._call(self._native.write, key, self._wrap(value))


def _matrix(values: Floats) -> Any:
    return native._FloatMatrix(float32(values))


def _htk_matrix(value: tuple[Floats, int]) -> Any:
    """From a matrix and HTK's code for its kind. Kaldi states 10 ms whatever the frame shift."""
    matrix, kind = value
    return _matrix(matrix), native.HtkHeader(len(matrix), 100_000, 4 * matrix.shape[1], kind)


def _wave(audio: tuple[Floats, int]) -> Any:
    samples, rate = audio
    return native.WaveData(rate, _matrix(np.rint(float32(samples)).clip(-32768, 32767)))


_WRAPPERS: dict[str, Callable[[Any], Any]] = {
    "FloatMatrix": _matrix,
    "CompressedMatrix": lambda m: native._CompressedMatrix(_matrix(m), native.kAutomaticMethod),
    "HtkMatrix": _htk_matrix,
    "DoubleMatrix": lambda matrix: native._DoubleMatrix(np.ascontiguousarray(matrix, np.float64)),
    "Wave": _wave,
    "FloatVector": lambda vector: native._FloatVector(float32(vector)),
}
