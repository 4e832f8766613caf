"""Reading Kaldi's tables of matrices."""

import collections
import contextlib
import re
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path

import numpy as np
import orjson

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.errors import InputError, UtteranceError
from kaldi_ns.io.native import Table, library
from kaldi_ns.io.specifiers import BYTES, Specifier, is_file
from kaldi_ns.io.text_tables import read_rows

_NO_KEY = re.compile(rb"\0B|\s*\[\s")
_TEXT_HEAD = re.compile(rb"(\S+) +\[\n")
_LONGEST_HEAD = 4096  # Bytes.


def read_entries(
    rspecifier: str, double: bool = False
) -> Iterator[tuple[str, Floats | UtteranceError]]:
    """Each key and matrix of a table or, under `scp,p:`, the reason that it cannot be read."""
    given = Specifier.of(rspecifier)
    # The library's reading in the background hangs on a bad entry.
    specifier = given._replace(flags=tuple(flag for flag in given.flags if flag != "bg"))
    kind, doing = f"_Sequential{'Double' if double else 'Float'}MatrixReader", f"read {rspecifier}"
    if not specifier.is_script:
        _check_keyed(specifier.target, doing)
        if is_file(specifier.target) and (offset := (yield from _text(specifier.target, double))):
            specifier = specifier._replace(target=f"{specifier.target}:{offset}")
        with Table(kind, str(specifier), doing) as table:
            yield from _items(table)
        return
    rows = read_rows(specifier.target)
    waiting = collections.deque(rows)
    # The library takes no blank line, and would keep a byte-order mark in the first key.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", errors=BYTES) as script:
        script.writelines(f"{key} {entry}\n" for key, entry in rows)
        script.flush()
        with Table(kind, str(specifier._replace(target=script.name)), doing) as table:
            for key, matrix in _items(table):
                while (row := waiting.popleft())[0] != key:
                    yield _unreadable(*row)
                yield key, matrix
            if "p" in specifier.flags:
                table.complaints.clear()
    yield from (_unreadable(*row) for row in waiting)


def read_matrices(rspecifier: str, double: bool = False) -> Iterator[tuple[str, Floats]]:
    """Each key and matrix of a table, less any that `scp,p:` allows to be unreadable."""
    entries = read_entries(rspecifier, double)
    return ((key, entry) for key, entry in entries if not isinstance(entry, UtteranceError))


def read_matrix(rxfilename: str) -> Floats:
    """One matrix that we wrote ourselves."""
    matrix = library._FloatMatrix.read(rxfilename)
    return np.array(matrix.numpy())


def _text(path: str, double: bool) -> Generator[tuple[str, Floats], None, int]:
    """A file's matrices for as long as they are in Kaldi's text layout, and then how far that was.

    As JSON they parse three times as fast. The library reads the rest, and names any fault.
    """
    offset, dtype = 0, np.float64 if double else np.float32
    with Path(path).open("rb") as file, contextlib.suppress(ValueError, FloatingPointError):
        while head := _TEXT_HEAD.fullmatch(file.readline(_LONGEST_HEAD)):
            lines = [file.readline()]
            while lines[-1].endswith(b" \n"):
                lines.append(file.readline())
            if b"".join(lines).translate(None, b"0123456789+-.e \n") != b"]":
                break
            rows = b"],[".join(map(bytes.strip, lines)).replace(b" ", b",").removesuffix(b",]")
            with np.errstate(over="raise"):
                matrix: Floats = np.array(orjson.loads(b"[[" + rows + b"]]"), dtype)
            yield head[1].decode(), matrix
            offset = file.tell()
    return offset


def _items(table: Table) -> Iterator[tuple[str, Floats]]:
    reader = table.native

    def step(advance: bool) -> tuple[str, Floats] | None:
        if advance:
            reader.next()
        # The library reuses its buffer, so each matrix is copied.
        return None if reader.done else (reader.key, np.array(reader.value.numpy()))

    item = table.call(step, False)
    while item is not None:
        yield item
        item = table.call(step, True)


def _unreadable(key: str, entry: str) -> tuple[str, UtteranceError]:
    return key, UtteranceError(f"no matrix can be read from {entry}")


def _check_keyed(name: str, doing: str) -> None:
    if is_file(name):
        with Path(name).open("rb") as file:
            if _NO_KEY.match(file.read(16)):
                raise InputError(
                    f"Cannot {doing}: it is one matrix with no key, not a table. "
                    "List it in an scp file, after a key"
                )
