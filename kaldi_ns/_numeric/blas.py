"""Holding BLAS to one thread while we work.

Our matrices are so small that threads make the products slower, and they also change the last bits.
"""

import contextlib
import functools
import threading
from typing import Any

from threadpoolctl import ThreadpoolController


class _OneThread(contextlib.ContextDecorator):
    """The limit belongs to the process, so the first caller sets it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0
        self._limit: Any = None

    @functools.cached_property
    def _libraries(self) -> Any:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limit = self._libraries.limit(limits=1)
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.restore_original_limits()


one_thread = _OneThread()
