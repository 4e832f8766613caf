"""Reports as tab-separated text, and their summary for a log."""

import re
import statistics
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from kaldi_ns.io.specifiers import BYTES

_NAMED = 3  # Utterances, for each reason to listen.
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_NOT_TEXT = re.compile(rf"""[\s=+\-@"'#(.,$\d]|(true|false)$|({_MONTHS})[a-z]*[-/ .]?\d+$""", re.I)


class Report(NamedTuple):
    """What was done to an utterance. A figure is None where there is nothing to take it from."""

    seconds: float | None = None
    speech_seconds: float | None = None
    snr_db: float | None = None
    noise_removed_db: float | None = None
    speech_change_db: float | None = None
    sounds: str = ""
    note: str = ""  # Why it was skipped, or left as it was.


def format_reports(reports: Mapping[str, Report]) -> bytes:
    rows = ([_text(key), *map(_cell, report)] for key, report in reports.items())
    lines = ("\t".join(row) + "\n" for row in (["key", *Report._fields], *rows))
    return "".join(lines).encode(errors=BYTES)


def summary(reports: Mapping[str, Report]) -> list[str]:
    """Lines that say what was done in all, and which utterances are most worth a listen."""
    done = {key: report for key, report in reports.items() if not report.note}
    if not done:
        return []
    seconds = sum(report.seconds or 0 for report in done.values())
    speech = sum(report.speech_seconds or 0 for report in done.values())
    lines = [f"{seconds:.0f} s, of which {speech:.0f} s are speech"]
    if heard := {key: report for key, report in done.items() if report.snr_db is not None}:
        figures = ((r.snr_db, r.noise_removed_db, r.speech_change_db) for r in heard.values())
        snr, removed, change = map(statistics.median, zip(*figures, strict=True))
        lines[0] += (
            f". Medians: SNR {snr:.0f} dB, noise down {removed:.0f} dB, speech {change:+.1f} dB"
        )
    reasons = {
        "no speech found": [key for key in done if key not in heard],
        "speech lowered most": _least(((r.speech_change_db, k) for k, r in heard.items()), -3),
        "lowest SNR": _least(((r.snr_db, k) for k, r in heard.items()), 15),
    }
    return lines + [
        f"Worth a listen, {why}: {', '.join(keys[:_NAMED])}"
        for why, keys in reasons.items()
        if keys
    ]


def _least(figures: Iterable[tuple[float | None, str]], limit: float) -> list[str]:
    low = sorted((figure, key) for figure, key in figures if figure is not None and figure < limit)
    return [f"{key} ({figure:.1f} dB)" for figure, key in low[:_NAMED]]


def _cell(value: float | str | None) -> str:
    return "" if value is None else _text(value) if isinstance(value, str) else f"{value:.2f}"


def _text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from reading a formula, a number or a date into text."""
    text = re.sub(r"[\t\r\n]", " ", text)
    return f"'{text}" if _NOT_TEXT.match(text) else text
