"""Denoising a whole recording a minute or so at a time, so that any length fits in memory."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns._numeric.blas import one_thread
from kaldi_ns.features.checks import check_samples
from kaldi_ns.features.resynthesis import check_rate
from kaldi_ns.io.reports import Report
from kaldi_ns.io.sound import Sound
from kaldi_ns.pipeline.core import Pipeline
from kaldi_ns.pipeline.report import Tally

_PART, _LEAST_PART = 60, 10  # Seconds.
_PART_SAMPLES = 6_000_000  # Of all channels. High rates and many channels have shorter parts.


class Denoised:
    """A sound, each of whose channels is denoised as it is read. It can be read once."""

    def __init__(
        self, pipeline: Pipeline, noisy: Sound, cuts: Sequence[float] = (), key: str = ""
    ) -> None:
        """What lies between `cuts`, in seconds, is an utterance. Unusable audio is refused now."""
        check_samples(np.array([noisy.peak]))
        check_rate(noisy.rate)
        self._pipeline, self._noisy, self._key, self._tally = pipeline, noisy, key, Tally()
        edges = [min(round(cut * noisy.rate), noisy.length) for cut in cuts]
        self.sound = noisy._replace(blocks=self._blocks(np.diff([0, *edges, noisy.length])))

    def report(self) -> Report:
        """Of the first channel, once the sound has been read."""
        return self._tally.report()._replace(seconds=self._noisy.length / self._noisy.rate)

    def _blocks(self, lengths: Iterable[int]) -> Iterator[Floats]:
        noisy, changes = self._noisy, self._pipeline.settings.suppression.strength > 0
        pieces = [_part_sizes(length, noisy) for length in lengths]
        parts = noisy.in_parts(itertools.chain.from_iterable(pieces))
        for sizes in pieces:
            filters = [
                _Filter(self._pipeline, noisy.rate, self._key, None if channel else self._tally)
                for channel in range(noisy.channels)
            ]
            for part in itertools.islice(parts, len(sizes)):
                block = np.array([f.accept(x) for f, x in zip(filters, part, strict=True)])
                yield block if changes else part
            if changes:
                yield np.array([f.finish() for f in filters])


def _part_sizes(length: int, sound: Sound) -> list[int]:
    seconds = min(max(_PART_SAMPLES / (sound.rate * sound.channels), _LEAST_PART), _PART)
    count = max(round(length / sound.rate / seconds), 1)
    return [length // count + (i < length % count) for i in range(count)]


class _Filter:
    """One channel of one utterance."""

    def __init__(self, pipeline: Pipeline, rate: int, key: str, tally: Tally | None) -> None:
        self._sound, self._utterance = pipeline.audio(rate, key, live=False)
        self._tally, self.finish = tally, self._sound.finish

    @one_thread
    def accept(self, samples: Floats) -> Floats:
        sound, utterance = self._sound, self._utterance
        sound.take(samples)
        if not (count := sound.frames_ready):
            return np.empty(0, np.float32)
        log_mel = sound.frames(count)
        verdict = utterance.whole(log_mel)[0]
        if self._tally:
            self._tally.add(log_mel, verdict, sound.options, utterance.labels)
        return sound.apply(verdict.gains)
