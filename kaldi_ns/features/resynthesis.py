"""From audio to log-Mel frames, and from their gains back to audio, a piece at a time."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints, float32
from kaldi_ns._numeric.fastmath import exp, f32
from kaldi_ns._numeric.jit import kernel
from kaldi_ns.errors import UtteranceError
from kaldi_ns.features.extract import power_of, spectra_of
from kaldi_ns.features.layout import EPSILON
from kaldi_ns.features.mel import emphasis, mel, mel_bins, triangles
from kaldi_ns.features.options import RATES, FeatureOptions

OVERLAP = 3  # Each window is this many frame shifts long.
_BATCH = 256
_TOP = 8000  # Hz. Above this, sound follows the top bin.
_SCALE = 32768  # Kaldi's floor under the logarithm is too high for samples within [-1, 1].


def check_rate(rate: int) -> None:
    if not RATES[0] <= rate <= RATES[1]:
        raise UtteranceError(f"its sample rate of {rate} Hz is outside {RATES[0]} to {RATES[1]}")


@functools.lru_cache(maxsize=16)
def analysis_options(rate: int, fine: bool) -> FeatureOptions:
    """The features through which audio is denoised. `fine` ones show the harmonics of a voice."""
    check_rate(rate)
    top = min(rate / 2, _TOP)
    bins = round(float(80 * mel(top) / mel(_TOP))) if fine else 23
    return FeatureOptions(sample_frequency=rate, num_mel_bins=bins, high_freq=top, dither=0)


class Resynthesis:
    """Filters one recording, keeping its timing. One FFT of each window gives and takes a frame.

    The windows that hang over the ends have no frame, and take the gains of the nearest.
    """

    def __init__(self, options: FeatureOptions) -> None:
        self.options, self._hop, self._plan = options, options.shift_samples, _plan(options)
        self.shift = self._hop / options.rate  # Seconds.
        self._edge = self._to_drop = (OVERLAP - 1) * self._hop
        self._audio = np.zeros(self._edge, np.float32)  # From the next window on.
        self._unframed = OVERLAP - 1  # Of the next windows.
        self._spectra = np.empty((0, len(self._plan.below)), np.complex64)  # That await gains.
        self._carried = np.zeros(self._edge, np.float32)
        self._last: Floats | None = None

    @property
    def frames_ready(self) -> int:
        return max((len(self._audio) - self._edge) // self._hop - self._unframed, 0)

    def take(self, samples: Floats) -> None:
        self._audio = np.concatenate([self._audio, samples], dtype=np.float32)

    def frames(self, count: int) -> Floats:
        """The next (count, bins) log powers, of those that are ready."""
        spectra, banks = self._transform(self._unframed + count)[-count:], self._plan.banks
        powers, self._unframed = np.empty((count, banks.shape[1]), np.float32), 0
        for t in range(0, count, _BATCH):
            part = power_of(spectra[t : t + _BATCH].view(np.float32), len(banks), 1)
            np.dot(part, banks, powers[t : t + _BATCH])
        return np.log(np.maximum(powers, EPSILON, out=powers), out=powers)

    def apply(self, log_gains: Floats) -> Floats:
        """Take the next frames' log power gains, and give the samples that they complete."""
        if not len(log_gains):
            return self._audio[:0]
        if self._last is None:
            log_gains = np.concatenate([log_gains[:1].repeat(OVERLAP - 1, axis=0), log_gains])
        self._last = log_gains[-1:].copy()
        parts = [self._filter(log_gains[t : t + _BATCH]) for t in range(0, len(log_gains), _BATCH)]
        self._spectra = self._spectra.copy()  # A view would keep all that have been used.
        samples, self._to_drop = np.concatenate(parts)[self._to_drop :], 0
        return samples

    def finish(self) -> Floats:
        """The rest of the samples, once every frame has had its gains."""
        if self._last is None:
            return self._audio[self._edge :]  # It is too short to have a frame.
        left = len(self._audio)
        self.take(np.zeros(OVERLAP * self._hop, np.float32))
        count = len(self._transform(-(-left // self._hop)))
        return self.apply(self._last.repeat(count, axis=0))[:left]

    def _transform(self, count: int) -> Any:
        """The spectra of the next windows, which join those that wait."""
        plan, waiting = self._plan, self._spectra
        self._spectra = np.empty((len(waiting) + count, waiting.shape[1]), np.complex64)
        self._spectra[: len(waiting)], new = waiting, self._spectra[len(waiting) :]
        for t in range(0, count, _BATCH):
            part = new[t : t + _BATCH]
            spectra_of(
                _cut(self._audio[t * self._hop :], len(part), plan.analysis, plan.size), part
            )
        self._audio = self._audio[count * self._hop :].copy()
        return new

    def _filter(self, log_gains: Floats) -> Floats:
        plan, count = self._plan, len(log_gains)
        spectra, self._spectra = self._spectra[:count], self._spectra[count:]
        _scale(spectra.view(np.float32), log_gains, plan.below, plan.way)
        windows = np.fft.irfft(spectra, plan.size, norm="ortho")
        return _add_up(windows, plan.synthesis, self._carried)


class _Plan(NamedTuple):
    analysis: Floats  # (window samples,) as is the next
    synthesis: Floats
    size: int  # Of the FFT.
    banks: Floats  # (FFT bins up to the top, bins), with the pre-emphasis
    below: Ints  # (FFT bins,) the Mel bin under each,
    way: Floats  # and how far it is to the next.


@functools.lru_cache(maxsize=16)
def _plan(options: FeatureOptions) -> _Plan:
    """Frames are as the extractor's, but for an FFT of another size and a pre-emphasis after it."""
    bins, length = mel_bins(options), OVERLAP * options.shift_samples
    size = next(n for n in itertools.count(length) if 30**12 % n == 0)  # Of factors 2, 3 and 5.
    spare = length - len(bins.window)
    window = np.pad(bins.window, (spare // 2, spare - spare // 2))
    overlap = np.tile(np.square(window).reshape(OVERLAP, -1).sum(0), OVERLAP)
    hertz = np.fft.rfftfreq(size, 1 / options.rate)
    banks = triangles(bins.edges, mel(hertz[hertz <= options.top_freq]))
    banks *= emphasis(options, size)[: banks.shape[1]]
    white = np.exp(bins.white + bins.white_level) * size / np.sum(np.square(window))
    banks *= (_SCALE**2 * white / np.maximum(banks.sum(1), 1e-9))[:, None]
    places = np.interp(mel(hertz), bins.centres, np.arange(options.bins))
    below = np.minimum(places, options.bins - 2).astype(np.uint32)
    windows = float32(window), float32(window / overlap)
    return _Plan(*windows, size, float32(banks.T), below, float32(places - below))


@kernel
def _cut(audio: Floats, count: int, window: Floats, size: int) -> Floats:
    windows = np.zeros((count, size), np.float32)
    for t in range(count):
        samples = audio[t * len(window) // OVERLAP :]
        for i in range(len(window)):
            windows[t, i] = samples[i] * window[i]
    return windows


@kernel
def _scale(spectra: Floats, log_gains: Floats, below: Ints, way: Floats) -> None:
    """Multiply spectra, as real and imaginary parts in turn, by gains drawn between Mel bins."""
    gains = np.empty(log_gains.shape[1], np.float32)
    for t in range(len(spectra)):
        for d in range(len(gains)):
            gains[d] = exp(log_gains[t, d] * f32(0.5))
        for k in range(len(below)):
            gain = gains[below[k]] + way[k] * (gains[below[k] + 1] - gains[below[k]])
            spectra[t, 2 * k] *= gain
            spectra[t, 2 * k + 1] *= gain


@kernel
def _add_up(windows: Floats, window: Floats, carried: Floats) -> Floats:
    """The finished samples. `carried` has the overlap from earlier windows, and gets the next."""
    hop = len(window) // OVERLAP
    done = len(windows) * hop
    total = np.zeros(done + len(carried), np.float32)
    for i in range(len(carried)):
        total[i] = carried[i]
    for t in range(len(windows)):
        samples = total[t * hop :]
        for i in range(len(window)):
            samples[i] += windows[t, i] * window[i]
    for i in range(len(carried)):
        carried[i] = total[done + i]
    return total[:done]
