"""Reading text, and writing files so that none is ever seen half written."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from kaldi_ns.errors import InputError, prefixed

Parsed = TypeVar("Parsed")
PathLike = str | os.PathLike[str]


def parse_text(data: bytes, name: PathLike, parse: Callable[[str], Parsed]) -> Parsed:
    """Parse UTF-8 text. An error names the file."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text") from None
    with prefixed(name):
        return parse(text)


def parse_file(path: PathLike, parse: Callable[[str], Parsed]) -> Parsed:
    return parse_text(Path(path).read_bytes(), path, parse)


def check_place(path: PathLike) -> None:
    """Refuse a path that cannot be written, which is best known before long work."""
    if not (parent := Path(path).resolve().parent).is_dir():
        raise InputError(f"Cannot write {path}: No such file or directory: {parent}")


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a new name to write a file or directory under. It takes the path once it is whole."""
    target = Path(path).resolve()
    if target.exists() and not (target.is_file() or target.is_dir()):
        yield target  # A device or a pipe cannot be replaced.
        return
    check_place(path)
    scratch = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
    try:
        yield (draft := scratch / target.name)
        if draft.is_dir() and target.is_dir():
            target.rename(scratch / f"{target.name}.old")
        draft.replace(target)
    finally:
        shutil.rmtree(scratch)


@contextlib.contextmanager
def locked(path: Path, wait: bool) -> Iterator[None]:
    """Hold a lock on a file. Without `wait`, raise `BlockingIOError` if another process has it."""
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise
        except OSError:
            pass  # Some network file systems have no locks. That is no reason to stop.
        yield


def refuse_overwriting(inputs: list[str], outputs: list[str]) -> None:
    """Refuse outputs that name an input, or each other, before anything is truncated."""

    def identity(name: str) -> object:
        path = Path(name)
        if path.is_file():
            return path.stat().st_dev, path.stat().st_ino
        return object() if path.exists() else path.resolve()

    taken = {identity(name): f"the input {name}" for name in inputs}
    for name in outputs:
        check_place(name)
        if (key := identity(name)) in taken:
            raise InputError(f"The output {name} is the same file as {taken[key]}")
        taken[key] = f"the output {name}"
