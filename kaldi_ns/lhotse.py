"""Lhotse's filter banks, denoised. Importing this registers the extractor with Lhotse."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import torch
from lhotse import Fbank, FbankConfig
from lhotse.features.base import register_extractor

from kaldi_ns.config.parser import OptionParser
from kaldi_ns.errors import InputError
from kaldi_ns.pipeline.core import Pipeline, Request
from kaldi_ns.pipeline.reader import Frames
from kaldi_ns.pipeline.settings import DENOISING, Settings


@dataclass
class DenoisedFbankConfig(FbankConfig):  # type: ignore[misc]
    denoiser: dict[str, Any] = field(default_factory=dict)  # Options, such as {"strength": 0.5}.

    @staticmethod
    def from_dict(data: dict[str, Any]) -> DenoisedFbankConfig:
        return DenoisedFbankConfig(**data)


class DenoisedFbank(Fbank):  # type: ignore[misc]
    """Takes the place of `lhotse.Fbank`, with its config or a `DenoisedFbankConfig`."""

    name = "kaldi-ns-fbank"
    config_type = DenoisedFbankConfig

    def __init__(self, config: FbankConfig | None = None) -> None:
        config = DenoisedFbankConfig(**vars(config or FbankConfig()))
        if config.norm_filters or not config.torchaudio_compatible_mel_scale:
            raise InputError("Only Kaldi's Mel filters can be denoised: see FbankConfig's defaults")
        plain = FbankConfig(**{f.name: getattr(config, f.name) for f in fields(FbankConfig)})
        self.config, self.extractor = config, Fbank(plain).extractor
        options = {
            "sample_frequency": config.sampling_rate,
            "num_mel_bins": config.num_filters,
            "low_freq": config.low_freq,
            "high_freq": config.high_freq,
            "frame_length": 1000 * config.frame_length,
            "frame_shift": 1000 * config.frame_shift,
            "preemphasis_coefficient": config.preemph_coeff,
            "window_type": config.window_type,
            "round_to_power_of_two": config.round_to_power_of_two,
            "dither": config.dither,
            "use_energy": config.use_energy,
            "raw_energy": config.raw_energy,
            "use_power": not config.use_fft_mag,
        }
        for name in config.denoiser:
            OptionParser(DENOISING).kind(name)
        self._pipeline = Pipeline(Settings.of(options | config.denoiser))

    def extract(self, samples: Any, sampling_rate: int) -> Any:
        return self._denoised(super().extract(samples, sampling_rate))

    def extract_batch(self, samples: Any, sampling_rate: int, lengths: Any = None) -> Any:
        batch = super().extract_batch(samples, sampling_rate, lengths)
        if not isinstance(batch, list) and batch.ndim == 2:
            return self._denoised(batch)
        items = [self._denoised(features) for features in batch]
        if isinstance(batch, list):
            return items
        return torch.stack(items) if torch.is_tensor(batch) else np.stack(items)

    def _denoised(self, features: Any) -> Any:
        if not len(features):
            return features
        tensor, pipeline = torch.is_tensor(features), self._pipeline
        matrix = pipeline.reader.matrix(features.detach().cpu().numpy() if tensor else features)
        # These are known to follow the options, so they need no statistical checks.
        denoised = pipeline.denoise(Request(Frames.of(matrix, pipeline.settings.features)))
        return torch.from_numpy(denoised).to(features.device) if tensor else denoised


register_extractor(DenoisedFbank)
