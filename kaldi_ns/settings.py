"""Every option of the denoiser, gathered from the parts that declare them."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from kaldi_ns.features.options import ExtractorOptions, FeatureOptions
from kaldi_ns.labels.search import SearchOptions
from kaldi_ns.noise.methods import METHODS
from kaldi_ns.noise.options import NoiseOptions
from kaldi_ns.options import Options, option
from kaldi_ns.vts.engine import EngineOptions

AUDIO_ATTENUATION = 20


@dataclass(frozen=True)
class SuppressionOptions(Options):
    method: str = option("auto", "How to estimate the noise", choices=tuple(METHODS))
    correction: bool = option(True, "auto: apply the learned correction")
    max_attenuation: float | None = option(
        None,
        f"Most that a bin may be lowered, dB; no limit for features, {AUDIO_ATTENUATION} for audio",
        within=(0, float("inf")),
    )
    allow_gain: bool = option(False, "Let an estimate be louder than the input, as the papers do")
    floor: str = option(
        "silence",
        "mm-ns, pf-mm-ns: what frames without the target voice become",
        choices=("silence", "flat"),
    )
    seed: int = option(0, "Seed; each utterance's random numbers depend on it and on the key")


@dataclass(frozen=True)
class ModelOptions(Options):
    speech_model: str | None = option(None, "Speech model file; the embedded one")
    label_model: str | None = option(None, "Label model directory; the embedded one")
    correction_model: str | None = option(None, "Correction model file; the embedded one")


@dataclass(frozen=True)
class Settings:
    suppression: SuppressionOptions = SuppressionOptions()
    models: ModelOptions = ModelOptions()
    features: FeatureOptions = FeatureOptions()  # noqa: RUF009
    extractor: ExtractorOptions = ExtractorOptions()  # noqa: RUF009
    engine: EngineOptions = EngineOptions()  # noqa: RUF009
    noise: NoiseOptions = NoiseOptions()  # noqa: RUF009
    search: SearchOptions = SearchOptions()  # noqa: RUF009

    @classmethod
    def groups(cls) -> list[type[Options]]:
        return [type(getattr(cls, field.name)) for field in dataclasses.fields(cls)]

    @classmethod
    def of(cls, **values: Any) -> "Settings":
        """Settings from the options of any group, by name. Other names are ignored."""
        groups: list[Any] = [group.among(values) for group in cls.groups()]
        return cls(*groups)

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {k: v for group in vars(self).values() for k, v in group.changed().items()}
