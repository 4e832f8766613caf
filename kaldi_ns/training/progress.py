"""Progress bars, for a terminal only: in a recipe's log they would be clutter."""

from collections.abc import Iterable
from typing import TypeVar, cast

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], what: str, total: int | None = None) -> Iterable[Item]:
    return cast(Iterable[Item], tqdm(items, what, total, leave=False, disable=None))
