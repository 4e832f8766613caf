"""The kinds of bad input."""

import contextlib
from collections.abc import Iterator


class InputError(ValueError):
    """Input that cannot be used. The message names the cause, and a command stops with it."""


class UtteranceError(InputError):
    """One utterance cannot be used. A command warns and goes on with the next."""


class NothingDone(Exception):
    """A command could use none of its utterances, and has said why."""


@contextlib.contextmanager
def prefixed(place: object) -> Iterator[None]:
    """Say where an error arose. One about an utterance then stops a command, as any other does."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
