"""Every option of the denoiser, gathered from the parts that declare them."""

import math
import typing
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import Values
from kaldi_ns.config.presets import PRESETS
from kaldi_ns.features.options import (
    FBANK_OPTIONS,
    MFCC_OPTIONS,
    ExtractorOptions,
    FeatureOptions,
    SpeakerOptions,
)
from kaldi_ns.io.model_files import DATA
from kaldi_ns.labels.search import SearchOptions
from kaldi_ns.models.views import STRIDE, is_fine
from kaldi_ns.noise.methods import METHODS, Method
from kaldi_ns.noise.options import PARTICLE_OPTIONS, SAMPLER_OPTIONS, NoiseOptions
from kaldi_ns.vts.engine import EngineOptions

NATS_PER_DB = math.log(10) / 10
# For the model-based methods. Recognisers that were trained on noise are hurt more by the artefacts
# of their deep gains than by noise.
AUDIO_MIX_BACK = 0.25
_RESTRAINT = 0.65
_WINDOW_LAG = 20  # Milliseconds that audio waits for its windows, before the network sees it.


@dataclass(frozen=True)
class SuppressionOptions(Options):
    COMMON = ("strength", "remove_talkers", "method", "max_attenuation")

    strength: float = option(
        1.0, "0 leaves the input unchanged; over 1 removes more", within=(0, 2)
    )
    remove_talkers: bool = option(False, "Remove brief, quiet voices nearby, as noise")
    method: str = option("auto", "How to find the noise", choices=tuple(METHODS))
    correction: bool = option(True, "auto: use the network; false leaves igmm with labels")
    max_attenuation: float = option(
        math.inf, "Most that a bin may be lowered, dB", within=(0, math.inf)
    )
    mix_back: float | None = option(
        None,
        f"Share of the input left in; 0, but {PRESETS['whisper'].mix_back} for Whisper "
        f"and {AUDIO_MIX_BACK} in audio with no network",
        within=(0, 1),
    )
    restraint: float | None = option(
        None,
        f"Easing off on distant or drowned speech; {_RESTRAINT} in audio or from 60 bins, else 0",
        within=(0, 1),
    )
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

    def restraint_for(self, features: FeatureOptions) -> float:
        return _RESTRAINT * is_fine(features) if self.restraint is None else self.restraint

    def shaped(self, gains: Floats) -> Floats:
        """Log power gains, after the mixing back, the strength and the limit."""
        if share := self.mix_back:
            gains = 2 * np.log(share + (1 - share) * np.exp(gains / 2))
        if self.strength != 1:
            gains = gains * self.strength
        if math.isfinite(self.max_attenuation):
            gains = np.maximum(gains, -self.max_attenuation * NATS_PER_DB)
        return gains


@dataclass(frozen=True)
class LiveOptions(Options):
    max_lag: float = option(
        140.0, "Most that a stream's output trails its input, ms", within=(40, 2000)
    )

    def steps(self, frame_shift: float, for_audio: bool) -> tuple[int, int]:
        """The network's steps that a stream answers for at once, and those that it looks ahead."""
        steps = max(int((self.max_lag - _WINDOW_LAG * for_audio) / (STRIDE * frame_shift)), 1)
        ahead = (steps + 1) // 4
        return steps - ahead, ahead


@dataclass(frozen=True)
class ModelOptions(Options):
    model: str = option(
        "default", "Embedded network; fast is less accurate", choices=("default", "fast")
    )
    speech_model: str | None = option(None, "Speech model file; the embedded one")
    label_model: str | None = option(None, "Label model directory; the embedded one")
    correction_model: str | None = option(None, "Network file; the embedded one")

    @property
    def network_file(self) -> str | None:
        return self.correction_model or (str(DATA / "fast.npz") if self.model == "fast" else None)


DENOISING: list[type[Options]] = [SuppressionOptions, ModelOptions]
DENOISING += [EngineOptions, NoiseOptions, SearchOptions]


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
    live: LiveOptions

    @classmethod
    def groups(cls) -> list[type[Options]]:
        return list(typing.get_type_hints(cls).values())[1:]

    @classmethod
    def of(cls, values: Values) -> Settings:
        """Settings from the options of any group, by name. Other names are left to the caller."""
        groups: list[Any] = [group.among(values) for group in cls.groups()]
        return cls(frozenset(values), *groups)

    @property
    def method(self) -> Method:
        return METHODS[self.suppression.method]

    def with_defaults(self, defaults: Values) -> Settings:
        """These settings, with other values for some options that the user did not state."""
        defaults = {name: value for name, value in defaults.items() if name not in self.given}
        groups = (getattr(self, field.name) for field in fields(self)[1:])
        changed: list[Any] = [group.among(vars(group) | defaults) for group in groups]
        return Settings(self.given, *changed)

    def unused(self, models_run: bool, searches: bool) -> dict[str, set[str]]:
        """The options that have no effect, by the reason.

        `models_run` unless the network does all the work, and `searches` if labels are wanted.
        """
        name, method = self.suppression.method, self.method
        labelled = searches or (models_run and method.needs_labels)
        needs = (
            ({"correction"}, name == "auto"),
            ({"correction_model", "model", "restraint"}, self.suppression.corrects),
            ({"floor"}, method.floors),
            ({"fgmm_components"}, name == "fgmm"),
            ({"bic_components"}, name == "fgmm-bic"),
            ({"background_components"}, not method.finite),
            (SAMPLER_OPTIONS, method.samples(self.noise)),
            (PARTICLE_OPTIONS, method.particles),
            (EngineOptions.names() | NoiseOptions.names() | {"allow_gain"}, models_run),
            ({"speech_model"}, models_run or searches),
            (SearchOptions.names(), labelled),
            ({"soft_labels"}, method.needs_labels or "labels" in self.given),
            (
                {"label_model", "remove_talkers"},
                labelled or "labels" in self.given or name == "auto",
            ),
            ({"label_model"}, models_run or searches),
            ({"speech_threshold"}, searches),
        )
        other_type = FBANK_OPTIONS if self.features.is_mfcc else MFCC_OPTIONS
        return {
            f"under --method={name}": {n for names, used in needs if not used for n in names},
            "beside --correction-model": {"model"} if self.models.correction_model else set(),
            f"under --feature-type={self.features.feature_type}": other_type,
        }
