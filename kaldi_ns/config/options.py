"""Options that are declared once, beside the code that uses them.

A field's default, help and range serve the Python interface and the command line alike.
"""

import dataclasses
import logging
import math
from collections.abc import Mapping, Sequence, Set
from typing import Any, ClassVar, Self, get_args

from kaldi_ns.errors import InputError


def option(
    default: Any,
    text: str,
    *,
    within: tuple[float, float] | None = None,
    choices: Sequence[str] = (),
) -> Any:
    """A field of an `Options` class. A default of None means that the help text gives it."""
    return dataclasses.field(
        default=default, metadata={"help": text, "within": within, "choices": choices}
    )


def flag(name: str) -> str:
    """How the command line spells a field."""
    return "--" + name.replace("_", "-")


def warn_of_unused(given: Set[str], unused: Mapping[str, Set[str]]) -> None:
    """Name the options that will have no effect. `unused` has them by the reason for that."""
    for reason, names in unused.items():
        if idle := sorted(given & names):
            logging.getLogger(__name__).warning(f"Ignoring {', '.join(map(flag, idle))} {reason}")


@dataclasses.dataclass(frozen=True)
class Options:
    """Base of frozen dataclasses of `option` fields. It checks their values."""

    # The options that most users need, if not all do. `--help` leaves the rest to `--help-all`.
    COMMON: ClassVar[tuple[str, ...] | None] = None

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            within, choices = field.metadata["within"], field.metadata["choices"]
            if value is None:
                continue
            given = f"{flag(field.name)}={value}"
            if isinstance(value, str) and str not in (field.type, *get_args(field.type)):
                raise InputError(f"{flag(field.name)} does not take text such as '{value}'")
            if isinstance(value, float) and math.isnan(value):
                raise InputError(f"{given} is not a number")
            if within and not within[0] <= value <= within[1]:
                raise InputError(f"{given} is outside the limits, {within[0]} to {within[1]}")
            if choices and value not in choices:
                raise InputError(f"{given} is not one of {', '.join(choices)}")

    @classmethod
    def names(cls) -> set[str]:
        return {field.name for field in dataclasses.fields(cls)}

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """This group, from options that may also belong to others."""
        return cls(**{name: values[name] for name in cls.names() & values.keys()})

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = ((field, getattr(self, field.name)) for field in dataclasses.fields(self))
        return {field.name: value for field, value in values if value != field.default}
