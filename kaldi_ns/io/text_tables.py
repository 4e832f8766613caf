"""Kaldi's text tables, of a key and the rest of the line: `utt2spk`, `wav.scp`, `segments`."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from kaldi_ns.errors import InputError
from kaldi_ns.io.specifiers import BYTES, Specifier, open_input, parse_rows

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


class Segment(NamedTuple):
    recording: str
    start: float
    end: float  # -1 for the recording's end.
    channel: int = -1


def format_rows(rows: Iterable[tuple[str, object]], sort: bool = True) -> bytes:
    """Lines sorted by key in the C locale, as Kaldi needs. Equal keys keep their order."""
    ordered = sorted(rows, key=lambda row: row[0].encode(errors=BYTES)) if sort else rows
    return "".join(f"{key} {rest}".rstrip(" ") + "\n" for key, rest in ordered).encode(errors=BYTES)


def read_rows(rxfilename: str) -> list[tuple[str, str]]:
    with open_input(rxfilename) as stream:
        data = stream.read()
    if b"\0" in data:
        raise InputError(f"{rxfilename} is not a text table in UTF-8 or the like")
    return parse_rows(data)


def words_of(text: str) -> list[str]:
    """Words as Kaldi parts them. Unicode's other spaces are letters to it."""
    return re.findall(r"[^ \t\r\n\f\v]+", text)


def read_table(name: str) -> dict[str, str]:
    """Read a file, or a specifier such as `ark:utt2spk`."""
    table: dict[str, str] = {}
    for key, rest in read_rows(Specifier.of(name).target):
        if key in table:
            raise InputError(f"{name} has '{key}' twice")
        table[key] = rest
    return table


def read_words(name: str) -> dict[str, str]:
    """Read a table with one word for each key, such as `utt2spk`."""
    table = read_table(name)
    for key, rest in table.items():
        if len(words_of(rest)) != 1:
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
        where, fields = f"{name}, at '{key}'", words_of(rest)
        if len(fields) not in (3, 4):
            raise InputError(f"{where}: expected a recording, a start, an end and maybe a channel")
        start, end, *channel = (number(text, where) for text in fields[1:])
        if start < 0 or (end <= start and end != -1):
            raise InputError(f"{where}: {start:g} to {end:g} is not a stretch of time")
        if channel and (channel[0] < 0 or channel[0] % 1):
            raise InputError(f"{where}: '{fields[3]}' is not a channel, which counts from 0")
        segments[key] = Segment(fields[0], start, end, *map(int, channel))
    return segments
