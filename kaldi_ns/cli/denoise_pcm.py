"""Denoise live audio in a pipe: raw, mono, little-endian, 16-bit samples in and out.

Usage: kaldi-ns denoise-pcm [options]
 e.g.: arecord -q -t raw -f S16_LE -r 16000 | kaldi-ns denoise-pcm --sample-frequency=16000 | ...

As many samples come out as go in, aligned with them, and each piece is written at once.
"""

import contextlib
import logging
import os
from dataclasses import dataclass

import numpy as np

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.cli.inputs import pipeline_of, protect_inputs
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import InputError
from kaldi_ns.features.options import RATES
from kaldi_ns.io.audio import as_int16
from kaldi_ns.io.specifiers import open_output
from kaldi_ns.pipeline.live import AudioStream
from kaldi_ns.pipeline.settings import DENOISING, LiveOptions

log = logging.getLogger(__name__)

_CHUNK = 1 << 16  # Bytes, at most.


@dataclass(frozen=True)
class PcmOptions(Options):
    sample_frequency: float = option(16000.0, "Sample rate in Hz", within=RATES)
    write_changes: str | None = option(None, "File for a line as each label begins or ends")


OPTIONS = [PcmOptions, LiveOptions, *DENOISING]
ARGUMENTS = 0, 0


def run(values: Values) -> int:
    protect_inputs(values, [], [])
    options, pipeline = PcmOptions.among(values), pipeline_of(values)
    rate = int(options.sample_frequency)
    # Load the kernels now, so that the first samples wait no longer than the rest.
    AudioStream(pipeline, rate, "").accept(np.random.default_rng(0).normal(size=3 * rate))
    stream, spare, started = AudioStream(pipeline, rate, ""), b"", False
    with contextlib.ExitStack() as stack:
        output = stack.enter_context(open_output("-"))
        # Someone reads this as it grows, so it is appended to, and not replaced at the end.
        changes = options.write_changes and stack.enter_context(open(options.write_changes, "a"))  # noqa: PTH123

        def write(samples: Floats) -> None:
            output.write(as_int16(samples).astype("<i2").tobytes())
            output.flush()
            if changes:
                for time, label, begins in stream.changes():
                    changes.write(f"{time:.2f} {label} {'begins' if begins else 'ends'}\n")
                changes.flush()

        while chunk := os.read(0, _CHUNK):
            if not started and chunk.startswith((b"RIFF", b"fLaC", b"OggS")):
                raise InputError("The input has a header. Give raw samples, or use denoise-wav")
            data, started = spare + chunk, True
            spare = data[len(data) // 2 * 2 :]
            write(stream.accept(np.frombuffer(data, "<i2", len(data) // 2)))
        write(stream.finish())
    if spare:
        log.warning("The input ended within a sample")
    return 0
