"""Labels in CTM files: utterance, channel, start, duration, label, and maybe a confidence."""

import hashlib
import re
from collections.abc import Iterable
from urllib.parse import quote

from kaldi_ns.errors import InputError, prefixed
from kaldi_ns.io.files import parse_text
from kaldi_ns.io.specifiers import open_input
from kaldi_ns.io.text_tables import number, words_of
from kaldi_ns.labels.stretches import Stretch, check_stretch

_LONGEST_NAME = 251  # File systems allow 255 bytes, with the suffix.


def parse_ctm(text: str) -> dict[str, list[Stretch]]:
    """Labels are read in lower case: 'Speech' taken for an unknown sound would be removed."""
    labels: dict[str, list[Stretch]] = {}
    for index, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if fields := words_of(line):
            try:
                stretch = _stretch(fields, f"line {index}")
            except InputError:
                if not fields[0].startswith((";;", "#")):  # A key may start as a comment does.
                    raise
            else:
                labels.setdefault(fields[0], []).append(stretch)
    return labels


def _stretch(fields: list[str], where: str) -> Stretch:
    if len(fields) not in (5, 6):
        raise InputError(f"{where}: expected utterance, channel, start, duration and label")
    start, duration, *confidence = (number(text, where) for text in (*fields[2:4], *fields[5:]))
    with prefixed(where):
        return check_stretch(Stretch(start, start + duration, fields[4].lower(), *confidence))


def read_ctm(rxfilename: str) -> dict[str, list[Stretch]]:
    with open_input(rxfilename) as stream:
        return parse_text(stream.read(), rxfilename, parse_ctm)


def format_ctm(key: str, stretches: Iterable[Stretch], confidences: bool = False) -> bytes:
    return "".join(
        f"{key} 1 {s.start:.3f} {s.end - s.start:.3f} {s.label}"
        + (f" {s.confidence:.2f}\n" if confidences else "\n")
        for s in stretches
    ).encode(errors="surrogateescape")


def format_rttm(recording: str, channel: int, stretches: Iterable[Stretch]) -> bytes:
    """`channel` counts from 1. Each label stands in a speaker's place."""
    return "".join(
        f"SPEAKER {recording} {channel} {s.start:.3f} {s.end - s.start:.3f} "
        f"<NA> <NA> {s.label} <NA> <NA>\n"
        for s in stretches
    ).encode(errors="surrogateescape")


def format_audacity(stretches: Iterable[Stretch]) -> bytes:
    return "".join(f"{s.start:.6f}\t{s.end:.6f}\t{s.label}\n" for s in stretches).encode()


def audacity_name(key: str) -> str:
    """A file name for a key: percent-encoded and, if that is too long, ending in a digest."""
    if len(name := quote(key, safe="", errors="surrogateescape")) > _LONGEST_NAME:
        name = f"{name[:200]}-{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return f"{name}.txt"
