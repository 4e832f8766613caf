#!/usr/bin/env python3
"""Recognise a 16-bit mono WAV file with Vosk as if it were live. Usage: vosk_stream.py MODEL WAV"""

import json
import sys
import wave

import numpy as np
import vosk

from kaldi_ns import Denoiser


def main(model, path):
    vosk.SetLogLevel(-1)
    with wave.open(path) as audio:
        rate = audio.getframerate()
        stream = Denoiser().audio_stream(rate)
        recogniser = vosk.KaldiRecognizer(vosk.Model(model), rate)

        def pass_on(samples):
            if recogniser.AcceptWaveform(
                samples.round().clip(-32768, 32767).astype("<i2").tobytes()
            ):
                print(json.loads(recogniser.Result())["text"])
            for time, label, begins in stream.changes():
                print(f"[{time:.2f} s: {label} {'begins' if begins else 'ends'}]")

        while chunk := audio.readframes(rate // 10):
            pass_on(stream.accept(np.frombuffer(chunk, "<i2")))
        pass_on(stream.finish())
    print(json.loads(recogniser.FinalResult())["text"])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
