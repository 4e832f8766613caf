"""Applying the change that was made to log-Mel frames to the audio itself."""

import numpy as np
import scipy.fft

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.features.extract import excerpt, first_sample
from kaldi_ns.features.mel import mel, mel_bins
from kaldi_ns.features.options import FeatureOptions

_BATCH = 256
_OVERLAP = 3  # Each window is this many frame shifts long.


def analysis_options(rate: int) -> FeatureOptions:
    """The features through which audio is denoised. Speech above 8 kHz follows the top bin."""
    return FeatureOptions(
        sample_frequency=rate, num_mel_bins=23, high_freq=min(rate / 2, 8000), snip_edges=False
    )


def apply_gains(
    samples: Floats, log_gains: Floats, options: FeatureOptions, mix_back: float = 0.0
) -> None:
    """Filter mono samples in place, by (frames, bins) log power gains, keeping their timing.

    The result is mixed with the share `mix_back` of the input.
    """
    hop = options.shift_samples
    length, size = _OVERLAP * hop, scipy.fft.next_fast_len(_OVERLAP * hop, real=True)
    window = float32(np.sin(np.pi * (np.arange(length) + 0.5) / length) * np.sqrt(2 / _OVERLAP))
    spread = float32(mel_bins(options).spread(mel(np.fft.rfftfreq(size, 1 / options.rate))).T)
    # Window t has the centre of frame t. The first and last hang over the ends of the audio.
    origin = first_sample(options) + (options.window_samples - length) // 2
    windows = range(-((origin + length - 1) // hop), -((origin - len(samples)) // hop))
    carried = np.zeros((_OVERLAP - 1, hop), np.float32)
    pending: list[tuple[int, Floats]] = []
    for first in windows[::_BATCH]:
        index, start = np.arange(first, min(first + _BATCH, windows.stop)), origin + first * hop
        audio = excerpt(samples, start, start + (len(index) - 1) * hop + length)
        # The mirror at the end may look back into the last batch, so that is stored only now.
        _store(samples, pending)
        frames = np.lib.stride_tricks.sliding_window_view(audio, length)[::hop]
        spectra = scipy.fft.rfft(frames * window, size)
        gains = np.exp(log_gains[index.clip(0, len(log_gains) - 1)] / 2)
        spectra *= (mix_back + (1 - mix_back) * gains) @ spread
        parts = (scipy.fft.irfft(spectra, size)[:, :length] * window).reshape(-1, _OVERLAP, hop)
        total = np.concatenate([carried, np.zeros((len(index), hop), np.float32)])
        for part in range(_OVERLAP):
            total[part : part + len(index)] += parts[:, part]
        pending, carried = [(start, total[: len(index)].ravel())], total[len(index) :]
    _store(samples, pending)


def _store(samples: Floats, pending: list[tuple[int, Floats]]) -> None:
    for start, values in pending:
        values = values[max(-start, 0) : len(samples) - start]
        if samples.dtype.kind == "i":
            values = np.rint(values).clip(-32768, 32767)
        samples[max(start, 0) :][: len(values)] = values
