"""Kaldi's text tables, of a key and the rest of the line: `utt2spk`, `wav.scp`, `segments`."""

import codecs
import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from kaldi_ns.errors import InputError
from kaldi_ns.io.specifiers import Specifier, open_input

# Kaldi treats text as bytes, and transcripts come in any encoding. This keeps every byte.
_ERRORS = "surrogateescape"
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


class Segment(NamedTuple):
    recording: str
    start: float
    end: float  # -1 for the recording's end.
    channel: int = -1


def parse_rows(data: bytes) -> list[tuple[str, str]]:
    """Each line's first word and the rest, without blank lines."""
    lines = (line.split(None, 1) for line in data.removeprefix(codecs.BOM_UTF8).splitlines())
    return [
        (fields[0].decode(errors=_ERRORS), b"".join(fields[1:]).rstrip().decode(errors=_ERRORS))
        for fields in lines
        if fields
    ]


def format_rows(rows: Iterable[tuple[str, object]]) -> bytes:
    """Lines sorted by key in the C locale, as Kaldi needs. Equal keys keep their order."""
    ordered = sorted(rows, key=lambda row: row[0].encode(errors=_ERRORS))
    return "".join(f"{key} {rest}".rstrip(" ") + "\n" for key, rest in ordered).encode(
        errors=_ERRORS
    )


def read_table(name: str) -> dict[str, str]:
    """Read a file, or a specifier such as `ark:utt2spk`."""
    with open_input(Specifier.of(name).target) as stream:
        data = stream.read()
    if b"\0" in data:
        raise InputError(f"{name} is not a text table in UTF-8 or the like")
    table: dict[str, str] = {}
    for key, rest in parse_rows(data):
        if key in table:
            raise InputError(f"{name} has '{key}' twice")
        table[key] = rest
    return table


def read_words(name: str) -> dict[str, str]:
    """Read a table with one word for each key, such as `utt2spk`."""
    table = read_table(name)
    for key, rest in table.items():
        if len(rest.split()) != 1:
            raise InputError(f"{name}: expected one word after '{key}', not '{rest}'")
    return table


def number(text: str, where: str) -> float:
    if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text)):
        raise InputError(f"{where}: '{text}' is not a number")
    return value


def read_numbers(name: str) -> dict[str, float]:
    return {key: number(text, f"{name}, at '{key}'") for key, text in read_table(name).items()}


def parse_segments(table: Mapping[str, str], name: str) -> dict[str, Segment]:
    segments = {}
    for key, rest in table.items():
        where, fields = f"{name}, at '{key}'", rest.split()
        if len(fields) not in (3, 4):
            raise InputError(f"{where}: expected a recording, a start, an end and maybe a channel")
        start, end, *channel = (number(text, where) for text in fields[1:])
        if start < 0 or (end <= start and end != -1):
            raise InputError(f"{where}: {start:g} to {end:g} is not a stretch of time")
        if channel and (channel[0] < 0 or channel[0] % 1):
            raise InputError(f"{where}: '{fields[3]}' is not a channel, which counts from 0")
        segments[key] = Segment(fields[0], start, end, *map(int, channel))
    return segments
