"""What was done to an utterance, in figures that a user can check."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints
from kaldi_ns._numeric.fastmath import exp, f32, plus
from kaldi_ns._numeric.jit import kernel
from kaldi_ns.features.mel import mel_bins
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.reports import Report
from kaldi_ns.labels.changes import SURE_SPEECH, least_chances
from kaldi_ns.models.gains import Verdict

_ACTIVE = 10**-2.5  # Speech's level counts the frames within 25 dB of its loudest.
# The noise is what was removed. Its lowest bin counts twice, for the rumble that lies under that.
_EXCESS = 0.7  # dB by which that estimate exceeds the noise, on training noises.
_LEAST_SOUND = 0.2  # Seconds.
_MOST_ROWS = 200_000  # A longer recording's levels are judged from a sample of its frames.


class Tally:
    """Gathers a report over the parts of an utterance."""

    def __init__(self) -> None:
        self._parts: list[Floats] = []  # Frames' log power, shares kept and of noise, and chance.
        self._stride = 1  # Of the frames that have a row.
        self._sounds, self._shift, self._frames, self._spoken = Counter[str](), 0.0, 0, 0

    def add(
        self, log_mel: Floats, verdict: Verdict, features: FeatureOptions, labels: Sequence[str]
    ) -> None:
        self._shift = features.frame_shift / 1000
        rows, heard = _rows(log_mel, *verdict, least_chances(labels), mel_bins(features).energy)
        self._parts.append(np.ascontiguousarray(rows[:: self._stride]))
        spoken, *counts = heard.tolist()
        self._frames, self._spoken = self._frames + len(log_mel), self._spoken + spoken
        if self._frames > _MOST_ROWS * self._stride:
            self._parts, self._stride = [np.concatenate(self._parts)[::2].copy()], 2 * self._stride
        self._sounds.update(dict(zip(labels[1:], counts, strict=True)))

    def report(self) -> Report:
        if not self._parts:
            return Report(0.0, 0.0)
        log_power, kept, noise, chance = np.concatenate(self._parts, dtype=np.float64).T
        before, speech = np.exp(log_power - log_power.max()), chance > SURE_SPEECH
        after = before * kept
        sounds = (
            n for n, count in self._sounds.most_common() if count * self._shift >= _LEAST_SOUND
        )
        snr = change = None
        if speech.any():
            active = speech & (after >= _ACTIVE * after[speech].max())
            snr = min(_decibels(after[active].mean(), np.mean(before * noise)) + _EXCESS, 60.0)
            loud = speech & (before >= _quantile(before[speech], 0.75))
            change = _decibels(after[loud].sum(), before[loud].sum())
        # Where speech never stops, its quietest frames have to stand for the noise.
        pauses = ~speech | (before <= _quantile(before, 0.05))
        removed = _decibels(1, _quantile(kept[pauses], 0.5))
        seconds = (self._frames * self._shift, self._spoken * self._shift)
        return Report(*seconds, snr, removed, change, " ".join(sounds))


def _quantile(values: Floats, share: float) -> float:
    """NumPy's own takes ten times as long on a short utterance."""
    return float(np.sort(values)[int(share * len(values))])


def _decibels(power: float, reference: float) -> float:
    return 10 * math.log10((power + 1e-30) / (max(reference, 0) + 1e-30))


@kernel
def _rows(
    log_mel: Floats, gains: Floats, chances: Floats, bars: Floats, weights: Floats
) -> tuple[Floats, Ints]:
    """A `Tally`'s row for each frame, and the number of frames in which each label is heard."""
    rows, heard = np.empty((len(log_mel), 4), np.float32), np.zeros(chances.shape[1], np.int64)
    for t in range(len(log_mel)):
        before, after, middle = f32(0), f32(0), log_mel[t, len(weights) // 2]
        for d in range(len(weights)):
            before = plus(before, weights[d] * exp(log_mel[t, d] - middle))
            after = plus(after, weights[d] * exp(log_mel[t, d] + gains[t, d] - middle))
        rumble = weights[0] * exp(log_mel[t, 0] - middle) * (f32(1) - exp(gains[t, 0]))
        rows[t, 0], rows[t, 1] = middle + np.log(before), after / before
        rows[t, 2], rows[t, 3] = (before - after + rumble) / before, chances[t, 0]
        for i in range(len(heard)):
            heard[i] += chances[t, i] > bars[i]
    return rows, heard
