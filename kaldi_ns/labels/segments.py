"""Stretches of speech, as pieces that a recogniser can decode as they are."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kaldi_ns._numeric.arrays import Bools, Floats
from kaldi_ns.config.options import Options, option
from kaldi_ns.errors import InputError
from kaldi_ns.labels.stretches import runs

_DIP = 0.15  # Seconds over which loudness is averaged, so that a cut misses a stop consonant.


@dataclass(frozen=True)
class SegmentOptions(Options):
    segment_padding: float = option(0.1, "Added at each end of a segment, s", within=(0, 10))
    max_pause: float = option(0.5, "Longest pause within a segment, s", within=(0, 60))
    min_segment: float = option(0.5, "Shorter segments are widened to this, s", within=(0.11, 60))
    max_segment: float = option(
        15.0, "Longer ones are cut where they are quietest, s", within=(0.5, math.inf)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_segment < 2 * self.min_segment:
            raise InputError("--max-segment must be at least twice --min-segment")


def segments(
    speech: Bools, loudness: Floats, options: SegmentOptions, shift: float
) -> list[tuple[int, int]]:
    """The (start, stop) frames of segments that hold all the speech, and never overlap.

    `speech` and `loudness` have a value for each frame, and `shift` is in seconds.
    """
    padding, pause = round(options.segment_padding / shift), round(options.max_pause / shift)
    least, frames = math.ceil(options.min_segment / shift - 1e-6), len(speech)
    joined: list[tuple[int, int]] = []
    for start, stop in runs(speech):
        if joined and start - joined[-1][1] <= pause:
            start = joined.pop()[0]
        joined.append((start, stop))
    kept = np.zeros(frames, np.bool_)
    for start, stop in joined:
        length = max(stop - start + 2 * padding, least)
        first = start - (length - (stop - start)) // 2
        kept[max(min(first, frames - least), 0) : max(first + length, least)] = True
    most = max(int(min(options.max_segment / shift + 1e-6, frames)), 2 * least)
    width = min(max(round(_DIP / shift), 1), frames)
    smooth = np.convolve(loudness, np.ones(width), "same") if frames else loudness
    return [piece for run in runs(kept) for piece in _cut(*run, smooth, least, most)]


def _cut(
    start: int, stop: int, loudness: Floats, least: int, most: int
) -> Iterator[tuple[int, int]]:
    """Cut a run at the quietest point of each stretch in which a cut must fall."""
    while stop - start > most:
        first, last = start + max(least, most // 4), min(start + most, stop - least)
        cut = first + int(loudness[first : last + 1].argmin())
        yield start, cut
        start = cut
    yield start, stop
