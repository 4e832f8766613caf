import numpy as np
import pytest

from kaldi_ns.noise.guard import least_gains


@pytest.mark.parametrize(("peak", "least"), [(12, -0.5), (8, -0.5), (6, -6.5)])
def test_a_sound_over_the_floor_is_kept_only_where_a_quiet_voice_has_room(peak, least):
    log_mel = np.zeros((400, 5), np.float32)
    log_mel[50:70], log_mel[250:270] = peak, 4
    gains = least_gains(log_mel + 7, 3.0, 8.0)
    np.testing.assert_allclose(gains[250:270], least, atol=1e-4)
    np.testing.assert_allclose(gains[300:], least - 9, atol=1e-4)
