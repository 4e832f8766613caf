"""Kaldi's feature columns, to log-Mel powers and back."""

import functools
import math

import numpy as np

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.features.mel import mel_bins
from kaldi_ns.features.options import FeatureOptions

EPSILON = np.finfo(np.float32).eps  # Kaldi's floor under every logarithm


@functools.cache
def dct_matrix(bins: int, cepstra: int) -> Floats:
    """(bins, cepstra) orthonormal DCT-II."""
    matrix = np.cos(np.pi / bins * np.outer(np.arange(bins) + 0.5, np.arange(cepstra)))
    return float32(matrix / np.linalg.norm(matrix, axis=0))


class Layout:
    """The columns of one feature setting: a linear map of log-Mel frames, and maybe an energy.

    Columns after the extractor's own, such as pitch, are left alone.
    """

    def __init__(self, options: FeatureOptions) -> None:
        self.options = options
        self.is_linear = not (options.is_mfcc or options.use_log_fbank)
        self.energy_column = None
        if options.has_energy:
            self.energy_column = options.columns - 1 if options.htk_compat else 0
        self.is_plain = not (options.is_mfcc or options.has_energy) and (
            options.use_power and options.use_log_fbank and options.toolkit.unit == 1
        )
        self._energy_weights = mel_bins(options).energy
        self._to_columns = _column_map(options)  # (bins, columns)
        self._to_log_mel = float32(np.linalg.pinv(self._to_columns.astype(np.float64)))

    def columns(self, log_bins: Floats, log_energy: Floats) -> Floats:
        """The extractor's output, from (frames, bins) log bins and (frames,) log energies."""
        if self.is_plain:
            return log_bins
        # Filter banks are only placed: their bins are magnitudes already, if they are to be.
        matrix = self._to_columns if self.options.is_mfcc else np.sign(self._to_columns)
        features = float32(np.exp(log_bins @ matrix) if self.is_linear else log_bins @ matrix)
        if self.energy_column is not None:
            features[:, self.energy_column] = self._floored(log_energy)
        return features

    def log_mel(self, features: Floats) -> Floats:
        """(frames, bins) log powers. Cepstra that were cut off count as zero."""
        own = features[:, : self.options.columns]
        if self.is_plain:
            return float32(own)
        log_mel = (np.log(np.maximum(own, EPSILON)) if self.is_linear else own) @ self._to_log_mel
        if self.options.is_mfcc and self.energy_column is not None:
            # The energy took the place of C0, so it has to give each frame its level.
            log_mel += (own[:, self.energy_column] - self.log_energy(log_mel))[:, None]
        return log_mel

    def moved(self, features: Floats, log_mel: Floats, gains: Floats) -> Floats:
        """`features`, whose log-Mel frames are `log_mel`, with log gains added to those."""
        if self.is_plain and features.shape == gains.shape:
            return features + gains
        result = features.copy()
        own, change = result[:, : self.options.columns], gains @ self._to_columns
        if self.is_linear:
            own *= np.exp(change)
        else:
            own += change
        if math.isfinite(depth := self.options.toolkit.depth) and own.size:
            least = own.max() - depth / self.options.toolkit.unit
            np.maximum(own, np.minimum(least, features), out=own)
        if self.energy_column is not None:
            energy = own[:, self.energy_column]
            fall = self.log_energy(log_mel) - self.log_energy(log_mel + gains)
            energy[:] = self._floored(energy - fall)
        return result

    def variances(self, features: Floats, log_mel: Floats, variance: Floats) -> Floats:
        """The variance of each column, if the bins of `log_mel` are independent with `variance`."""
        result = np.zeros_like(features)
        own = result[:, : self.options.columns]
        own += variance @ self._to_columns**2
        if self.is_linear:
            own *= features[:, : self.options.columns] ** 2
        if self.energy_column is not None:
            shares = np.exp(log_mel - self.log_energy(log_mel)[:, None]) * self._energy_weights
            own[:, self.energy_column] = np.sum(shares**2 * variance, 1)
        return result

    def log_energy(self, log_mel: Floats) -> Floats:
        """(frames,) log energy of the sound that gave these frames, within the Mel bins' band."""
        top = log_mel.max(1)
        power = np.exp(np.maximum(log_mel - top[:, None], -60)) @ self._energy_weights
        return float32(top + np.log(power))

    def _floored(self, log_energy: Floats) -> Floats:
        floor = self.options.energy_floor
        return np.maximum(log_energy, np.float32(np.log(floor))) if floor else log_energy


def _column_map(options: FeatureOptions) -> Floats:
    """(bins, columns) map from log powers to columns, with zeros for an energy column."""
    if options.is_mfcc:
        matrix = dct_matrix(options.bins, options.num_ceps).astype(np.float64)
        if lifter := options.cepstral_lifter:
            matrix *= 1 + lifter / 2 * np.sin(np.pi * np.arange(options.num_ceps) / lifter)
        matrix[:, 0] *= 0 if options.has_energy else np.sqrt(2) if options.htk_compat else 1
    else:
        matrix = np.eye(options.bins, options.columns, k=options.has_energy)
        matrix *= (1 if options.use_power else 0.5) / options.toolkit.unit
    shifts = options.htk_compat and (options.is_mfcc or options.has_energy)
    return float32(np.roll(matrix, -1, axis=1) if shifts else matrix)


@functools.lru_cache(maxsize=64)
def layout_of(options: FeatureOptions) -> Layout:
    return Layout(options)
