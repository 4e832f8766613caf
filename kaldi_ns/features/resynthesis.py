"""From audio to log-Mel frames, and from their gains back to audio, a piece at a time."""

import functools
import itertools

import numpy as np

from kaldi_ns._numeric.arrays import Floats, Ints, float32
from kaldi_ns._numeric.fastmath import exp, f32
from kaldi_ns._numeric.jit import kernel
from kaldi_ns.errors import UtteranceError
from kaldi_ns.features.extract import extract, spectra_of
from kaldi_ns.features.mel import mel, mel_bins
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
    """Filters one recording, keeping its timing. Each frame lies in the middle of a window.

    The windows that hang over the ends have no frame, and take the gains of the nearest.
    """

    def __init__(self, options: FeatureOptions) -> None:
        self.options, self._hop = options, options.shift_samples
        self.shift = self._hop / options.rate  # Seconds.
        self._window, self._size, self._positions = _windows(options)
        self._edge = self._to_drop = (OVERLAP - 1) * self._hop
        self._audio = np.zeros(self._edge, np.float32)  # From the next window that has no gains.
        self._seen = self._edge  # Where in that the next frame's window starts.
        self._carried = np.zeros(self._edge, np.float32)
        self._last: Floats | None = None

    @property
    def frames_ready(self) -> int:
        return max((len(self._audio) - self._seen - self._edge) // self._hop, 0)

    def take(self, samples: Floats) -> None:
        self._audio = np.concatenate([self._audio, samples], dtype=np.float32)

    def frames(self, count: int) -> Floats:
        """The next (count, bins) log powers, of those that are ready."""
        options, first = self.options, self._seen
        first += (len(self._window) - options.window_samples) // 2
        self._seen += count * self._hop
        audio = self._audio[first : first + (count - 1) * self._hop + options.window_samples]
        return extract(audio * f32(_SCALE), options, None)

    def apply(self, log_gains: Floats) -> Floats:
        """Take the next frames' log power gains, and give the samples that they complete."""
        if not len(log_gains):
            return self._audio[:0]
        if self._last is None:
            log_gains = np.concatenate([log_gains[:1].repeat(OVERLAP - 1, axis=0), log_gains])
        self._last = log_gains[-1:].copy()
        parts = [self._filter(log_gains[t : t + _BATCH]) for t in range(0, len(log_gains), _BATCH)]
        samples, self._to_drop = np.concatenate(parts)[self._to_drop :], 0
        return samples

    def finish(self) -> Floats:
        """The rest of the samples, once every frame has had its gains."""
        left = len(self._audio)
        if self._last is None:
            return self._audio[self._edge :]  # It is too short to have a frame.
        self.take(np.zeros(len(self._window), np.float32))
        return self.apply(self._last.repeat(-(-left // self._hop), axis=0))[:left]

    def _filter(self, log_gains: Floats) -> Floats:
        windows = _cut(self._audio, len(log_gains), self._window, self._size)
        spectra = spectra_of(windows)
        _scale(spectra.view(np.float32), log_gains, *self._positions)
        windows = np.fft.irfft(spectra, self._size, norm="ortho")
        samples = _add_up(windows, self._window, self._carried)
        self._audio, self._seen = self._audio[len(samples) :], self._seen - len(samples)
        return samples


@functools.lru_cache(maxsize=16)
def _windows(options: FeatureOptions) -> tuple[Floats, int, tuple[Ints, Floats]]:
    """The window, the FFT's size, and each FFT bin's Mel bin below and way to the next."""
    length = OVERLAP * options.shift_samples
    size = next(n for n in itertools.count(length) if 30**12 % n == 0)  # Of factors 2, 3 and 5.
    window = np.sin(np.pi * (np.arange(length) + 0.5) / length) * np.sqrt(2 / OVERLAP)
    mels, centres = mel(np.fft.rfftfreq(size, 1 / options.rate)), mel_bins(options).centres
    places = np.interp(mels, centres, np.arange(len(centres)))
    below = np.minimum(places, len(centres) - 2).astype(np.uint32)
    return float32(window), size, (below, float32(places - below))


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
