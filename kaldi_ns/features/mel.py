"""Mel bins, and maps from one setting of them to another."""

import functools
from dataclasses import dataclass

import kaldi_native_fbank as knf
import numpy as np

from kaldi_ns._numeric.arrays import Bools, Floats, float32
from kaldi_ns.errors import InputError
from kaldi_ns.features.options import FeatureOptions

_FINER = 8


def mel(hertz: Floats | float) -> Floats:
    return np.asarray(1127 * np.log1p(np.asarray(hertz) / 700))


@dataclass(frozen=True, eq=False)
class MelBins:
    """What one feature setting does to a spectrum."""

    window: Floats  # (window samples,)
    banks: Floats  # (bins, FFT bins): Kaldi's triangles
    edges: Floats  # (bins + 2,) in Mel: bin b rises from b, peaks at b + 1 and ends at b + 2
    white: Floats  # (bins,) log power of white noise, less the mean over bins
    white_level: float  # That mean, for samples of unit variance.
    scatter: Floats  # (bins,) variance of the log power of a steady Gaussian noise
    energy: Floats  # (bins,) weights that turn a frame's powers into its energy

    @property
    def centres(self) -> Floats:
        return self.edges[1:-1]

    @property
    def spacing(self) -> float:
        return float(self.edges[-1] - self.edges[0]) / (len(self.edges) - 1)

    def spread(self, mels: Floats) -> Floats:
        """(len(mels), bins) weights that interpolate between centres, and hold the end bins."""
        return np.stack([np.interp(mels, self.centres, row) for row in np.eye(len(self.white))], 1)


@functools.lru_cache(maxsize=64)
def mel_bins(options: FeatureOptions) -> MelBins:
    frame, bins = knf.FrameExtractionOptions(), knf.MelBanksOptions()
    frame.samp_freq, frame.frame_length_ms = options.rate, options.frame_length
    frame.window_type, frame.blackman_coeff = options.window_type, options.blackman_coeff
    bins.num_bins, bins.low_freq, bins.high_freq = options.bins, options.low_freq, options.high_freq
    bins.vtln_low, bins.vtln_high = options.vtln_low, options.vtln_high

    size = options.fft_samples
    edges = np.linspace(mel(options.low_freq), mel(options.top_freq), options.bins + 2)
    if size % 2:
        raise InputError(f"A frame of {size} samples is odd: use --round-to-power-of-two=true")
    window = float32(knf.FeatureWindowFunction(frame).window)
    # Kaldi refuses a bin so narrow that it holds no FFT bin, but torchaudio and Lhotse make them.
    # So draw the triangles on a finer grid, and take ours from it.
    frame.round_to_power_of_two = False
    frame.frame_length_ms = (_FINER * size + 0.5) / options.rate * 1000
    try:
        banks = float32(knf.MelBanks(bins, frame, options.vtln_warp).get_matrix()[:, ::_FINER])
    except (ValueError, RuntimeError) as error:
        raise InputError(f"These options give no Mel bins: {error}") from None
    scales = np.ones(options.bins)
    if options.toolkit.slaney:
        hertz = _slaney_edges(options)
        edges, scales = mel(hertz), 2 / (hertz[2:] - hertz[:-2])
        banks = float32(triangles(hertz, np.fft.rfftfreq(size, 1 / options.rate)))
    areas = np.maximum(banks.sum(1), 1e-3)
    response = np.maximum(banks @ emphasis(options, size) / areas, 1e-6)
    white = np.log(areas * response * scales)

    # The window makes neighbouring FFT bins alike, so a Mel bin sums fewer independent powers.
    likeness = np.abs(np.fft.rfft(window**2, size) / np.sum(window**2)) ** 2
    index = np.arange(banks.shape[1])
    pairs = np.sum(banks @ likeness[np.abs(index[:, None] - index)] * banks, 1)
    independent = np.maximum(areas**2 / np.maximum(pairs, 1e-6), 1)
    scatter = 1 / independent + 1 / (2 * independent**2) + 1 / (6 * independent**3)  # trigamma

    # Parseval's theorem. The raw energy is from before the window and the pre-emphasis.
    energy = 2 / size / scales
    if options.raw_energy:
        energy *= len(window) / np.sum(window**2) / response
    level = float(white.mean() + np.log(np.sum(window**2)))
    return MelBins(
        window,
        banks,
        edges,
        float32(white - white.mean()),
        level,
        float32(scatter),
        float32(energy),
    )


def emphasis(options: FeatureOptions, size: int) -> Floats:
    """The power gain of the pre-emphasis in each bin of an FFT."""
    alpha, angles = options.preemphasis_coefficient, 2 * np.pi * np.arange(size // 2 + 1) / size
    return np.asarray(1 + alpha**2 - 2 * alpha * np.cos(angles))


def _slaney_edges(options: FeatureOptions) -> Floats:
    """In Hz, evenly spaced on a scale that is linear up to 1 kHz and logarithmic above."""
    step = np.log(6.4) / 27
    ends = [
        f * 0.015 if f < 1000 else 15 + np.log(f / 1000) / step
        for f in (options.low_freq, options.top_freq)
    ]
    mels = np.linspace(ends[0], ends[1], options.bins + 2)
    return np.where(mels < 15, mels / 0.015, 1000 * np.exp(step * (mels - 15)))


def triangles(edges: Floats, points: Floats) -> Floats:
    """(bins, points) heights of triangles that rise from one edge to the next, and fall."""
    low, centre, high = edges[:-2, None], edges[1:-1, None], edges[2:, None]
    slopes = (points - low) / (centre - low), (high - points) / (high - centre)
    return np.asarray(np.maximum(np.minimum(*slopes), 0))


@dataclass(frozen=True, eq=False)
class BinMap:
    """Carries values from one Mel setting to another. Between equal settings it changes nothing."""

    source: MelBins
    target: MelBins
    weights: Floats  # (source bins, target bins); each column sums to one
    covered: Bools  # (target bins,) whether the source says anything of the bin
    is_identity: bool

    def interpolate(self, values: Floats) -> Floats:
        """Map (..., source bins) values that do not depend on a bin's width, such as gains."""
        return values if self.is_identity else values @ self.weights

    def convert(self, log_mel: Floats) -> Floats:
        """Map (..., source bins) log powers, up to a constant. Much wider bins add up power."""
        if self.is_identity:
            return log_mel
        density = log_mel - self.source.white
        if self.target.spacing < 1.5 * self.source.spacing:
            return density @ self.weights + self.target.white
        top = density.max(-1, keepdims=True)
        power = np.exp(np.maximum(density - top, -60)) @ self.weights
        return float32(np.log(power) + top + self.target.white)


@functools.lru_cache(maxsize=64)
def bin_map(source_options: FeatureOptions, target_options: FeatureOptions) -> BinMap:
    source, target = mel_bins(source_options), mel_bins(target_options)
    grid = np.linspace(0, max(source.edges[-1], target.edges[-1]), 1500)
    spread = source.spread(grid)

    def averages(bins: MelBins) -> Floats:
        heights = triangles(bins.edges, grid)
        return np.asarray(heights / heights.sum(1, keepdims=True) @ spread)

    # Find the piecewise-linear spectrum that gives the source's bins, and take the target's.
    weights = np.maximum(np.linalg.solve(averages(source).T, averages(target).T), 0)
    reach = max(source.spacing, target.spacing)
    ends = target.centres.clip(source.centres[0], source.centres[-1])
    weights[(weights < 1e-4) | (np.abs(source.centres[:, None] - ends) > reach)] = 0
    covered = (target.centres > source.edges[0]) & (target.centres < source.edges[-1])
    same = np.array_equal(source.edges, target.edges) and np.array_equal(source.white, target.white)
    return BinMap(source, target, float32(weights / weights.sum(0)), covered, same)
