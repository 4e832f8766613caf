"""Labels in CTM files: utterance, channel, start, duration, label, and maybe a confidence."""

from collections.abc import Iterable

from kaldi_ns.errors import InputError
from kaldi_ns.io.files import parse_text
from kaldi_ns.io.specifiers import open_input
from kaldi_ns.io.text_tables import number
from kaldi_ns.labels.stretches import SPEECH, Stretch

_LONGEST = 1e7  # Seconds.


def parse_ctm(text: str) -> dict[str, list[Stretch]]:
    labels: dict[str, list[Stretch]] = {}
    for index, line in enumerate(text.splitlines(), 1):
        if not (fields := line.split()) or fields[0].startswith((";;", "#")):
            continue
        where = f"line {index}"
        if len(fields) not in (5, 6):
            raise InputError(f"{where}: expected utterance, channel, start, duration and label")
        start, duration, *confidence = (number(f, where) for f in (*fields[2:4], *fields[5:]))
        if not (start >= 0 and 0 <= duration <= _LONGEST - start):
            raise InputError(f"{where}: a start of {start:g} and a duration of {duration:g}")
        if confidence and not 0 <= confidence[0] <= 1:
            raise InputError(f"{where}: a confidence of {confidence[0]:g} is not from 0 to 1")
        # 'Speech' taken for an unknown sound would be removed as noise.
        label = SPEECH if fields[4].lower() == SPEECH else fields[4]
        labels.setdefault(fields[0], []).append(
            Stretch(start, start + duration, label, *confidence)
        )
    return labels


def read_ctm(rxfilename: str) -> dict[str, list[Stretch]]:
    with open_input(rxfilename) as stream:
        return parse_text(stream.read(), rxfilename, parse_ctm)


def format_ctm(key: str, stretches: Iterable[Stretch], confidences: bool = False) -> bytes:
    return "".join(
        f"{key} 1 {s.start:.3f} {s.end - s.start:.3f} {s.label}"
        + (f" {s.confidence:.2f}\n" if confidences else "\n")
        for s in stretches
    ).encode(errors="surrogateescape")


def format_audacity(stretches: Iterable[Stretch]) -> bytes:
    return "".join(f"{s.start:.6f}\t{s.end:.6f}\t{s.label}\n" for s in stretches).encode()
