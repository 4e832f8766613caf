"""Writing Kaldi's tables. An earlier table stays whole until its replacement is."""

import contextlib
import io
import os
import stat
import struct
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson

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
    if not specifier.is_writable:
        raise InputError(
            f"Cannot write {wspecifier}: it is not a specifier such as ark:FILE or ark,scp:ARK,SCP"
        )
    if specifier.is_script:
        yield _to_listed_files(specifier, kind)
    elif not is_replaceable(specifier.names[0]):
        with _archive(specifier, kind, wspecifier) as write:
            yield write
    elif len(specifier.names) == 1:
        with (
            replacing(specifier.target) as draft,
            _archive(specifier._replace(target=str(draft)), kind, wspecifier) as write,
        ):
            yield write
    else:
        archive, script = specifier.names
        with drafting(archive) as (draft, target):
            drafts = specifier._replace(target=f"{draft},{draft}.scp")
            with _archive(drafts, kind, wspecifier) as write:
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
        if encode := _encoder(specifier, kind):
            with open_output(place) as file:
                file.write(encode(value))
            return
        with (
            replacing(place) if is_replaceable(place) else contextlib.nullcontext(place) as draft,
            tempfile.NamedTemporaryFile("w", encoding="utf-8", errors=BYTES) as script,
        ):
            print(key, draft, file=script, flush=True)
            with _native(specifier._replace(target=script.name), kind, place) as write_one:
                write_one(key, value)

    return write


def _archive(
    specifier: Specifier, kind: str, name: str
) -> contextlib.AbstractContextManager[Write]:
    encode = _encoder(specifier, kind)
    return _encoded(specifier, encode) if encode else _native(specifier, kind, name)


def _encoder(specifier: Specifier, kind: str) -> Callable[[Any], bytes] | None:
    """For what the library can take about as long to write as we take to denoise."""
    if kind == "FloatMatrix":
        return _text if "t" in specifier.flags else _binary
    return _wav if kind == "Wave" else None


@contextlib.contextmanager
def _native(specifier: Specifier, kind: str, name: str) -> Iterator[Write]:
    wrap = _WRAPPERS.get(kind, lambda value: value)
    with Table(f"_{kind}Writer", str(specifier), f"write {name}") as table:
        if specifier.target.startswith("|"):
            table.failure = InputError(f"Cannot write {name}: its command failed")
        elif specifier.names[0] == "-" and stat.S_ISFIFO(os.fstat(1).st_mode):
            table.failure = BrokenPipeError()
        yield lambda key, value: table.call(table.native.write, key, wrap(value))


@contextlib.contextmanager
def _encoded(specifier: Specifier, encode: Callable[[Any], bytes]) -> Iterator[Write]:
    offset = 0

    def write(key: str, value: Any) -> None:
        nonlocal offset
        offset += archive.write(f"{key} ".encode(errors=BYTES))
        for script in scripts:
            script.write(f"{key} {specifier.names[0]}:{offset}\n".encode(errors=BYTES))
        offset += archive.write(encode(value))
        archive.flush()

    with contextlib.ExitStack() as stack:
        archive, *scripts = (stack.enter_context(open_output(n or "-")) for n in specifier.names)
        yield write


def _wav(audio: Audio) -> bytes:
    write_wav(stream := io.BytesIO(), audio.in_blocks())
    return stream.getvalue()


def _binary(matrix: Floats) -> bytes:
    """The library makes a system call for each row, where Python's output is unbuffered."""
    rows, columns = matrix.shape if matrix.size else (0, 0)
    return struct.pack("=5sbibi", b"\0BFM ", 4, rows, 4, columns) + float32(matrix).tobytes()


def _text(matrix: Floats) -> bytes:
    """Kaldi's layout, with the fewest digits that give each value back."""
    rows = orjson.dumps(float32(matrix), option=orjson.OPT_SERIALIZE_NUMPY)[2:-2]
    return b" [\n  " + rows.replace(b"],[", b" \n  ").replace(b",", b" ") + b" ]\n"


def _matrix(values: Floats) -> Any:
    return library._FloatMatrix(float32(values))


def _htk_matrix(value: tuple[Floats, int]) -> Any:
    """From a matrix and HTK's code for its kind. Kaldi states 10 ms whatever the frame shift."""
    matrix, kind = value
    return _matrix(matrix), library.HtkHeader(len(matrix), 100_000, 4 * matrix.shape[1], kind)


_WRAPPERS: dict[str, Callable[[Any], Any]] = {
    "CompressedMatrix": lambda m: library._CompressedMatrix(_matrix(m), library.kAutomaticMethod),
    "HtkMatrix": _htk_matrix,
    "DoubleMatrix": lambda matrix: library._DoubleMatrix(np.ascontiguousarray(matrix, np.float64)),
    "FloatVector": lambda vector: library._FloatVector(float32(vector)),
}
