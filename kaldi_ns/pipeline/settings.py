"""Every option of the denoiser, gathered from the parts that declare them."""

import math
import typing
from dataclasses import dataclass
from typing import Any

from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import Values
from kaldi_ns.features.options import (
    FBANK_OPTIONS,
    MFCC_OPTIONS,
    ExtractorOptions,
    FeatureOptions,
    SpeakerOptions,
)
from kaldi_ns.labels.search import SearchOptions
from kaldi_ns.noise.methods import METHODS, Method
from kaldi_ns.noise.options import PARTICLE_OPTIONS, SAMPLER_OPTIONS, NoiseOptions
from kaldi_ns.vts.engine import EngineOptions

# The correction makes up for a rougher estimate, so with it these are the defaults.
UNDER_CORRECTION = {
    "iterations": 2,
    "coarse_gaussians": 16,
    "fine_gaussians": 64,
    "noise_beam": 0.0,
}


@dataclass(frozen=True)
class SuppressionOptions(Options):
    COMMON = ("method", "max_attenuation", "mix_back")

    method: str = option("auto", "How to estimate the noise", choices=tuple(METHODS))
    correction: bool = option(True, "auto: apply the learned correction, to a quicker estimate")
    max_attenuation: float = option(
        math.inf, "Most that a bin may be lowered, dB", within=(0, math.inf)
    )
    # Recognisers that were trained on noise are hurt more by a deep gain's artefacts than by noise.
    mix_back: float = option(0.25, "Share of the input left in denoised audio", within=(0, 1))
    allow_gain: bool = option(False, "Let an estimate be louder than the input, as the papers do")
    floor: str = option(
        "silence",
        "mm-ns, pf-mm-ns: what frames without the target voice become",
        choices=("silence", "flat"),
    )
    seed: int = option(0, "Seed; each utterance's random numbers depend on it and on the key")

    @property
    def corrects(self) -> bool:
        return self.method == "auto" and self.correction


@dataclass(frozen=True)
class ModelOptions(Options):
    speech_model: str | None = option(None, "Speech model file; the embedded one")
    label_model: str | None = option(None, "Label model directory; the embedded one")
    correction_model: str | None = option(None, "Correction model file; the embedded one")


@dataclass(frozen=True)
class Settings:
    given: frozenset[str]  # The options that the user stated, even if at their defaults.
    suppression: SuppressionOptions
    models: ModelOptions
    features: FeatureOptions
    speakers: SpeakerOptions
    extractor: ExtractorOptions
    engine: EngineOptions
    noise: NoiseOptions
    search: SearchOptions

    @classmethod
    def groups(cls) -> list[type[Options]]:
        return list(typing.get_type_hints(cls).values())[1:]

    @classmethod
    def of(cls, values: Values) -> "Settings":
        """Settings from the options of any group, by name. Other names are left to the caller."""
        given = frozenset(values)
        if SuppressionOptions.among(values).corrects:
            values = UNDER_CORRECTION | values
        groups: list[Any] = [group.among(values) for group in cls.groups()]
        return cls(given, *groups)

    @property
    def method(self) -> Method:
        return METHODS[self.suppression.method]

    def unused(self, searches: bool = False) -> dict[str, set[str]]:
        """The options that have no effect, by the reason. `searches` if labels are wanted too."""
        name, method = self.suppression.method, self.method
        needs = (
            ({"correction"}, name == "auto"),
            ({"correction_model"}, self.suppression.corrects),
            ({"floor"}, method.floors),
            ({"fgmm_components"}, name == "fgmm"),
            ({"bic_components"}, name == "fgmm-bic"),
            ({"background_components"}, not method.finite),
            (SAMPLER_OPTIONS, method.samples(self.noise)),
            (PARTICLE_OPTIONS, method.particles),
            (SearchOptions.names(), searches or method.needs_labels),
            ({"label_model"}, searches or method.needs_labels or "labels" in self.given),
            ({"speech_threshold"}, searches),
        )
        other_type = FBANK_OPTIONS if self.features.is_mfcc else MFCC_OPTIONS
        return {
            f"under --method={name}": {n for names, used in needs if not used for n in names},
            f"under --feature-type={self.features.feature_type}": other_type,
        }
