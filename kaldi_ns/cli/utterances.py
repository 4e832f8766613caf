"""The loop of a Kaldi program: each utterance in turn, with a warning for one that fails."""

import collections
import functools
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.cli.parsing import Values
from kaldi_ns.config.options import Options, option
from kaldi_ns.errors import InputError, UtteranceError
from kaldi_ns.features.checks import SAMPLE_FRAMES, check_values
from kaldi_ns.io.config import OptionParser
from kaldi_ns.io.files import refuse_overwriting
from kaldi_ns.io.specifiers import files_read, files_written
from kaldi_ns.io.tables import read_matrices
from kaldi_ns.io.text_tables import read_words
from kaldi_ns.pipeline.denoiser import Denoiser
from kaldi_ns.pipeline.settings import Settings

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Output = TypeVar("Output")

_SAMPLE_UTTERANCES = 50
_INPUT_OPTIONS = ("labels", "utt2spk", "vtln_map", "segments", "speech_model", "correction_model")


@dataclass(frozen=True)
class ThreadOptions(Options):
    num_threads: int = option(1, "Utterances to work on at once", within=(1, 256))


def denoiser_from(values: Values, **forced: Any) -> Denoiser:
    names = OptionParser(Settings.groups()).fields
    return Denoiser(**{name: values[name] for name in values.keys() & names} | forced)


def protect_inputs(values: Values, inputs: Iterable[str], outputs: Iterable[str | None]) -> None:
    """Refuse to run if an output, or a `--write-` option, names a file that the command reads."""
    inputs = [*inputs, *(values.get(name) or "" for name in _INPUT_OPTIONS)]
    outputs = [*outputs, *(value for name, value in values.items() if name.startswith("write_"))]
    refuse_overwriting(
        [name for specifier in inputs for name in files_read(specifier)],
        [name for specifier in outputs for name in files_written(specifier or "")],
    )


def started(items: Iterator[Item]) -> Iterator[Item]:
    """Read the first item now, so that a bad input is found before any output is truncated."""
    return itertools.chain(list(itertools.islice(items, 1)), items)


def checked(
    table: Iterator[tuple[str, Floats]], denoiser: Denoiser
) -> Iterator[tuple[str, Floats]]:
    """A table of features, whose first few seconds have been read and checked together."""
    head, sample = [], list[Floats]()
    for item in table:
        head.append(item)
        try:
            check_values(item[1], denoiser.settings.features)
        except UtteranceError:
            pass  # It gets its warning when its turn comes.
        else:
            sample.append(item[1])
        if len(head) == _SAMPLE_UTTERANCES or sum(map(len, sample)) >= SAMPLE_FRAMES:
            break
    if sample:
        denoiser.check([matrix for matrix in sample if matrix.shape[1] == sample[0].shape[1]])
    return itertools.chain(head, table)


def read_features(rspecifier: str, denoiser: Denoiser) -> Iterator[tuple[str, Floats]]:
    return checked(read_matrices(rspecifier), denoiser)


def read_speakers(denoiser: Denoiser) -> dict[str, str]:
    """The table of `--utt2spk`, or an empty one."""
    table = denoiser.settings.extractor.utt2spk
    speakers, adapted = read_words(table) if table else {}, denoiser.models.speech.speakers
    if adapted and not table:
        raise InputError("The speech model is adapted to speakers, so it needs --utt2spk")
    if adapted and (unknown := set(speakers.values()) - adapted.keys()):
        log.warning(f"{len(unknown)} speakers, such as {min(unknown)}, get the unadapted model")
    return speakers


class Loop(Generic[Item, Output]):
    """Applies `work` to each utterance, and yields the results in the order of the input."""

    def __init__(
        self,
        items: Iterable[tuple[str, Item]],
        work: Callable[[str, Item], Output],
        threads: int = 1,
    ) -> None:
        self._items, self._work, self._threads = items, work, threads
        self.done = 0
        self.failures: dict[str, str] = {}

    def __iter__(self) -> Iterator[tuple[str, Output]]:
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

    def status(self) -> int:
        """Log the counts, and give the exit status."""
        log.info(f"Done {self.done} utterances, failed for {len(self.failures)}")
        return 0 if self.done else 1

    def _results(self) -> Iterator[tuple[str, Callable[[], Output]]]:
        if self._threads == 1:
            yield from (
                (key, functools.partial(self._work, key, item)) for key, item in self._items
            )
            return
        with ThreadPoolExecutor(self._threads) as pool:
            waiting: collections.deque[tuple[str, Future[Output]]] = collections.deque()
            for key, item in self._items:
                waiting.append((key, pool.submit(self._work, key, item)))
                if len(waiting) > 2 * self._threads:
                    key, future = waiting.popleft()
                    yield key, future.result
            yield from ((key, future.result) for key, future in waiting)
