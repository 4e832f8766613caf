"""Transcribe a data directory with Whisper. Needs `pip install torch transformers`."""

import argparse

import transformers

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.decoders.common import RATE, transcribe_all


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="openai/whisper-base", help="a name or a folder")
    parser.add_argument("--language", help="such as 'en'; found from the audio if not given")
    parser.add_argument("data")
    args = parser.parse_args()
    transformers.logging.set_verbosity_error()
    recognise = transformers.pipeline("automatic-speech-recognition", args.model)

    def transcribe(samples: Floats) -> str:
        options = {"num_beams": 1} | ({"language": args.language} if args.language else {})
        long = len(samples) > 30 * RATE
        if not long:  # In noise Whisper may repeat a phrase for ever.
            options["max_new_tokens"] = 16 + 12 * len(samples) // RATE
        return str(
            recognise(samples / 32768, generate_kwargs=options, return_timestamps=long)["text"]
        )

    transcribe_all(args.data, transcribe)


if __name__ == "__main__":
    main()
