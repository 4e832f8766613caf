"""The one way in for features: every command, `Denoiser` and stream reads them through here."""

import contextlib
import functools
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.errors import InputError, UtteranceError
from kaldi_ns.features import checks
from kaldi_ns.features.layout import layout_of
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.pipeline.settings import Settings

Entry = tuple[str, Floats | UtteranceError]

_PREVIEW = 50  # Utterances, at most, that are read before a table's first is denoised.


class Frames(NamedTuple):
    """Features that are known to follow their options."""

    features: Floats  # (frames, columns)
    options: FeatureOptions
    log_mel: Floats  # (frames, bins)

    @classmethod
    def of(cls, features: Floats, options: FeatureOptions) -> Frames:
        return cls(features, options, layout_of(options).log_mel(features))

    def moved(self, gains: Floats) -> Floats:
        """The features that these would be, with log gains added to their log-Mel frames."""
        return layout_of(self.options).moved(self.features, self.log_mel, gains)


class FeatureReader:
    """Refuses features that are not what the options say. Threads can share it.

    Some mistakes show only over many frames, so the first half minute is pooled over utterances.
    """

    def __init__(
        self, settings: Settings, is_narrowband: Callable[[list[Floats], FeatureOptions], bool]
    ) -> None:
        self._settings, self._is_narrowband = settings, is_narrowband
        self._pools: dict[int, list[Floats]] = {}  # By width, as is the next.
        self._trusted: set[int] = set()
        self._lock = threading.Lock()
        self.options = functools.cache(self._options)

    def read(self, features: ArrayLike, warp: float | None = None) -> Frames:
        """One utterance's (frames, columns) features, which were made with a VTLN `warp` if any."""
        matrix = self.matrix(features)
        self.check(matrix)
        options = self.options(matrix.shape[1])
        return Frames.of(matrix, replace(options, vtln_warp=warp) if warp else options)

    def matrix(self, features: ArrayLike) -> Floats:
        """Any number of frames as float32, if their shape and values can be those of features."""
        matrix = np.asarray(features)
        if matrix.ndim != 2:
            raise InputError(f"Expected (frames, columns) features, not the shape {matrix.shape}")
        checks.check_values(matrix, self._settings.features)
        return float32(matrix)

    def _options(self, columns: int) -> FeatureOptions:
        options = checks.options_for_width(self._stated(columns), columns)
        checks.check_width(options, columns)
        return options

    def check(self, utterance: Floats, whole: bool = True) -> None:
        """Judge an utterance alone, and with those before it. A `whole` one joins them."""
        columns = utterance.shape[1]
        if columns not in self._trusted or checks.is_centred(utterance):
            self._judge([utterance])
        with self._lock:
            if columns in self._trusted:
                return
            pool = [*self._pools.get(columns, ()), utterance[: checks.SAMPLE_FRAMES].copy()]
            while sum(map(len, pool[1:])) >= checks.SAMPLE_FRAMES:
                del pool[0]
            if whole:
                self._pools[columns] = pool  # Even if it is refused, so that the next one is too.
            if len(pool) > 1:
                self._judge(pool)
            if sum(map(len, pool)) >= checks.SAMPLE_FRAMES:
                self._trusted.add(columns)
                self._pools.pop(columns, None)

    def previewed(self, table: Iterator[Entry]) -> Iterator[Entry]:
        """A table whose start has been judged now, before any output is opened."""
        head, sample = [], list[Floats]()
        for item in itertools.islice(table, _PREVIEW):
            head.append(item)
            with contextlib.suppress(UtteranceError):  # It gets its warning when its turn comes.
                sample += [] if isinstance(item[1], Exception) else [self.matrix(item[1])]
            if sum(map(len, sample)) >= checks.SAMPLE_FRAMES:
                break
        if sample:
            columns = sample[0].shape[1]
            self._judge([matrix for matrix in sample if matrix.shape[1] == columns])
            self._trusted.add(columns)
        return itertools.chain(head, table)

    def _stated(self, columns: int) -> FeatureOptions:
        """A config that does not give the bins means Kaldi's 23, which matters if pitch follows."""
        options = self._settings.features
        if "config" in self._settings.given and columns - options.columns in checks.PITCH_COLUMNS:
            return replace(options, num_mel_bins=options.bins)
        return options

    def _judge(self, matrices: Sequence[Floats]) -> None:
        settings = self._settings
        if settings.extractor.subtract_mean:
            raise InputError("Features made with --subtract-mean=true cannot be denoised")
        if settings.extractor.output_format != "kaldi":
            raise InputError("Features made with --output-format=htk cannot be denoised")
        checks.check_sample(matrices, self._stated(matrices[0].shape[1]))
        if not settings.given & {"sample_frequency", "high_freq", "preset"}:
            options = self.options(matrices[0].shape[1])
            starts = [Frames.of(m[: checks.SAMPLE_FRAMES], options).log_mel for m in matrices]
            if self._is_narrowband(starts, options):
                raise InputError(
                    "The features seem to be of 8 kHz audio. Pass the config file that made them "
                    "with --config, or give --sample-frequency (16000, if that is right after all)"
                )
