"""Transcribe audio. Usage: recognise.py pocketsphinx|whisper-tiny|whisper-base WAV_RSPECIFIER"""

import re
import sys

import numpy as np

from kaldi_ns.io.audio import read_audio_table


def pocketsphinx(_):
    from pocketsphinx import Decoder

    decoder = Decoder(loglevel="ERROR")

    def transcribe(samples):
        decoder.start_utt()
        decoder.process_raw(samples.astype(np.int16).tobytes(), full_utt=True)
        decoder.end_utt()
        return decoder.hyp().hypstr if decoder.hyp() else ""

    return transcribe


def whisper(name):
    import transformers

    transformers.logging.set_verbosity_error()
    processor = transformers.WhisperProcessor.from_pretrained(f"openai/{name}")
    model = transformers.WhisperForConditionalGeneration.from_pretrained(f"openai/{name}")

    def transcribe(samples):
        inputs = processor(samples / 32768, sampling_rate=16000, return_tensors="pt")
        # In noise Whisper may repeat a phrase for ever. Nobody reads six tokens a second.
        limit = 8 + 6 * len(samples) // 16000
        tokens = model.generate(inputs.input_features, language="en", max_new_tokens=limit)
        return processor.batch_decode(tokens, skip_special_tokens=True)[0]

    return transcribe


def main(name, rspecifier):
    transcribe = (whisper if name.startswith("whisper") else pocketsphinx)(name)
    for key, audio in read_audio_table(rspecifier):
        print(key, *re.findall(r"[A-Z0-9]+(?:'[A-Z]+)?", transcribe(audio.samples[0]).upper()))


if __name__ == "__main__":
    main(*sys.argv[1:])
