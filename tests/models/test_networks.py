"""The networks that run without PyTorch, against PyTorch."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support import noisy_features

from kaldi_ns._numeric.arrays import float32
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.model_files import read_correction
from kaldi_ns.models.gains import Prepared, Run, Verdict
from kaldi_ns.models.network import Past, new_network
from kaldi_ns.models.views import Viewer, Views
from kaldi_ns.training.batches import Batch, Group
from kaldi_ns.training.detector import DetectorModule
from kaldi_ns.training.gain_module import GainModule


@pytest.mark.parametrize("reach", [0, 1, 4])
@pytest.mark.parametrize("values", [{}, {"num_mel_bins": 40, "sample_frequency": 8000}], ids=str)
def test_the_gain_network_is_the_one_that_was_trained(values, reach):
    options, network = FeatureOptions(**values), read_correction()
    frames = noisy_features(options, beep=1)[0][:400]
    views = Views(*(view[None] for view in Viewer(options)(frames)))
    with torch.no_grad():
        (theirs,) = GainModule(network)(
            Batch([Group(options, True, views, frames[None], None, None)], reach)
        )
    run = Run(Prepared(network, options, True), reach or 1000, 0)
    ours = Verdict.joined([*run.accept(frames[:77]), *run.accept(frames[77:]), *run.drain()])
    np.testing.assert_allclose(ours.gains, theirs.gains[0], atol=0.03)
    np.testing.assert_allclose(ours.chances[::2], theirs.log_odds[0].sigmoid(), atol=0.01)
    assert ours.gains.min() < -3


def test_weights_survive_the_way_to_pytorch_and_back():
    network = read_correction()
    for name, weights in GainModule(network).network().weights.items():
        np.testing.assert_array_equal(weights, network.weights[name])


def test_the_detector_is_a_dilated_convolution_that_keeps_recordings_apart(rng):
    network, frames = new_network(3, 2, 1, 6, (1, 4), rng), float32(rng.normal(0, 1, (23, 3)))
    network.exit[:], network.biases[:] = rng.normal(0, 1, (6, 2)), rng.normal(0, 1, (3, 6))
    state = frames @ network.entry + network.biases[0]
    for weights, bias, d in zip(network.layers, network.biases[1:], (1, 4), strict=True):
        padded = np.pad(np.maximum(state, 0), ((d, d), (0, 0)))
        taps = (padded[i * d :][:23] @ w for i, w in enumerate(np.hsplit(weights, 3)))
        state = state + bias + sum(taps)
    np.testing.assert_allclose(network(frames), np.maximum(state, 0) @ network.exit, atol=1e-4)
    with torch.no_grad():
        together = DetectorModule(network)(torch.tensor(frames), torch.arange(23) // 20)
    apart = np.vstack([network(frames[:20]), network(frames[20:])])
    np.testing.assert_allclose(together, apart, atol=1e-4)


def test_two_detectors_side_by_side_give_the_outputs_of_each(rng):
    def detector(width, outputs):
        network = new_network(5, outputs, 2, width, (1, 3), rng)
        return replace(network, exit=float32(rng.normal(size=network.exit.shape)))

    first, second, frames = detector(8, 3), detector(6, 2), float32(rng.normal(size=(20, 5)))
    both = first.beside(second)
    np.testing.assert_allclose(both(frames), np.c_[first(frames), second(frames)], atol=1e-4)
    np.testing.assert_array_equal(both.narrowed(8).layers, first.layers)


def test_a_detector_that_looks_only_back_gives_the_same_in_hops(rng):
    network, past = new_network(3, 2, 2, 6, (1, 2, 8), rng), Past()
    network.exit[:], network.layers[:, :, 12:], past.own = rng.normal(0, 1, (6, 2)), 0, 6
    frames = float32(rng.normal(0, 1, (60, 3)))
    hops = [network(frames[start : start + 9], past)[:3] for start in range(0, 60, 6)]
    np.testing.assert_allclose(np.vstack(hops), network(frames), atol=1e-5)
