"""What the decoders of audio share."""

import sys
from collections.abc import Callable

import soxr

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.datadir.source import DataDir
from kaldi_ns.errors import UtteranceError
from kaldi_ns.io.progress import progress

RATE = 16000


def transcribe_all(directory: str, transcribe: Callable[[Floats], str]) -> None:
    """`transcribe` gets each utterance's first channel at 16 kHz, on the 16-bit scale."""
    data = DataDir.read(directory)
    for key, audio in progress(data.utterances(), "Decoding", len(data.speakers)):
        if isinstance(audio, UtteranceError):
            print(f"WARNING (decoder) Skipping {key}: {audio}", file=sys.stderr)
        else:
            print(
                key, *transcribe(soxr.resample(float32(audio.samples[0]), audio.rate, RATE)).split()
            )
