import itertools

import numpy as np
import pytest

from kaldi_ns.errors import InputError
from kaldi_ns.labels.segments import SegmentOptions, segments


def lane(frames, *spans):
    speech = np.zeros(frames, bool)
    for start, stop in spans:
        speech[start:stop] = True
    return speech


def test_short_pauses_are_bridged_and_each_end_is_padded():
    speech = lane(1000, (100, 200), (240, 300), (500, 600), (990, 1000))
    found = segments(speech, np.zeros(1000), SegmentOptions(), 0.01)
    assert found == [(90, 310), (490, 610), (950, 1000)]


def test_a_long_stretch_is_cut_where_it_is_quietest_and_not_at_a_single_frame():
    loudness = np.zeros(2500)
    loudness[1193:1208], loudness[1400] = -1, -5
    found = segments(lane(2500, (0, 2500)), loudness, SegmentOptions(), 0.01)
    assert found == [(0, 1200), (1200, 2500)]


@pytest.mark.parametrize("seed", range(40))
def test_segments_hold_all_the_speech_within_their_limits_and_never_overlap(seed):
    rng = np.random.default_rng(seed)
    frames, least = int(10 ** rng.uniform(0, 3.7)), int(rng.integers(11, 100))
    most = 2 * least + int(rng.integers(30, 500))
    speech = np.cumsum(rng.random(frames) < 10 ** rng.uniform(-3, -1)) % 2 == seed % 2
    options = SegmentOptions(rng.uniform(0, 0.5), rng.uniform(0, 1), least / 100, most / 100)
    found = segments(speech, rng.normal(size=frames), options, 0.01)
    assert lane(frames, *found)[speech].all()
    assert all(min(least, frames) <= stop - start <= most for start, stop in found)
    assert all(a[1] <= b[0] for a, b in itertools.pairwise(found))
    assert bool(found) == speech.any()


def test_limits_that_cannot_both_hold_are_refused():
    with pytest.raises(InputError, match="twice"):
        SegmentOptions(min_segment=2, max_segment=3)
