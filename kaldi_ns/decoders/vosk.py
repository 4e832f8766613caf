"""Transcribe a data directory with a Vosk model. Needs `pip install vosk`."""

import argparse
import json

import vosk

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.decoders.common import RATE, transcribe_all
from kaldi_ns.io.audio import as_int16


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the model's folder")
    parser.add_argument("data")
    args = parser.parse_args()
    vosk.SetLogLevel(-1)
    model = vosk.Model(args.model)

    def transcribe(samples: Floats) -> str:
        recogniser, results = vosk.KaldiRecognizer(model, RATE), []
        for start in range(0, len(samples), RATE // 2):
            if recogniser.AcceptWaveform(as_int16(samples[start : start + RATE // 2]).tobytes()):
                results.append(recogniser.Result())
        return " ".join(
            json.loads(result)["text"] for result in [*results, recogniser.FinalResult()]
        )

    transcribe_all(args.data, transcribe)


if __name__ == "__main__":
    main()
