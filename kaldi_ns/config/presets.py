"""How today's toolkits make their log-Mel features. The number of bins follows from the width."""

import math
from typing import Any, NamedTuple


class Preset(NamedTuple):
    options: dict[str, Any]  # Kaldi's, where they differ from its defaults.
    slaney: bool = False  # librosa's Mel scale, linear up to 1 kHz, with triangles of equal area.
    unit: float = 1.0  # Of a value, in nats.
    depth: float = math.inf  # Nats under an utterance's peak at which values are clamped.
    mix_back: float | None = None  # What suits the recogniser, where the features say which it is.


_LIBROSA = {"window_type": "hanning", "preemphasis_coefficient": 0.0, "remove_dc_offset": False}
_LIBROSA |= {"low_freq": 0.0, "dither": 0.0}

PRESETS = {
    "whisper": Preset(
        _LIBROSA | {"round_to_power_of_two": False},
        slaney=True,
        unit=4 * math.log(10),
        depth=8 * math.log(10),
        mix_back=0.45,
    ),
    "lhotse": Preset({"high_freq": -400.0, "snip_edges": False, "dither": 0.0}),
    "wenet": Preset({}),
    "espnet": Preset(_LIBROSA, slaney=True),
}
