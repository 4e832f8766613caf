"""Kaldi's extended file names and table specifiers, where we have to look inside them."""

import codecs
import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from kaldi_ns.errors import InputError
from kaldi_ns.io.files import replacing

# Kaldi treats text as bytes, and transcripts come in any encoding. This keeps every byte.
BYTES = "surrogateescape"

_SPECIFIER = re.compile(r"((?:[a-z]{1,3}, ?)*(?:ark|scp)(?:, ?[a-z]{1,3})*):(.*)", re.DOTALL)
_WRITING_FLAGS = {"b", "t", "f", "nf", "p"}
_OFFSET = re.compile(r"(:\d+)?(\[[\d:,]*\])?$")


class Specifier(NamedTuple):
    flags: tuple[str, ...]  # Such as ("ark", "scp", "t"). Empty for a plain file name.
    target: str

    @classmethod
    def of(cls, text: str) -> Specifier:
        """A name that could be either is a file's if there is such a file."""
        if (match := _SPECIFIER.fullmatch(text)) and not is_file(text):
            return cls(tuple(match[1].replace(" ", "").split(",")), match[2])
        return cls((), text)

    def __str__(self) -> str:
        return f"{','.join(self.flags)}:{self.target}" if self.flags else self.target

    @property
    def is_script(self) -> bool:
        """Whether it is a list of where each object is, with no archive of its own."""
        return "scp" in self.flags and "ark" not in self.flags

    @property
    def is_writable(self) -> bool:
        """Whether Kaldi would take it for a wspecifier."""
        kinds = [flag for flag in self.flags if flag not in _WRITING_FLAGS]
        return kinds in (["ark"], ["scp"], ["ark", "scp"]) and len(kinds) == len(self.names)

    @property
    def names(self) -> list[str]:
        """The archive's and the script's, or the only one."""
        return self.target.split(",", 1) if {"ark", "scp"} <= set(self.flags) else [self.target]


def parse_rows(data: bytes) -> list[tuple[str, str]]:
    """Each line's first word and the rest, without blank lines."""
    lines = (line.split(None, 1) for line in data.removeprefix(codecs.BOM_UTF8).splitlines())
    return [
        (fields[0].decode(errors=BYTES), b"".join(fields[1:]).rstrip().decode(errors=BYTES))
        for fields in lines
        if fields
    ]


# Unlike Path's own, these take any text, even a command that is too long to be a file's name.
is_file, is_folder = os.path.isfile, os.path.isdir


def is_command(rxfilename: str) -> bool:
    return rxfilename.rstrip().endswith("|")


def files_written(specifier: str) -> list[str]:
    """The files that a wspecifier or a wxfilename names, or that its script lists."""
    parsed = Specifier.of(specifier)
    names = parsed.names
    if parsed.is_script and is_file(parsed.target):
        names = [entry for _, entry in parse_rows(Path(parsed.target).read_bytes())]
    return [name for name in names if name not in ("", "-") and not name.startswith("|")]


def files_read(specifier: str, depth: int = 3) -> set[str]:
    """The files that an rspecifier or an rxfilename reads, those that an scp lists included.

    Of a command, it takes every word that names a file, inside quotes too.
    """
    flags, target = Specifier.of(specifier)
    if is_command(target) and depth:
        words = set(re.findall(r"[^\s|'\"<;()]+", target))
        with contextlib.suppress(ValueError):  # Its quotes may not pair up.
            words |= set(shlex.split(target.rstrip()[:-1]))
        return {name for word in words for name in files_read(word, depth - 1)}
    names = {name for name in (target, _OFFSET.sub("", target, 1)) if is_file(name)}
    if target in names and "scp" in flags and depth:
        names |= entry_files((e for _, e in parse_rows(Path(target).read_bytes())), depth - 1)
    return names


def entry_files(entries: Iterable[str], depth: int = 3) -> set[str]:
    """The files that the entries of an scp read."""
    distinct = {_OFFSET.sub("", entry, 1) for entry in entries}
    return {name for entry in distinct for name in files_read(entry, depth)}


@contextlib.contextmanager
def open_stream(rxfilename: str) -> Iterator[IO[bytes]]:
    """A file, standard input for `-`, or the output of a command that ends in `|`."""
    if is_command(rxfilename):
        with subprocess.Popen(rxfilename.rstrip()[:-1], shell=True, stdout=subprocess.PIPE) as run:
            assert run.stdout is not None
            yield run.stdout
        _check_status(rxfilename, run.returncode)
    else:
        with (
            contextlib.nullcontext(sys.stdin.buffer)
            if rxfilename == "-"
            else Path(rxfilename).open("rb") as file
        ):
            yield file


@contextlib.contextmanager
def open_input(rxfilename: str) -> Iterator[IO[bytes]]:
    """As `open_stream`, but seekable, and any command has succeeded before it is read."""
    if rxfilename != "-" and not is_command(rxfilename) and Path(rxfilename).is_file():
        with Path(rxfilename).open("rb") as file:
            yield file
        return
    with tempfile.TemporaryFile() as copy:
        with open_stream(rxfilename) as stream:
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
        try:
            with subprocess.Popen(wxfilename[1:], shell=True, stdin=subprocess.PIPE) as run:
                assert run.stdin is not None
                yield run.stdin
        except BrokenPipeError:
            raise InputError(f"The command '{wxfilename}' failed to read all its input") from None
        _check_status(wxfilename, run.returncode)
    else:
        with replacing(wxfilename) as draft, draft.open("wb") as file:
            yield file


def _check_status(command: str, status: int) -> None:
    if status:
        raise InputError(f"The command '{command}' failed with status {status}")
