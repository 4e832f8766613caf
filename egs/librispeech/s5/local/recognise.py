"""Transcribe audio. Usage: recognise.py RECOGNISER WAV_RSPECIFIER [preset]

RECOGNISER is pocketsphinx, whisper-tiny or whisper-base. `preset` denoises Whisper's own features.
"""

import re
import sys

import numpy as np

from kaldi_ns import Denoiser
from kaldi_ns.io.audio import read_audio_table


def pocketsphinx():
    from pocketsphinx import Decoder

    decoder = Decoder(loglevel="ERROR")

    def transcribe(samples):
        decoder.start_utt()
        decoder.process_raw(samples.astype(np.int16).tobytes(), full_utt=True)
        decoder.end_utt()
        return decoder.hyp().hypstr if decoder.hyp() else ""

    return transcribe


def whisper(name, denoiser):
    import transformers

    transformers.logging.set_verbosity_error()
    processor = transformers.WhisperProcessor.from_pretrained(f"openai/{name}")
    model = transformers.WhisperForConditionalGeneration.from_pretrained(f"openai/{name}")

    def transcribe(samples):
        inputs = processor(samples / 32768, sampling_rate=16000, return_tensors="pt")
        features = inputs.input_features
        if denoiser:
            features = features.new_tensor(denoiser(features[0].numpy().T).T[None])
        # In noise Whisper may repeat a phrase for ever. Nobody reads six tokens a second.
        limit = 8 + 6 * len(samples) // 16000
        tokens = model.generate(features, language="en", max_new_tokens=limit)
        return processor.batch_decode(tokens, skip_special_tokens=True)[0]

    return transcribe


def main(name, rspecifier, front_end=None):
    denoiser = Denoiser(preset="whisper") if front_end == "preset" else None
    transcribe = whisper(name, denoiser) if name.startswith("whisper") else pocketsphinx()
    for key, audio in read_audio_table(rspecifier):
        print(key, *re.findall(r"[A-Z0-9]+(?:'[A-Z]+)?", transcribe(audio.samples[0]).upper()))


if __name__ == "__main__":
    main(*sys.argv[1:])
