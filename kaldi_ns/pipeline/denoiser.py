"""The public face: features or audio in, the same without noise out."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.config.options import warn_of_unused
from kaldi_ns.config.parser import OptionParser
from kaldi_ns.errors import InputError
from kaldi_ns.io.files import PathLike
from kaldi_ns.labels.stretches import Stretch
from kaldi_ns.pipeline.core import Pipeline, Result
from kaldi_ns.pipeline.given_labels import checked_labels
from kaldi_ns.pipeline.settings import Settings
from kaldi_ns.pipeline.stream import Stream


class Denoiser:
    """Removes noise from Kaldi features, or from audio.

    Options are those of `kaldi-ns denoise-feats`, with `_` for `-`. They win over `config`, which
    is one or more Kaldi config files, such as the one that made the features.

    The result for an utterance depends only on it, its `key` and the options. A denoiser may be
    shared between threads, and pickled.
    """

    def __init__(self, *, config: PathLike | Iterable[PathLike] = (), **options: Any) -> None:
        parser = OptionParser(Settings.groups())
        for name in options:
            parser.kind(name)
        paths = [config] if isinstance(config, str | os.PathLike) else config
        settings = Settings.of(parser.read_configs(paths) | options)
        warn_of_unused(settings.given, settings.unused(searches=True))
        self._pipeline = Pipeline(settings)

    def __call__(
        self,
        features: ArrayLike,
        key: str = "",
        *,
        speaker: str | None = None,
        labels: Iterable[Stretch] | None = None,
    ) -> Floats:
        """Denoise one utterance's (frames, columns) features, giving float32 of the same shape.

        `speaker` picks a speaker of an adapted speech model. `labels` replace the label search.
        """
        frames = self._pipeline.reader.read(features)
        return self._pipeline.denoise(frames, key, speaker, self._checked(labels))

    def analyse(
        self,
        features: ArrayLike,
        key: str = "",
        *,
        speaker: str | None = None,
        labels: Iterable[Stretch] | None = None,
    ) -> Result:
        """Denoise as a call does, and also give the noise, the uncertainty and the labels."""
        frames = self._pipeline.reader.read(features)
        return self._pipeline.analyse(frames, key, speaker, self._checked(labels))

    def labels(
        self, features: ArrayLike, *, speaker: str | None = None, count: int = 1
    ) -> list[list[Stretch]]:
        """Only search for labels. Gives up to `count` different answers, the best first."""
        return self._pipeline.labels(self._pipeline.reader.read(features), speaker, count)

    def audio(self, samples: ArrayLike, rate: int, key: str = "") -> Floats:
        """Denoise mono audio on any scale, giving float32 of the same length and timing."""
        audio = np.array(samples, np.float32)
        if audio.ndim != 1:
            raise InputError(f"Expected mono audio, not an array of shape {audio.shape}")
        peak = float(np.abs(audio).max(initial=0))
        scale = 32768 if peak <= 4 else 1  # Kaldi's floor under the logarithm assumes 16 bits.
        audio *= scale
        self._pipeline.filter(audio, rate, key)
        return audio / scale

    def stream(self, key: str = "", *, speaker: str | None = None) -> Stream:
        """Start denoising features as they arrive."""
        return Stream(self._pipeline, key, speaker)

    def _checked(self, labels: Iterable[Stretch] | None) -> list[Stretch] | None:
        if labels is None:
            return None
        self._pipeline.check_takes_labels()
        return checked_labels({"": labels}, self._pipeline.models.labels.labels)[""]
