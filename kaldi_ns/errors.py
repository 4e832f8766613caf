"""The two kinds of bad input."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause, and a command stops with it."""


class UtteranceError(InputError):
    """One utterance cannot be used. A command warns and goes on with the next."""
