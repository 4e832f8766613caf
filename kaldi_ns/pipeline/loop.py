"""The loop of a Kaldi program: each utterance in turn, with a warning for one that fails."""

import collections
import functools
import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from kaldi_ns.errors import InputError, NothingDone, UtteranceError

log = logging.getLogger(__name__)


class Loop[Item, Output]:
    """Applies `work` to each utterance, and yields the results in the order of the input."""

    def __init__(
        self,
        items: Iterable[tuple[str, Item | UtteranceError]],
        work: Callable[[str, Item], Output],
        threads: int = 1,
    ) -> None:
        self._items, self._work, self._threads = items, work, threads
        self.done = 0
        self.failures: dict[str, str] = {}

    def __iter__(self) -> Iterator[tuple[str, Output]]:
        """If no utterance is done it raises `NothingDone`, so that no output is replaced."""
        for key, result in self._results():
            try:
                output = result()
            except UtteranceError as error:
                log.warning(f"Skipping {key}: {error}")
                self.failures[key] = str(error)
            except InputError as error:
                raise InputError(f"At {key}: {error}") from None
            else:
                log.debug(f"Processed {key}")
                self.done += 1
                yield key, output
        if not self.done:
            self.log_counts()
            raise NothingDone

    def log_counts(self) -> None:
        log.info(f"Done {self.done} utterances, failed for {len(self.failures)}")

    def _attempt(self, key: str, item: Item | UtteranceError) -> Output:
        if isinstance(item, UtteranceError):
            raise item
        return self._work(key, item)

    def _results(self) -> Iterator[tuple[str, Callable[[], Output]]]:
        if self._threads == 1:
            yield from (
                (key, functools.partial(self._attempt, key, item)) for key, item in self._items
            )
            return
        with ThreadPoolExecutor(self._threads) as pool:
            waiting: collections.deque[tuple[str, Future[Output]]] = collections.deque()
            for key, item in self._items:
                waiting.append((key, pool.submit(self._attempt, key, item)))
                if len(waiting) > 2 * self._threads:
                    key, future = waiting.popleft()
                    yield key, future.result
            yield from ((key, future.result) for key, future in waiting)
