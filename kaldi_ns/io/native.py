"""All that we ask of `kaldi_native_io` beyond its public face, which is why its version is pinned.

The library is Kaldi's own table code. It reports most failures only by printing them, or by the
result of a `close` that its public classes drop. `Table` turns each into an `InputError`.
"""

import os
import re
import tempfile
import threading
from collections.abc import Callable
from typing import Any, NoReturn, Self

from kaldi_native_io.lib import _kaldi_native_io as library

from kaldi_ns.errors import InputError

__all__ = ["Table", "library"]

_COMPLAINT = re.compile(r"\S*kaldi_native_io/csrc/.*\n\[[EW]\] ?(.*)\n?")
_NESTED = re.compile(r"\S*kaldi_native_io/csrc/.*\n\[E\] ?")
_CAUSES = {
    "Pipe .* nonzero return status": "its command failed",
    'got "(RIFF|fLaC|AUDIO)': "it holds audio, not features: see compute-feats",
    "got [FD]V|Expected token [FD]M": "it holds vectors, such as i-vectors or VAD, not features",
    "Error in TableWriter::Write|Error closing stream": "the write failed: is the disk full?",
    "Failed to read matrix|Object read failed|Invalid archive|Failed to read data": (
        "it is truncated, or is not a table of this kind"
    ),
    "[Ii]nvalid [rw]specifier": "it is not a specifier such as ark:FILE or scp:FILE",
}
_STANDARD_ERROR = threading.Lock()


class Table:
    """One of the library's readers or writers. `doing` says what, in an error."""

    def __init__(self, kind: str, specifier: str, doing: str) -> None:
        self._doing, self._position = doing, 0
        self._printed = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self.complaints: list[str] = []
        self.failure: Exception | None = None  # To raise, if only one thing can go wrong.
        self.native = self.call(getattr(library, kind), specifier)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            closed = self.call(self.native.close)
            if not closed or any("nonzero return status" in c for c in self.complaints):
                self._fail("it ended early")
        except InputError, BrokenPipeError:
            if kind is None:  # An earlier error is the cause of this one.
                raise

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._with_printing_caught(function, *arguments)
        except UnicodeDecodeError:
            self._fail("a key or a name in it is not UTF-8 text")
        except RuntimeError as error:
            self._fail(_NESTED.sub("", str(error)))

    def _with_printing_caught(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Keep the library's messages. All else that reaches standard error is passed on."""
        printed = self._printed.fileno()
        with _STANDARD_ERROR:
            stderr = os.dup(2)
            try:
                os.dup2(printed, 2)
                return function(*arguments)
            finally:
                os.dup2(stderr, 2)
                os.close(stderr)
                if size := os.fstat(printed).st_size - self._position:
                    text = os.pread(printed, size, self._position).decode(errors="replace")
                    text, self._position = _NESTED.sub("", text), self._position + size
                    os.write(2, _COMPLAINT.sub("", text).encode())
                    self.complaints += _COMPLAINT.findall(text)

    def _fail(self, reason: str) -> NoReturn:
        if self.failure:
            raise self.failure
        details = [*self.complaints, reason]
        causes = (cause for sign, cause in _CAUSES.items() if re.search(sign, " ".join(details)))
        detail, cause = " ".join(details[0].split()), next(causes, None)
        raise InputError(f"Cannot {self._doing}: " + (f"{cause} ({detail})" if cause else detail))
