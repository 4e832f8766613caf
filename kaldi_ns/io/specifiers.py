"""Kaldi's extended file names and table specifiers, where we have to look inside them."""

import contextlib
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from kaldi_ns.errors import InputError
from kaldi_ns.io.files import replacing

_SPECIFIER = re.compile(r"((?:[a-z]{1,3}, ?)*(?:ark|scp)(?:, ?[a-z]{1,3})*):(.*)", re.DOTALL)
_OFFSET = re.compile(r"(:\d+)?(\[[\d:,]*\])?$")


class Specifier(NamedTuple):
    flags: tuple[str, ...]  # Such as ("ark", "scp", "t"). Empty for a plain file name.
    target: str

    @classmethod
    def of(cls, text: str) -> "Specifier":
        if match := _SPECIFIER.fullmatch(text):
            return cls(tuple(match[1].replace(" ", "").split(",")), match[2])
        return cls((), text)


def is_command(rxfilename: str) -> bool:
    return rxfilename.rstrip().endswith("|")


def files_written(specifier: str) -> list[str]:
    """The files that a wspecifier or a wxfilename names."""
    flags, target = Specifier.of(specifier)
    names = target.split(",", 1) if {"ark", "scp"} <= set(flags) else [target]
    return [name for name in names if name not in ("", "-") and not name.startswith("|")]


def files_read(specifier: str, depth: int = 3) -> set[str]:
    """The files that an rspecifier or an rxfilename reads, those that an scp lists included.

    Of a command, it takes every word that names a file.
    """
    flags, target = Specifier.of(specifier)
    if is_command(target):
        words = re.findall(r"[^\s|'\"<;()]+", target)
        return {name for word in words for name in files_read(word, depth)}
    names: set[str] = set()
    with contextlib.suppress(OSError, ValueError):  # A word may be no possible file name.
        if (path := Path(_OFFSET.sub("", target, 1))).is_file():
            names.add(str(path))
    if names and "scp" in flags and depth:
        with path.open(errors="surrogateescape") as lines:
            entries = (line.strip().split(None, 1)[-1] for line in lines if line.strip())
            names |= entry_files(entries, depth - 1)
    return names


def entry_files(entries: Iterable[str], depth: int = 3) -> set[str]:
    """The files that the entries of an scp read."""
    distinct = {_OFFSET.sub("", entry, 1) for entry in entries}
    return {name for entry in distinct for name in files_read(entry, depth)}


@contextlib.contextmanager
def open_input(rxfilename: str) -> Iterator[IO[bytes]]:
    """A seekable stream of a file, of standard input for `-`, or of a command that ends in `|`."""
    if rxfilename != "-" and not is_command(rxfilename) and Path(rxfilename).is_file():
        with Path(rxfilename).open("rb") as file:
            yield file
        return
    with tempfile.TemporaryFile() as copy:
        if is_command(rxfilename):
            if status := subprocess.call(rxfilename.rstrip()[:-1], shell=True, stdout=copy):
                raise InputError(f"The command '{rxfilename}' failed with status {status}")
        else:
            with sys.stdin.buffer if rxfilename == "-" else Path(rxfilename).open("rb") as stream:
                shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


@contextlib.contextmanager
def open_output(wxfilename: str) -> Iterator[IO[bytes]]:
    """A stream to a file, to standard output for `-`, or to a command that starts with `|`."""
    if wxfilename == "-":
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            yield stream
    elif wxfilename.startswith("|"):
        with subprocess.Popen(wxfilename[1:], shell=True, stdin=subprocess.PIPE) as command:
            assert command.stdin is not None
            yield command.stdin
        if command.returncode:
            raise InputError(f"The command '{wxfilename}' failed with status {command.returncode}")
    else:
        with replacing(wxfilename) as draft, draft.open("wb") as file:
            yield file
