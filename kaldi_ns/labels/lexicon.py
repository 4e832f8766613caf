"""The lexicon, which maps each multi-label to the base labels that sound in it."""

import itertools
from collections.abc import Iterable, Sequence

from kaldi_ns.errors import InputError
from kaldi_ns.labels.stretches import spelled_as
from kaldi_ns.models.labels import MAX_OVERLAP

BACKGROUND = "background"  # The multi-label with no base label in it.
MAX_ENTRIES = 4096

Lexicon = dict[str, tuple[str, ...]]


def entry_name(labels: Iterable[str]) -> str:
    return "+".join(labels) or BACKGROUND


def check_label(label: str) -> None:
    """Refuse a name that the lexicon, an ARPA file or a CTM could not hold."""
    reserved = label == BACKGROUND or label.startswith(("<", "#", "\\"))
    if reserved or "+" in label or label.split() != [label]:
        raise InputError(
            f"'{label}' cannot be a label: it needs a name without spaces or '+', that does not "
            f"start with '<', '#' or '\\', and is not '{BACKGROUND}'"
        )


def build_lexicon(labels: Sequence[str], seen: Iterable[tuple[str, ...]], limit: int) -> Lexicon:
    """Every single label and every overlap seen; then unseen ones, smallest first, to a limit."""
    members = {(), *((label,) for label in labels), *seen}
    for size in range(2, MAX_OVERLAP + 1):
        for overlap in itertools.combinations(labels, size):
            if len(members) >= limit:
                break
            members.add(overlap)
    ordered = sorted(members, key=lambda m: (len(m), [labels.index(label) for label in m]))
    return {entry_name(overlap): overlap for overlap in ordered}


def parse_lexicon(text: str, labels: Sequence[str]) -> Lexicon:
    """Read lines of a multi-label's name and then its base labels."""
    lexicon: Lexicon = {}
    spell = spelled_as([BACKGROUND, *labels])
    for number, line in enumerate(text.splitlines(), 1):
        if not (fields := line.split()) or fields[0].startswith("#"):
            continue
        name, *members = ("+".join(map(spell, field.split("+"))) for field in fields)
        if unknown := [label for label in members if label not in labels]:
            raise InputError(f"line {number}: '{unknown[0]}' is not one of {', '.join(labels)}")
        if name in lexicon:
            raise InputError(f"line {number}: '{name}' is defined twice")
        if len(set(members)) < len(members) or len(members) > MAX_OVERLAP:
            raise InputError(f"line {number}: expected up to {MAX_OVERLAP} different labels")
        if (name == BACKGROUND) == bool(members):
            raise InputError(f"line {number}: '{BACKGROUND}', and only that, has no labels")
        lexicon[name] = tuple(members)
    if BACKGROUND not in lexicon:
        raise InputError(f"there is no line for '{BACKGROUND}'")
    if len(lexicon) > MAX_ENTRIES:
        raise InputError(f"{len(lexicon)} entries are over the limit of {MAX_ENTRIES}")
    return lexicon


def format_lexicon(lexicon: Lexicon) -> str:
    return "".join(" ".join((name, *members)) + "\n" for name, members in lexicon.items())
