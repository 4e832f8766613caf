"""Options as Kaldi spells them, on a command line or in a `--config` file."""

import dataclasses
import difflib
import os
import typing
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kaldi_ns.config.options import Options, flag
from kaldi_ns.errors import InputError, prefixed

Values = dict[str, Any]  # Options that were given, by field name.

_BOOLEANS = dict.fromkeys(("true", "t", "1"), True) | dict.fromkeys(("false", "f", "0"), False)
_OF_PLP = ("lpc_order", "compress_factor", "cepstral_scale")
_KINDS = {bool: "true or false", int: "a whole number", float: "a number"}


class OptionParser:
    """Turns the text of the options in some groups into typed values, by field name."""

    def __init__(self, groups: Iterable[type[Options]]) -> None:
        self.fields = {field.name: field for group in groups for field in dataclasses.fields(group)}

    def kind(self, name: str) -> type:
        """The type of an option. An unknown one is an error."""
        if name not in self.fields:
            if name in _OF_PLP:
                raise InputError(f"{flag(name)} belongs to PLP features, which cannot be denoised")
            near = difflib.get_close_matches(name, self.fields, 1, 0.8)
            hint = f". Did you mean {flag(near[0])}?" if near else ""
            raise InputError(f"Unknown option {flag(name)}{hint}")
        annotation: Any = self.fields[name].type
        return typing.cast(type, next(iter(typing.get_args(annotation)), annotation))

    def parse(self, argument: str) -> tuple[str, Any]:
        """The name and value of `--name=value`, or of a bare boolean."""
        spelling, equals, text = argument.partition("=")
        name, text = field_name(spelling), text.strip()
        kind = self.kind(name)
        if not equals and kind is not bool:
            raise InputError(f"{flag(name)} needs a value, as in {flag(name)}=VALUE")
        if kind is str:
            choices = self.fields[name].metadata["choices"]
            return name, text.lower() if choices else text or self.fields[name].default
        try:
            return name, _BOOLEANS[text.lower() if equals else "t"] if kind is bool else kind(text)
        except KeyError, ValueError:
            raise InputError(f"{flag(name)} takes {_KINDS[kind]}, not '{text}'") from None

    def read_configs(self, paths: Iterable[str | os.PathLike[str]]) -> Values:
        """The options in some files, of which the last wins."""
        values: Values = {}
        for path in paths:
            # Kaldi takes a config as bytes, so a comment may be in any encoding.
            text = Path(path).read_text(encoding="utf-8-sig", errors="surrogateescape")
            for number, line in enumerate(text.split("\n"), 1):
                if argument := line.partition("#")[0].strip():
                    with prefixed(f"{path}: line {number}"):
                        if not argument.startswith("--"):
                            raise InputError(f"expected --name=value, not {argument!r}")
                        values.update([self.parse(argument)])
        return values


def field_name(spelling: str) -> str:
    return spelling.strip().removeprefix("--").lower().replace("-", "_")


def spell(name: str, value: Any) -> str:
    return f"{flag(name)}={str(value).lower() if isinstance(value, bool) else value}"
