"""Reading text, and writing so that nothing is lost until its replacement is whole."""

import contextlib
import ctypes
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from kaldi_ns.errors import InputError, prefixed

PathLike = str | os.PathLike[str]

_HERE, _EXCHANGE = -100, 2  # Linux's AT_FDCWD and RENAME_EXCHANGE.


def parse_text[Parsed](data: bytes, name: PathLike, parse: Callable[[str], Parsed]) -> Parsed:
    """Parse UTF-8 text. An error names the file."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text") from None
    with prefixed(name):
        return parse(text)


def parse_file[Parsed](path: PathLike, parse: Callable[[str], Parsed]) -> Parsed:
    return parse_text(Path(path).read_bytes(), path, parse)


def stamp(path: PathLike) -> list[int]:
    """Numbers that change when a file does, even if it is swapped for one of its size and age."""
    status = Path(path).stat()
    return [status.st_size, status.st_mtime_ns, status.st_ino]


def check_place(path: PathLike) -> None:
    """Refuse a path that cannot be written, which is best known before long work."""
    if not (parent := Path(path).resolve().parent).is_dir():
        raise InputError(f"Cannot write {path}: No such file or directory: {parent}")


def is_replaceable(name: str) -> bool:
    """Whether a wxfilename is a file's name, and not that of a stream, a command or a device."""
    if name in ("", "-") or name.startswith(("|", "/dev/std", "/dev/fd/", "/proc/")):
        return False
    return Path(name).is_file() or not Path(name).exists()


@contextlib.contextmanager
def drafting(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """Yield a scratch name beside a path, and the path itself or whatever it links to."""
    check_place(path)
    target = Path(path).resolve() if Path(path).is_symlink() or not Path(path).name else Path(path)
    scratch = Path(tempfile.mkdtemp(prefix=".kaldi-ns.", dir=target.parent))
    try:
        yield scratch / target.name, target
    finally:
        shutil.rmtree(scratch)


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a new name to write a file or directory under. It takes the path once it is whole."""
    if not (Path(path).is_dir() or is_replaceable(str(Path(path).absolute()))):
        yield Path(path)  # A device or a pipe cannot be replaced.
        return
    with drafting(path) as (draft, target):
        yield draft
        put_in_place(draft, target)


def put_in_place(draft: Path, target: Path) -> None:
    """Rename a file or directory in one step. A directory that was there gets the draft's name."""
    if target.exists():
        shutil.copymode(target, draft)  # What was private stays so.
    if not (draft.is_dir() and target.is_dir()):
        draft.replace(target)
        return
    exchange = getattr(ctypes.CDLL(None), "renameat2", None)
    if not exchange or exchange(_HERE, bytes(draft), _HERE, bytes(target), _EXCHANGE):
        # Network file systems cannot exchange. There the path is empty for an instant.
        aside = target.rename(draft.with_name(f"{draft.name}.old"))
        try:
            draft.rename(target)
        finally:
            aside.rename(draft if target.exists() else target)


def refuse_overwriting(inputs: Iterable[str], outputs: Iterable[str]) -> None:
    """Refuse outputs that name an input, or each other, before anything is written."""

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
