"""Word errors of Whisper and wav2vec2, and a speaker verifier's equal error rate."""

import functools
import itertools
import os
from unittest import mock

import kaldialign
import numpy as np
import transformers

from kaldi_ns.io.text_tables import read_table

MODELS = {
    "Whisper tiny": "openai/whisper-tiny",
    "Whisper base": "openai/whisper-base",
    "wav2vec2": "facebook/wav2vec2-base-960h",
}
_DECODING = {"language": "en", "num_beams": 1, "max_new_tokens": 90}
transformers.logging.set_verbosity_error()


@functools.cache
def recogniser(name):
    return transformers.pipeline("automatic-speech-recognition", MODELS[name])


def word_error_rate(name, data, audio, change_features=None):
    """Of 16 kHz samples on the 16-bit scale, by key. Whisper's own features may be changed."""
    recognise, truth, errors, words = recogniser(name), read_table(f"{data}/text"), 0, 0
    tidy = transformers.WhisperTokenizer.from_pretrained(MODELS["Whisper tiny"]).normalize
    for key, samples in audio.items():
        if name == "wav2vec2":
            heard = recognise(np.float32(samples / 32768))["text"]
        else:
            features = _features(recognise, samples)
            if change_features:
                features = features.new_tensor(change_features(features[0].numpy().T).T[None])
            tokens = recognise.model.generate(features, **_DECODING)
            heard = recognise.tokenizer.decode(tokens[0], skip_special_tokens=True)
        counts = kaldialign.edit_distance(tidy(truth[key]).split(), tidy(heard).split())
        errors, words = errors + counts["total"], words + counts["ref_len"]
    return 100 * errors / words


def surprise(audio, dry):
    """Whisper tiny's nats and % of errors for each token of what it hears in the dry speech.

    Each token is predicted from the true ones before it, which varies far less than word errors do.
    """
    recognise, losses, errors = recogniser("Whisper tiny"), [], []
    recognise.tokenizer.set_prefix_tokens("en", "transcribe", False)
    start = recognise.tokenizer.prefix_tokens
    for key, samples in audio.items():
        tokens = recognise.model.generate(_features(recognise, dry[key]), **_DECODING)[0]
        given = tokens.new_tensor([start + tokens[:-1].tolist()])
        scores = recognise.model(_features(recognise, samples), decoder_input_ids=given).logits
        scores = scores[0, len(start) - 1 :].detach().log_softmax(1)
        losses += (-scores[range(len(tokens)), tokens]).clamp(max=8).tolist()
        errors += (scores.argmax(1) != tokens).tolist()
    return np.mean(losses), 100 * np.mean(errors)


def _features(recognise, samples):
    extract = recognise.feature_extractor
    return extract(samples / 32768, sampling_rate=16000, return_tensors="pt").input_features


def equal_error_rate(audio):
    """Of Resemblyzer, over every pair of utterances. A key starts with its speaker."""
    from resemblyzer import VoiceEncoder, normalize_volume

    # The weights come inside the package, in a format that PyTorch now reads only as a pickle.
    with mock.patch.dict(os.environ, TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1"):
        encoder = VoiceEncoder("cpu", verbose=False)
    voices = {
        key: encoder.embed_utterance(normalize_volume(np.float32(x / 32768), -30))
        for key, x in audio.items()
    }
    speaker = {key: key.split("-")[0].split("_")[0] for key in voices}
    trials = (
        (-voices[a] @ voices[b], speaker[a] == speaker[b])
        for a, b in itertools.combinations(voices, 2)
    )
    same = np.array([is_same for _, is_same in sorted(trials)])
    missed, mistaken = 1 - np.cumsum(same) / same.sum(), np.cumsum(~same) / np.sum(~same)
    return 100 * mistaken[np.argmin(np.abs(missed - mistaken))]
