"""Labels in CTM files: utterance, channel, start, duration, label, and maybe a confidence."""

from collections.abc import Iterable

from kaldi_ns.errors import InputError, prefixed
from kaldi_ns.io.files import parse_text
from kaldi_ns.io.specifiers import open_input
from kaldi_ns.io.text_tables import number
from kaldi_ns.labels.stretches import SPEECH, Stretch, check_stretch


def parse_ctm(text: str) -> dict[str, list[Stretch]]:
    labels: dict[str, list[Stretch]] = {}
    for index, line in enumerate(text.splitlines(), 1):
        if not (fields := line.split()) or fields[0].startswith((";;", "#")):
            continue
        where = f"line {index}"
        if len(fields) not in (5, 6):
            raise InputError(f"{where}: expected utterance, channel, start, duration and label")
        start, duration, *confidence = (number(f, where) for f in (*fields[2:4], *fields[5:]))
        # 'Speech' taken for an unknown sound would be removed as noise.
        label = SPEECH if fields[4].lower() == SPEECH else fields[4]
        with prefixed(where):
            stretch = check_stretch(Stretch(start, start + duration, label, *confidence))
        labels.setdefault(fields[0], []).append(stretch)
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
