import numpy as np
import pytest

from kaldi_ns.noise.guard import least_gains
from kaldi_ns.noise.pauses import level_pauses


@pytest.mark.parametrize(("peak", "least"), [(12, -0.5), (8, -0.5), (6, -6.5)])
def test_a_sound_over_the_floor_is_kept_only_where_a_quiet_voice_has_room(peak, least):
    log_mel = np.zeros((400, 5), np.float32)
    log_mel[50:70], log_mel[250:270] = peak, 4
    gains = least_gains(log_mel + 7, 3.0, 8.0)
    np.testing.assert_allclose(gains[250:270], least, atol=1e-4)
    np.testing.assert_allclose(gains[300:], least - 9, atol=1e-4)


def test_what_stands_out_of_a_pause_is_levelled_but_not_what_lies_near_speech():
    log_mel, speech = np.zeros((200, 4), np.float32), np.zeros(200, np.float32)
    log_mel[20:30], log_mel[92:158], speech[100:150] = 3, 5, 1
    level_pauses(log_mel, gains := np.zeros_like(log_mel), speech)
    np.testing.assert_allclose(gains[20:30], -3, atol=1e-5)
    np.testing.assert_allclose(gains[30:], 0, atol=1e-5)
