"""Denoise a short sample, or your own audio file, and draw the result.

Usage: kaldi-ns demo [options] <dir> [<audio>]

Writes demo.png, the features in noisy.ark, denoised.ark and noise.ark, the audio in noisy.wav and
denoised.wav, and labels.ctm.
"""

import logging
from pathlib import Path

import numpy as np

from kaldi_ns.cli.inputs import (
    ChannelOptions,
    pipeline_of,
    protect_inputs,
)
from kaldi_ns.cli.plot import picture
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import InputError, UtteranceError
from kaldi_ns.io.audio import read_audio, write_audio
from kaldi_ns.io.clips import read_sample
from kaldi_ns.io.ctm import format_ctm
from kaldi_ns.io.sound import Audio
from kaldi_ns.io.specifiers import open_output
from kaldi_ns.io.writer import writing
from kaldi_ns.pipeline.audio import Denoised
from kaldi_ns.pipeline.core import Request
from kaldi_ns.pipeline.extraction import channel_of, frames_of
from kaldi_ns.pipeline.settings import DENOISING
from kaldi_ns.simulate.mixing import coloured_noise

log = logging.getLogger(__name__)

OPTIONS = [*DENOISING, ChannelOptions]
ARGUMENTS = 1, 2

_FILES = ["demo.png", "labels.ctm", "noisy.wav", "denoised.wav"]
_FILES += ["noisy.ark", "denoised.ark", "noise.ark"]
_KEY = "demo"
_RATE = 16000


def run(values: Values, directory: str, path: str | None = None) -> int:
    out = Path(directory).absolute()
    audio = _noisy_sample() if path is None else read_audio(path)
    audio = Audio(
        channel_of(path or _KEY, audio, ChannelOptions.among(values).channel)[None], audio.rate
    )
    out.mkdir(parents=True, exist_ok=True)
    protect_inputs(values, [path or ""], [str(out / name) for name in _FILES])
    rate = min(audio.rate, _RATE)
    pipeline = pipeline_of(values, True, sample_frequency=rate, allow_downsample=True, channel=-1)
    try:
        frames = frames_of(_KEY, audio, pipeline.settings)
        result = picture(pipeline, Request(frames, _KEY), out / "demo.png")
    except UtteranceError as error:
        raise InputError(f"Cannot denoise {path}: {error}") from None
    for name, matrix in {
        "noisy": frames.features,
        "denoised": result.features,
        "noise": result.noise,
    }.items():
        with writing(f"ark:{out / name}.ark") as write:
            write(_KEY, matrix)
    with open_output(str(out / "labels.ctm")) as stream:
        stream.write(format_ctm(_KEY, result.labels))
    write_audio(out / "noisy.wav", audio.in_blocks())
    write_audio(out / "denoised.wav", Denoised(pipeline, audio.in_blocks()).sound)
    log.info(f"Wrote the features and audio to {directory}; look at {Path(directory, 'demo.png')}")
    return 0


def _noisy_sample() -> Audio:
    """The sample voice over a swelling rumble and hiss, and three beeps."""
    speech = np.pad(read_sample(_RATE), _RATE * 3 // 4)
    time, level = np.arange(len(speech)) / _RATE, speech.std()
    wash = coloured_noise(1 / np.sqrt(np.arange(4, 260)), len(speech), np.random.default_rng(0))
    beeps = np.sin(2 * np.pi * 1400 * time) * (np.abs(time % 2.2 - 0.4) < 0.2)
    noise = 0.25 * wash / wash.std() * (1 + 0.25 * np.sin(2 * time)) + 1.2 * beeps
    return Audio((speech + level * noise).astype(np.float32)[None], _RATE)
