"""A small recogniser of our own. The network learns to make its hidden layers hear clean speech."""

import logging
from pathlib import Path

import numpy as np
import torch
from scenes import Scenes
from torch import nn
from torch.nn import functional

from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.files import replacing
from kaldi_ns.training.optimiser import Optimiser, mixed_precision

FEATURES = FeatureOptions(num_mel_bins=40, high_freq=7600)
_LETTERS = " 'ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_WIDTH = 256
_DILATIONS = (1, 1, 1, 2, 2, 3)
_HEARD = 4  # The layers that the loss uses.
_BATCH = 12_000  # Frames.


class Listener(nn.Module):
    """A time-delay network at a third of the frame rate, as chain models are."""

    features = FEATURES

    def __init__(self):
        super().__init__()
        self.entry = nn.Linear(5 * FEATURES.bins, _WIDTH)
        self.layers = nn.ModuleList(nn.Linear(3 * _WIDTH, _WIDTH) for _ in _DILATIONS)
        self.exit = nn.Linear(_WIDTH, 1 + len(_LETTERS))

    def forward(self, frames, depth=_HEARD):
        """Each layer's output for (batch, frames, bins) log powers whose mean has been removed."""
        windows = functional.pad(frames / 3, (0, 0, 2, 2)).unfold(1, 5, 3).flatten(2)
        states = [functional.layer_norm(self.entry(windows).relu(), [_WIDTH])]
        for layer, reach in zip(self.layers[:depth], _DILATIONS, strict=False):
            padded = functional.pad(states[-1], (0, 0, reach, reach))
            taps = torch.cat([padded[:, : -2 * reach], states[-1], padded[:, 2 * reach :]], 2)
            states.append(functional.layer_norm(0.66 * states[-1] + layer(taps).relu(), [_WIDTH]))
        return states[1:]


def cached(path: Path, material, epochs=8) -> Listener:
    listener = Listener()
    if not path.exists():
        _train(listener, _utterances(material), epochs)
        with replacing(path) as draft:
            torch.save(listener.state_dict(), draft)
    listener.load_state_dict(torch.load(path))
    return listener.requires_grad_(False)


def _utterances(material):
    """Log-Mel frames and letters of each transcribed clip, twice, in rooms and a little noise."""
    speakers = material.speech["librispeech"] * 3 + material.speech["speechocean"]
    utterances = []
    for i, clip in enumerate(clip for clips in speakers for clip in clips if clip.text):
        if i % 1500 == 0:
            scenes = Scenes(material, (3, i))
        frames = scenes.log_mel(scenes.in_a_place(clip.samples), FEATURES)
        letters = [1 + _LETTERS.index(letter) for letter in clip.text if letter in _LETTERS]
        utterances.append((torch.tensor(frames - frames.mean(0)).half(), torch.tensor(letters)))
    return sorted(utterances, key=lambda utterance: len(utterance[0]))


def _train(listener, utterances, epochs):
    batches, rng = [[]], np.random.default_rng(0)
    for utterance in utterances:
        if len(batches[-1]) * len(utterance[0]) > _BATCH:
            batches.append([])
        batches[-1].append(utterance)
    optimiser = Optimiser(listener, list(listener.layers.parameters()))
    for epoch in range(epochs):
        losses = []
        for done, index in enumerate(rng.permutation(len(batches))):
            frames, letters = zip(*batches[index], strict=True)
            padded = nn.utils.rnn.pad_sequence(frames, batch_first=True).float()
            colours = torch.randn(len(padded), 1, 6) * 0.4
            padded += functional.interpolate(colours, FEATURES.bins, mode="linear")
            with mixed_precision(padded.device):
                scores = listener.exit(listener(padded, len(_DILATIONS))[-1])
            loss = functional.ctc_loss(
                scores.float().log_softmax(2).transpose(0, 1),
                torch.cat(letters),
                [(len(x) + 2) // 3 for x in frames],
                [len(x) for x in letters],
                zero_infinity=True,
            )
            optimiser.step(loss, (epoch + done / len(batches)) / epochs)
            losses.append(loss.item())
        logging.info(f"Listener, epoch {epoch + 1}: {np.mean(losses):.3f} nats for each letter")
