"""Noise suppression for Kaldi features: fewer word errors, no retraining."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kaldi_ns.errors import InputError, UtteranceError
    from kaldi_ns.labels.changes import Change
    from kaldi_ns.labels.stretches import Stretch
    from kaldi_ns.pipeline.core import Result
    from kaldi_ns.pipeline.denoiser import Denoiser
    from kaldi_ns.pipeline.live import AudioStream, Stream

__version__ = "0.2.0"
__all__ = [
    "AudioStream",
    "Change",
    "Denoiser",
    "InputError",
    "Result",
    "Stream",
    "Stretch",
    "UtteranceError",
]

_MODULES = {
    "AudioStream": "pipeline.live",
    "Change": "labels.changes",
    "Denoiser": "pipeline.denoiser",
    "InputError": "errors",
    "Result": "pipeline.core",
    "Stream": "pipeline.live",
    "Stretch": "labels.stretches",
    "UtteranceError": "errors",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line can limit threads before NumPy loads."""
    if name not in _MODULES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
