"""The public face: features or audio in, the same without noise out."""

import os
from collections.abc import Iterable
from typing import Any

from numpy.typing import ArrayLike

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.config.parser import OptionParser
from kaldi_ns.features.checks import checked_samples
from kaldi_ns.io.files import PathLike
from kaldi_ns.io.sound import Audio
from kaldi_ns.labels.stretches import Stretch
from kaldi_ns.pipeline.audio import Denoised
from kaldi_ns.pipeline.core import Pipeline, Request, Result
from kaldi_ns.pipeline.given_labels import checked_labels
from kaldi_ns.pipeline.live import AudioStream, Stream
from kaldi_ns.pipeline.settings import Settings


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
        paths = [config] if isinstance(config, str | os.PathLike) else list(config)
        values = parser.read_configs(paths) | options | ({"config": paths} if paths else {})
        self._pipeline = Pipeline(Settings.of(values))
        self._pipeline.warn_of_unused(values.keys(), detailed=True, searches=True)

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
        return self._pipeline.denoise(self._request(features, key, speaker, labels))

    def analyse(
        self,
        features: ArrayLike,
        key: str = "",
        *,
        speaker: str | None = None,
        labels: Iterable[Stretch] | None = None,
    ) -> Result:
        """Denoise as a call does, and also give the noise, the uncertainty and the labels."""
        return self._pipeline.analyse(self._request(features, key, speaker, labels))

    def labels(
        self, features: ArrayLike, *, speaker: str | None = None, count: int = 1
    ) -> list[list[Stretch]]:
        """Only search for labels. Gives up to `count` different answers, the best first."""
        return self._pipeline.labels(self._request(features, "", speaker, None), count)

    def audio(self, samples: ArrayLike, rate: int, key: str = "") -> Floats:
        """Denoise mono audio on any scale, giving float32 of the same length and timing."""
        noisy = Audio(checked_samples(samples)[None], rate).in_blocks()
        denoised: Floats = Denoised(self._pipeline, noisy, key=key).sound.whole().samples[0]
        return denoised

    def stream(self, key: str = "", *, speaker: str | None = None) -> Stream:
        """Start denoising features as they arrive."""
        return Stream(self._pipeline, key, speaker)

    def audio_stream(self, rate: int, key: str = "") -> AudioStream:
        """Start denoising mono audio as it arrives."""
        return AudioStream(self._pipeline, rate, key)

    def _request(
        self, features: ArrayLike, key: str, speaker: str | None, labels: Iterable[Stretch] | None
    ) -> Request:
        request = Request(self._pipeline.reader.read(features), key, speaker)
        if labels is None:
            return request
        self._pipeline.check_takes_labels()
        return request._replace(
            labels=checked_labels({key: labels}, self._pipeline.models.labels.labels)[key]
        )
