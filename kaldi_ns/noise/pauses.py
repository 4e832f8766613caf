"""Levelling the pauses, as Jitsuhiro 2008 does with frames that lack the target voice (eq. 4)."""

import numpy as np

from kaldi_ns._numeric.arrays import Floats

_REACH, _FADE = 10, 5  # Frames around speech that are left alone, and over which that fades.
_LEAST_FRAMES, _USUAL = 5, 0.4  # Of pause, and the share of them that lies under its usual level.
_SHORTEST = 100  # Frames. A fragment may be speech throughout.


def level_pauses(log_mel: Floats, gains: Floats, speech: Floats) -> None:
    """Deepen log gains in place, until nothing stands out of a pause: a GMM would hear a word.

    `speech` is each frame's probability of the target voice.
    """
    if len(log_mel) < _SHORTEST:
        return
    padded = np.pad(speech, _REACH + _FADE // 2, "edge")
    near = np.lib.stride_tricks.sliding_window_view(padded, 2 * _REACH + 1).max(1)
    away, left = 1 - np.convolve(near, np.full(_FADE, 1 / _FADE), "valid"), log_mel + gains
    if len(pauses := left[away > 0.5]) >= _LEAST_FRAMES:
        usual = np.sort(pauses, axis=0)[int(_USUAL * len(pauses))]
        gains += away[:, None].clip(0, 1) * np.minimum(usual - left, 0)
