"""A data directory to write: one that is new, empty, or wholly our own earlier work."""

import contextlib
import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from kaldi_ns.errors import InputError
from kaldi_ns.io.files import locked

WORK = "data"  # Holds the archives or audio, as Kaldi's own steps do.
LOGS = "log"
_DERIVED = re.compile(r"split\d+(utt|reco)?|\.backup")  # Kaldi's scripts remake these at will.
_OUR_WORK = re.compile(r"\.?(kaldi-ns|q$)")
_LAST = ("feats.scp", "wav.scp", "utt2spk")  # Without these, no script takes it for finished.


class Target:
    def __init__(self, path: Path, manifest: Path) -> None:
        """`manifest` marks the directory as one command's, and has the digests of its tables."""
        self.path, self._manifest = path, manifest

    def work_file(self, name: str, folder: str = WORK) -> Path:
        """A path for our own use. Its prefix tells it from what others put in these folders."""
        return self.path / folder / f"kaldi-ns.{name}"

    def publish(self, files: Mapping[str, bytes]) -> None:
        """Write the tables, those that make the directory look valid last."""
        digests = {name: _digest(content) for name, content in files.items()}
        self._manifest.write_text(json.dumps(digests))
        draft = self.work_file("draft")
        for name in sorted(files, key=lambda name: _LAST.index(name) if name in _LAST else -1):
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(files[name])
            draft.replace(self.path / name)

    def _clear(self) -> None:
        """Remove the last run's tables, having made sure that nothing here is anyone else's."""
        digests = json.loads(self._manifest.read_text() or "{}")
        tables, derived = [], []
        for entry in self.path.iterdir():
            if _DERIVED.fullmatch(entry.name) and entry.is_dir() and not entry.is_symlink():
                derived.append(entry)
            elif entry.name in (WORK, LOGS):
                tables += [path for path in entry.iterdir() if not _OUR_WORK.match(path.name)]
            elif not _OUR_WORK.match(entry.name):
                tables += [path for path in (entry, *entry.rglob("*")) if not path.is_dir()]
        for path in tables:
            name = str(path.relative_to(self.path))
            if not path.is_file() or digests.get(name) != _digest(path.read_bytes()):
                raise InputError(
                    f"{path} was written or changed by something else, and would be lost or stale. "
                    "Remove the directory, or choose another"
                )
        for path in sorted(tables, key=lambda path: path.name not in _LAST):
            path.unlink()
        for entry in derived:
            shutil.rmtree(entry)


@contextlib.contextmanager
def claimed(directory: str, command: str, source: Path, inputs: Iterable[str]) -> Iterator[Target]:
    """Take a directory for writing. Until `publish`, it does not look like a data directory."""
    path = Path(directory).resolve()
    if source.resolve().is_relative_to(path) or path.is_relative_to(source.resolve()):
        raise InputError(f"{directory} is the source, or one is inside the other")
    if inside := next((name for name in inputs if Path(name).resolve().is_relative_to(path)), None):
        raise InputError(f"The source reads {inside}, which is inside {directory}")
    if re.search(r"[,\r\n]", str(path)):
        raise InputError(f"Kaldi's specifiers cannot hold the comma or line break in {path}")
    manifest = path / f".kaldi-ns.{command}"
    if path.exists() and not manifest.is_file() and any(path.iterdir()):
        raise InputError(f"{directory} exists, and {command} did not write it")
    path.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locked(manifest, wait=False))
        except BlockingIOError:
            raise InputError(f"Another run is writing {directory}") from None
        target = Target(path, manifest)
        target._clear()
        (path / WORK).mkdir(exist_ok=True)
        yield target


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
