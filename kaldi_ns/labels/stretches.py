"""Labels as stretches of time, and as frames."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Bools, Floats
from kaldi_ns.errors import InputError

SPEECH = "speech"  # The target voice.
TALKER = "talker"  # Another voice nearby. It is speech too, unless talkers are to be removed.
OTHER = "other"  # The catch-all, for sounds that no label describes.
_LATEST = 1e7  # Seconds.


class Stretch(NamedTuple):
    """One label, from `start` to `end` seconds after the start of the utterance."""

    start: float
    end: float
    label: str
    confidence: float = 1.0


def check_stretch(stretch: Stretch) -> Stretch:
    start, end, _, confidence = stretch
    if not 0 <= start <= end <= _LATEST:
        raise InputError(f"{start:g} to {end:g} s is not a stretch of time")
    if not 0 <= confidence <= 1:
        raise InputError(f"a confidence of {confidence:g} is not from 0 to 1")
    return stretch


def spelled_as(names: Iterable[str]) -> Callable[[str], str]:
    """A function that gives a label the case that it has among `names`."""
    exact = {name: name for name in names}
    folded = {name.casefold(): name for name in exact}
    return lambda label: exact.get(label) or folded.get(label.casefold(), label)


def to_frames(
    stretches: Iterable[Stretch], labels: Sequence[str], frames: int, shift: float
) -> Floats:
    """(frames, labels) confidences, zero where a label is absent. `shift` is in seconds.

    A label that is not in `labels` counts as the catch-all, if that is.
    """
    presence = np.zeros((frames, len(labels)), np.float32)
    for stretch in stretches:
        label = stretch.label if stretch.label in labels else OTHER
        if label in labels:
            rows = slice(max(round(stretch.start / shift), 0), max(round(stretch.end / shift), 0))
            lane = presence[rows, labels.index(label)]
            np.maximum(lane, stretch.confidence, out=lane)
    return presence


def with_talkers_as_speech(lanes: Floats, labels: Sequence[str]) -> Floats:
    """(rows, labels) values, whose first column is speech, with those of talkers moved there."""
    if TALKER not in labels:
        return lanes
    lanes, talker = lanes.copy(), labels.index(TALKER)
    lanes[:, 0], lanes[:, talker] = np.maximum(lanes[:, 0], lanes[:, talker]), 0
    return lanes


def runs(present: Bools) -> list[tuple[int, int]]:
    """The (start, stop) of each run of true values."""
    padded = np.zeros(len(present) + 2, np.bool_)
    padded[1:-1] = present
    changes = np.flatnonzero(padded[1:] != padded[:-1]).tolist()
    return list(zip(changes[::2], changes[1::2], strict=True))


def from_frames(
    present: Bools, confidence: Floats, labels: Sequence[str], shift: float
) -> list[Stretch]:
    """The stretches, in order of time, of (frames, labels) decisions and their confidences."""
    return sorted(
        Stretch(start * shift, stop * shift, labels[i], float(confidence[start:stop, i].mean()))
        for i in np.flatnonzero(present.any(0)).tolist()
        for start, stop in runs(present[:, i])
    )
