"""A data directory to write: one that is new, empty, or wholly our own earlier work.

It is built in a hidden folder beside its place, and changes places with the old one when whole.
"""

import contextlib
import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from kaldi_ns._numeric.locks import locked
from kaldi_ns.errors import InputError
from kaldi_ns.io.files import put_in_place

WORK = "data"  # Holds the archives or audio, as Kaldi's own steps do.
LOGS = "log"
_DERIVED = re.compile(r"split\d+(utt|reco)?|\.backup")  # Kaldi's scripts remake these at will.
_OUR_WORK = re.compile(r"\.?(kaldi-ns|q$)")


class Target:
    def __init__(self, path: Path, command: str) -> None:
        self.path, self.draft = path, path.with_name(f".{path.name}.kaldi-ns-{command}")
        # This marks a directory as one command's, and has the digests of its tables.
        self._manifest, self._command = f".kaldi-ns.{command}", command

    def work_file(self, name: str, folder: str = WORK) -> Path:
        """A path in the draft. Its prefix tells it from what others put in these folders."""
        return self.draft / folder / f"kaldi-ns.{name}"

    def published(self, name: str | Path) -> str:
        """What a path or an scp entry in the draft will be called."""
        return str(self.path) + str(name).removeprefix(str(self.draft))

    def borrow(self, pattern: str) -> None:
        """Link the last run's work files into the draft, for a run that may keep some of them."""
        for path in (
            *self.path.glob(f"{WORK}/kaldi-ns.{pattern}"),
            *self.path.glob(f"{LOGS}/kaldi-ns.*.log"),
        ):
            with contextlib.suppress(
                OSError
            ):  # The draft has a newer one, or links cannot be made.
                (self.draft / path.relative_to(self.path)).hardlink_to(path)

    def publish(self, files: Mapping[str, bytes]) -> None:
        self.check_is_ours()  # Hours may have passed.
        for entry in self.draft.iterdir():
            if entry.name not in (WORK, LOGS) and not _OUR_WORK.match(entry.name):
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        for name, content in files.items():
            (self.draft / name).parent.mkdir(parents=True, exist_ok=True)
            (self.draft / name).write_bytes(content)
        digests = {name: _digest(content) for name, content in files.items()}
        (self.draft / self._manifest).write_text(json.dumps(digests))
        put_in_place(self.draft, self.path)
        shutil.rmtree(self.draft, ignore_errors=True)

    def check_is_ours(self) -> None:
        """Refuse to replace anything that someone else wrote or changed."""
        if not (self.path.exists() and any(self.path.iterdir())):
            return
        if not (manifest := self.path / self._manifest).is_file():
            raise InputError(f"{self.path} exists, and {self._command} did not write it")
        digests, tables = json.loads(manifest.read_text() or "{}"), []
        for entry in self.path.iterdir():
            if entry.name in (WORK, LOGS):
                tables += [path for path in entry.iterdir() if not _OUR_WORK.match(path.name)]
            elif not (
                _OUR_WORK.match(entry.name) or (_DERIVED.fullmatch(entry.name) and entry.is_dir())
            ):
                tables += [path for path in (entry, *entry.rglob("*")) if not path.is_dir()]
        for path in tables:
            name = str(path.relative_to(self.path))
            if not path.is_file() or digests.get(name) != _digest(path.read_bytes()):
                raise InputError(
                    f"{path} was written or changed by something else, and would be lost or stale. "
                    "Remove the directory, or choose another"
                )


@contextlib.contextmanager
def claimed(directory: str, command: str, source: Path, inputs: Iterable[str]) -> Iterator[Target]:
    """Take a directory for writing. Until `publish`, what is there stays as it is."""
    path = Path(directory).resolve()
    if source.resolve().is_relative_to(path) or path.is_relative_to(source.resolve()):
        raise InputError(f"{directory} is the source, or one is inside the other")
    if inside := next((name for name in inputs if Path(name).resolve().is_relative_to(path)), None):
        raise InputError(f"The step reads {inside}, which is inside {directory}")
    if re.search(r"[,\r\n]", str(path)):
        raise InputError(f"Kaldi's specifiers cannot hold the comma or line break in {path}")
    if Path.cwd().is_relative_to(path) or path.is_mount():
        raise InputError(f"{directory} is in use as a mount point or the working directory")
    target = Target(path, command)
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locked(path.with_name(f".{path.name}.lock"), wait=False))
        except TimeoutError:
            raise InputError(f"Another run is writing {directory}") from None
        target.check_is_ours()
        (target.draft / WORK).mkdir(parents=True, exist_ok=True)
        yield target


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
