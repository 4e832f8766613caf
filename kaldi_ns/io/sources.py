"""Telling audio from features, for the commands that take either."""

import re
from collections.abc import Iterator
from pathlib import Path

from kaldi_ns.errors import UtteranceError
from kaldi_ns.io.audio import SUFFIXES, audio_files, read_audio, read_audio_entries
from kaldi_ns.io.sound import Audio
from kaldi_ns.io.specifiers import Specifier, is_file, is_folder
from kaldi_ns.io.text_tables import read_rows

Recordings = Iterator[tuple[str, Audio | UtteranceError]]


def audio_of(source: str) -> Recordings | None:
    """The keys and audio of a file, a folder or a wav.scp. None if the source is of features."""
    specifier, path = Specifier.of(source), Path(source)
    if not specifier.flags:
        if is_folder(source):
            return _read(keyed_files(path))
        if path.suffix == ".scp":
            return read_audio_entries(f"scp:{source}")
        return None if path.suffix == ".ark" else iter([(_key(path.stem), read_audio(source))])
    if specifier.is_script and _lists_audio(specifier.target):
        return read_audio_entries(source)
    return None


def keyed_files(folder: Path) -> dict[str, Path]:
    """A file's key is its path in the folder, without the suffix unless it needs that."""
    paths = audio_files(folder)
    names = [path.relative_to(folder) for path in paths]
    stems = [name.with_suffix("") for name in names]
    keys = stems if len(set(stems)) == len(stems) else names
    return {_key(str(key)): path for key, path in zip(keys, paths, strict=True)}


def _key(name: str) -> str:
    """Keys have no white space, so that is percent-encoded."""
    return re.sub(r"[\s%]", lambda match: "".join(f"%{b:02X}" for b in match[0].encode()), name)


def _read(paths: dict[str, Path]) -> Recordings:
    for key, path in paths.items():
        try:
            entry: Audio | UtteranceError = read_audio(str(path.absolute()))
        except (UtteranceError, OSError) as error:
            entry = UtteranceError(str(error))
        yield key, entry


def _lists_audio(script: str) -> bool:
    if script.endswith("wav.scp"):
        return True
    if not is_file(script):
        return False
    return any(Path(entry).suffix.lower() in SUFFIXES for _, entry in read_rows(script)[:1])
