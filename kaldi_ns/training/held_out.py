"""Keeping some data from training, to say whether the training worked."""

import logging
from collections.abc import Callable, Iterable, Iterator

log = logging.getLogger(__name__)


_EVERY = 10
_MOST = 200


class HeldOut[Item]:
    """Takes every tenth item as they pass, from the fifth on."""

    def __init__(self) -> None:
        self.items: list[Item] = []

    def rest(
        self, items: Iterable[Item], may_go: Callable[[Item], bool] = lambda _: True
    ) -> Iterator[Item]:
        for index, item in enumerate(items):
            if index % _EVERY == 4 and len(self.items) < _MOST and may_go(item):
                self.items.append(item)
            else:
                yield item

    def judge(self, what: str, score: Callable[[list[Item], bool], float]) -> None:
        """Log `score(items, trained)`, in which more is better, before and after training."""
        if self.items:
            before, after = score(self.items, False), score(self.items, True)
            report(what, before, after, worse=after < before)
        else:
            log.warning("There is too little data to hold any out, so the new model is untested")


def report(what: str, before: float, after: float, worse: bool) -> None:
    log.info(f"Held-out {what}: {before:.3f} before, and {after:.3f} after")
    if worse:
        log.warning("The new model is worse on held-out data than the one it would replace")
