"""Filter banks and MFCCs from audio, as Kaldi computes them."""

from typing import Any

import numpy as np

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns._numeric.fastmath import f32, plus
from kaldi_ns._numeric.jit import kernel
from kaldi_ns.features.layout import EPSILON, layout_of
from kaldi_ns.features.mel import mel_bins
from kaldi_ns.features.options import FeatureOptions

_BATCH = 256  # Frames whose spectra fit in the processor's cache together.


def count_frames(samples: int, options: FeatureOptions) -> int:
    shift = options.shift_samples
    if options.snip_edges:
        return max(0, 1 + (samples - options.window_samples) // shift)
    return (samples + shift // 2) // shift


def first_sample(options: FeatureOptions) -> int:
    """Where frame 0 starts. Without --snip-edges, that is before the audio."""
    return 0 if options.snip_edges else options.shift_samples // 2 - options.window_samples // 2


def excerpt(samples: Floats, start: int, stop: int) -> Floats:
    """A float32 copy of samples[start:stop], mirrored where it runs past either end."""
    if start >= 0 and stop <= len(samples):
        return samples[start:stop].astype(np.float32)
    index = np.arange(start, stop) % (2 * len(samples))
    return float32(samples[np.minimum(index, 2 * len(samples) - 1 - index)])


def extract(samples: Floats, options: FeatureOptions, rng: np.random.Generator | None) -> Floats:
    """(frames, columns) features of mono samples on the 16-bit scale. `rng` gives the dither."""
    bins, layout, shift = mel_bins(options), layout_of(options), options.shift_samples
    features = np.empty((count_frames(len(samples), options), options.columns), np.float32)
    windowed = np.zeros((min(_BATCH, len(features)), options.fft_samples), np.float32)
    for first in range(0, len(features), _BATCH):
        frames = windowed[: len(features) - first]
        start = first_sample(options) + first * shift
        audio = excerpt(samples, start, start + (len(frames) - 1) * shift + len(bins.window))
        if options.dither and rng:
            audio += f32(options.dither) * rng.standard_normal(len(audio), np.float32)
        emphasis = f32(options.preemphasis_coefficient)
        energy = _window(audio, shift, bins.window, options.remove_dc_offset, emphasis, frames)
        if not options.raw_energy:
            energy = np.einsum("ij,ij->i", frames, frames)
        spectra = spectra_of(frames).view(np.float32)
        spectra = power_of(spectra, bins.banks.shape[1], options.fft_samples)
        if not (options.use_power or options.is_mfcc):
            spectra = np.sqrt(spectra)
        features[first : first + _BATCH] = layout.columns(
            np.log(np.maximum(spectra @ bins.banks.T, EPSILON)), np.log(np.maximum(energy, EPSILON))
        )
    return features


def spectra_of(frames: Floats, out: Any = None) -> Any:
    """The orthonormal FFT. Unscaled, NumPy's is in double precision; SciPy's is slow to import."""
    return np.fft.rfft(frames, norm="ortho", out=out)


@kernel
def power_of(spectra: Floats, count: int, scale: int) -> Floats:
    """Scaled powers of the first bins of spectra, which are real and imaginary parts in turn."""
    power = np.empty((len(spectra), count), np.float32)
    for t in range(len(spectra)):
        for k in range(count):
            real, imaginary = spectra[t, 2 * k], spectra[t, 2 * k + 1]
            power[t, k] = (real * real + imaginary * imaginary) * f32(scale)
    return power


@kernel
def _window(
    audio: Floats, shift: int, window: Floats, centre: bool, emphasis: float, frames: Floats
) -> Floats:
    """Fill `frames` with centred, pre-emphasised, windowed audio, and return the raw energies."""
    size = len(window)
    energy = np.empty(len(frames), np.float32)
    for t in range(len(frames)):
        x, frame = audio[t * shift : t * shift + size], frames[t]
        total = 0.0
        for i in range(size):
            total = plus(total, x[i])
        mean = f32(total / size if centre else 0)
        squares = f32(0)
        for i in range(size):
            squares = plus(squares, (x[i] - mean) * (x[i] - mean))
        energy[t] = squares
        frame[0] = (x[0] - mean) * (f32(1) - emphasis) * window[0]
        for i in range(size - 1):
            frame[i + 1] = ((x[i + 1] - mean) - emphasis * (x[i] - mean)) * window[i + 1]
    return energy
