"""Taking turns with other processes."""

import contextlib
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Hold a lock, whose file goes with it. Without `wait`, raise `TimeoutError` if it is held."""
    import filelock  # Slow to import, and most runs take no lock.

    with filelock.FileLock(path, blocking=wait):
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
