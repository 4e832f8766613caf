import numpy as np
import pytest
import scipy.signal
from support import voice

from kaldi_ns.simulate import channels, rooms


def test_a_shortened_response_keeps_the_direct_sound_and_loses_the_tail(rng):
    response = np.r_[np.zeros(300), 8, rng.normal(0, 0.5, 12000) * np.exp(-np.arange(12000) / 2000)]
    response = rooms.from_direct_sound(response)
    short = rooms.shortened(response)
    assert np.argmax(response) == 8
    np.testing.assert_allclose(short[:320], response[:320])
    assert np.sum(short[1600:] ** 2) < 0.01 * np.sum(response[1600:] ** 2)


@pytest.mark.parametrize("codec", channels.CODECS)
def test_a_codec_changes_speech_a_little_and_does_not_delay_it(codec):
    clean = voice()[10_000:26_000]
    coded = channels.coded(clean, codec)
    assert scipy.signal.correlate(coded, clean).argmax() == len(clean) - 1
    assert 0 < np.var(coded - clean) < 0.4 * np.var(clean)


def test_clipping_flattens_the_peaks_and_nothing_else(rng):
    clipped = voice() * channels.clipping(rng, voice())
    limit = np.abs(clipped).max()
    assert limit < 0.71 * np.abs(voice()).max()
    np.testing.assert_allclose(clipped, voice().clip(-limit, limit), atol=0.01)
