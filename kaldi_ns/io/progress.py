"""Progress bars, for a terminal only: in a recipe's log they would be clutter."""

from collections.abc import Iterable
from typing import Any, cast


def progress_bar(what: str, total: int | None, items: Iterable[Any] | None = None) -> Any:
    from tqdm import tqdm  # Slow to import, and a pipe's commands show no bar.

    return tqdm(items, what, total, leave=False, disable=None)


def progress[Item](items: Iterable[Item], what: str, total: int | None = None) -> Iterable[Item]:
    return cast(Iterable[Item], progress_bar(what, total, items))
