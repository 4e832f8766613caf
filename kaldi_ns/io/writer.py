"""Writing Kaldi's tables. An earlier table stays whole until its replacement is."""

import contextlib
import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns._numeric.locks import locked
from kaldi_ns.errors import InputError
from kaldi_ns.io.audio import write_wav
from kaldi_ns.io.files import drafting, is_replaceable, put_in_place, replacing
from kaldi_ns.io.native import Table, library
from kaldi_ns.io.sound import Audio
from kaldi_ns.io.specifiers import BYTES, Specifier, open_output, parse_rows
from kaldi_ns.io.text_tables import read_table

Write = Callable[[str, Any], None]  # Takes a key and its value.


@contextlib.contextmanager
def writing(wspecifier: str, kind: str = "FloatMatrix") -> Iterator[Write]:
    """Write one of the library's kinds of table, such as FloatMatrix, FloatVector or Int32."""
    specifier = Specifier.of(wspecifier)
    if specifier.is_script:
        yield _to_listed_files(specifier, kind)
    elif not (specifier.flags and is_replaceable(specifier.names[0])):
        with _native(specifier, kind, wspecifier) as write:
            yield write
    elif len(specifier.names) == 1:
        with (
            replacing(specifier.target) as draft,
            _native(specifier._replace(target=str(draft)), kind, wspecifier) as write,
        ):
            yield write
    else:
        archive, script = specifier.names
        with drafting(archive) as (draft, target):
            drafts = specifier._replace(target=f"{draft},{draft}.scp")
            with _native(drafts, kind, wspecifier) as write:
                yield write
            _publish(draft, target, archive, script)


def _publish(draft: Path, target: Path, archive: str, script: str) -> None:
    """Two files cannot change at once, so meanwhile the script points into the draft."""
    rows = parse_rows(Path(f"{draft}.scp").read_bytes())

    def point_at(name: str | Path) -> None:
        lines = (f"{key} {name}:{entry.rpartition(':')[2]}\n" for key, entry in rows)
        with open_output(script) as stream:
            stream.write("".join(lines).encode(errors=BYTES))

    # Outside the draft's folder, so that it outlasts a failure while the script points at it.
    twin = draft.parent.with_name(f"{draft.parent.name}.ark")
    with locked(target.with_name(f".{target.name[:200]}.lock")):
        if Path(script).exists() and is_replaceable(script):
            with contextlib.suppress(OSError):  # Some file systems have no hard links.
                twin.hardlink_to(draft)
            if twin.exists():
                point_at(twin)
        put_in_place(draft, target)
        point_at(archive)
        twin.unlink(missing_ok=True)


def _to_listed_files(specifier: Specifier, kind: str) -> Write:
    """For a script that says which file each key is to be written to."""
    places = read_table(specifier.target)

    def write(key: str, value: Any) -> None:
        if key not in places:
            if "p" in specifier.flags:
                return
            raise InputError(f"Cannot write {key}: it is not in {specifier.target}")
        place = places[key]
        with (
            replacing(place) if is_replaceable(place) else contextlib.nullcontext(place) as draft,
            tempfile.NamedTemporaryFile("w", encoding="utf-8", errors=BYTES) as script,
        ):
            print(key, draft, file=script, flush=True)
            with _native(specifier._replace(target=script.name), kind, place) as write_one:
                write_one(key, value)

    return write


@contextlib.contextmanager
def _native(specifier: Specifier, kind: str, name: str) -> Iterator[Write]:
    if kind == "Wave":  # The library would take longer to write audio than we take to denoise it.
        yield from _waves(specifier)
        return
    wrap = _WRAPPERS.get(kind, lambda value: value)
    with Table(f"_{kind}Writer", str(specifier), f"write {name}") as table:
        if specifier.target.startswith("|"):
            table.failure = InputError(f"Cannot write {name}: its command failed")
        elif specifier.names[0] == "-" and stat.S_ISFIFO(os.fstat(1).st_mode):
            table.failure = BrokenPipeError()
        yield lambda key, value: table.call(table.native.write, key, wrap(value))


def _waves(specifier: Specifier) -> Iterator[Write]:
    def write(key: str, audio: Audio) -> None:
        if specifier.is_script:
            with open_output(read_table(specifier.target)[key]) as file:
                write_wav(file, audio.in_blocks())
            return
        files[0].write(f"{key} ".encode(errors=BYTES))
        for script in files[1:]:
            script.write(f"{key} {specifier.names[0]}:{files[0].tell()}\n".encode(errors=BYTES))
        write_wav(files[0], audio.in_blocks())

    with contextlib.ExitStack() as stack:
        files = [
            stack.enter_context(open_output(n)) for n in specifier.names if "ark" in specifier.flags
        ]
        yield write


def _matrix(values: Floats) -> Any:
    return library._FloatMatrix(float32(values))


def _htk_matrix(value: tuple[Floats, int]) -> Any:
    """From a matrix and HTK's code for its kind. Kaldi states 10 ms whatever the frame shift."""
    matrix, kind = value
    return _matrix(matrix), library.HtkHeader(len(matrix), 100_000, 4 * matrix.shape[1], kind)


_WRAPPERS: dict[str, Callable[[Any], Any]] = {
    "FloatMatrix": _matrix,
    "CompressedMatrix": lambda m: library._CompressedMatrix(_matrix(m), library.kAutomaticMethod),
    "HtkMatrix": _htk_matrix,
    "DoubleMatrix": lambda matrix: library._DoubleMatrix(np.ascontiguousarray(matrix, np.float64)),
    "FloatVector": lambda vector: library._FloatVector(float32(vector)),
}
