"""Refusing features that are not what the options say. An archive does not say how it was made.

Each test looks for a mark that the mistake leaves, and that no amount of noise or quiet does.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.errors import InputError, UtteranceError
from kaldi_ns.features.layout import layout_of
from kaldi_ns.features.mel import mel_bins
from kaldi_ns.features.options import MAX_BINS, FeatureOptions

MAX_FRAMES = 10_000_000
SAMPLE_FRAMES = 3000  # Enough for every test.
_MIN_FRAMES = 40  # Fewer prove nothing.
_POOLED_FRAMES = 1000
PITCH_COLUMNS = (3, 4)
_LARGEST_LOG = 1e4
# What 16-bit audio gives, from the lowest floor that toolkits use.
_LOG10_RANGE, _LOG_RANGE = (-10.01, 13), (-23.1, 30)
_LARGEST_SAMPLE = 2**32

_RAW = "Denoise the features as the extractor wrote them"
_CONFIG = "Pass the config file that made them with --config"


def options_for_width(options: FeatureOptions, columns: int) -> FeatureOptions:
    """The options, with the number of bins taken from the width if they do not state it."""
    bins = columns - options.has_energy
    if options.is_mfcc or options.num_mel_bins:
        return options
    return replace(options, num_mel_bins=bins) if 10 <= bins <= MAX_BINS else options


def check_values(features: Floats, options: FeatureOptions) -> None:
    """Raise `UtteranceError` for one matrix that cannot be processed."""
    if features.size == 0:
        raise UtteranceError("it has no frames")
    check_length(len(features))
    largest = max(features.max(), -features.min())
    if not np.isfinite(largest):
        raise UtteranceError("it contains NaN or infinity")
    if largest > _LARGEST_LOG and not layout_of(options).is_linear:
        raise UtteranceError(f"{largest:g} is too large for a logarithm. {_CONFIG}")


def check_length(frames: int) -> None:
    if frames > MAX_FRAMES:
        raise UtteranceError(f"its {frames} frames are over the limit of {MAX_FRAMES}")


def checked_samples(samples: ArrayLike) -> Floats:
    """Mono audio as float32."""
    audio = np.asarray(samples, np.float32)
    if audio.ndim != 1:
        raise InputError(f"Expected mono audio, not an array of shape {audio.shape}")
    check_samples(audio)
    return audio


def check_samples(samples: Floats) -> None:
    if samples.size and not -_LARGEST_SAMPLE <= samples.min() <= samples.max() <= _LARGEST_SAMPLE:
        raise UtteranceError("it contains NaN, infinity or samples beyond 32 bits")


def check_width(options: FeatureOptions, columns: int) -> None:
    if columns - options.columns not in (0, *PITCH_COLUMNS):
        raise InputError(
            f"The features have {columns} columns, but these options give {options.columns} "
            f"of type {options.feature_type}. {_CONFIG}, and their type with --feature-type"
        )


def check_sample(matrices: Sequence[Floats], stated: FeatureOptions) -> None:
    """Raise `InputError` unless some matrices of one width look like the stated features."""
    longest = max(matrices, key=len)
    if len(longest) == 1 and _is_vector(longest[0]):
        raise InputError("The table holds vectors, such as i-vectors or VAD, not features")
    pooled = np.concatenate([matrix[:SAMPLE_FRAMES] for matrix in matrices], dtype=np.float64)
    options, varied = options_for_width(stated, pooled.shape[1]), _varies(pooled)
    if varied:
        _check_context(longest[:SAMPLE_FRAMES])
    check_width(options, pooled.shape[1])
    if not varied or layout_of(options).is_linear:
        return
    own = pooled[:, : options.columns]
    if _is_normalised(longest[:, : options.columns], own, options):
        raise InputError(
            f"The features have had their mean removed, as by CMVN. {_RAW}, and then compute "
            "CMVN statistics from the denoised features"
        )
    _check_type(own, options)
    if pooled.shape[1] > options.columns and not _ends_in_pitch(pooled[:, options.columns :]):
        raise InputError(
            f"The features have {pooled.shape[1]} columns, and those after the first "
            f"{options.columns} do not look like pitch. {_CONFIG}, or give --num-mel-bins"
        )
    _check_unit(own, options)
    if options != stated:
        _check_only_bins(pooled, options)
    elif options.is_mfcc:
        _check_first_cepstrum(own, options)


def is_centred(features: Floats) -> bool:
    """A quick sign that one utterance may have had its mean removed."""
    return bool(abs(features[:, 0].sum()) < 0.2 * len(features))


def _is_vector(row: Floats) -> bool:
    """A vector in text reads as a matrix of one row. One frame of filter banks is smoother."""
    rough = np.abs(np.diff(row)).mean() > 0.9 * row.std() > abs(row.mean())
    return bool(np.isin(row, (0, 1)).all() or len(row) > MAX_BINS + 5 or (len(row) > 40 and rough))


def _varies(frames: Floats) -> bool:
    return len(frames) >= _MIN_FRAMES and bool(
        np.mean(np.abs(np.diff(frames, axis=0)) > 1e-3) > 0.3
    )


def _correlations(a: Floats, b: Floats) -> Floats:
    """Between each column of `a` and the same column of `b`."""
    a, b = a - a.mean(0), b - b.mean(0)
    return np.asarray((a * b).sum(0) / (np.sqrt((a * a).sum(0) * (b * b).sum(0)) + 1e-9))


def _check_context(frames: Floats) -> None:
    """Refuse a second block of columns that is the first one's slope, or its next frame."""
    columns = frames.shape[1]
    for blocks in (n for n in range(2, 32) if columns % n == 0 and columns // n >= 10):
        first, second = np.hsplit(frames, blocks)[:2]
        if len(frames) < 10:
            continue
        if np.mean(np.abs(first[1:] - second[:-1])) < 0.1 * np.mean(np.abs(np.diff(first, axis=0))):
            raise InputError(f"The features are spliced. {_RAW}, and splice afterwards")
        slope = (first[3:-1] - first[1:-3] + 2 * (first[4:] - first[:-4])) / 10
        if np.mean(np.abs(slope - second[2:-2])) < 0.6 * np.mean(np.abs(slope)):
            raise InputError(f"The features have deltas. {_RAW}, and add deltas afterwards")


def _is_normalised(longest: Floats, pooled: Floats, options: FeatureOptions) -> bool:
    start, means = longest[:SAMPLE_FRAMES], longest.mean(0, np.float64)
    if _varies(start) and np.all(np.abs(means) < 0.03 * start.std(0)):
        return True
    # By speaker or by a sliding window. Real spectra are never this flat, at just this level.
    if len(pooled) < _POOLED_FRAMES or abs(pooled.mean()) > 1 or abs(pooled[:, 0].mean()) > 3:
        return False
    if options.toolkit.unit != 1:  # Whisper's own scale puts every sound near zero.
        return False
    sounding = np.diff(pooled, axis=0).any(1).mean()  # Padding flattens the mean of the rest.
    return bool(layout_of(options).log_mel(pooled).mean(0).std() < 0.35 * sounding)


def _check_type(frames: Floats, options: FeatureOptions) -> None:
    """Neighbouring filter banks move together and by little; liftered cepstra do neither."""
    changes = np.diff(frames, axis=0)
    roughness = np.median(np.abs(np.diff(changes, axis=1)))
    together = _correlations(changes[:, 1:], changes[:, :-1]).mean()
    if (
        not options.is_mfcc
        and roughness > 2.5
        and _correlations(frames[:, 1:], frames[:, :-1]).mean() < 0.6
    ):
        raise InputError(
            "The features are not log filter banks. If they are MFCCs, give --feature-type=mfcc. "
            + _CONFIG
        )
    smooth = roughness < 1.5 and together > 0.2 and abs(np.mean(frames[:, 0] - frames[:, 1])) < 12
    if options.is_mfcc and options.cepstral_lifter >= 10 and smooth:
        raise InputError(
            "The features look like filter banks, not MFCCs: give --feature-type=fbank"
        )


def _check_unit(frames: Floats, options: FeatureOptions) -> None:
    """The log power of a bin scatters by a known amount, but in a steady tone or a siren.

    So the values must be out of place as well.
    """
    log_mel = layout_of(options).log_mel(frames)
    scatter = _jitter(log_mel, options)
    if options.is_mfcc:
        if scatter < 0.15 and log_mel.std(1).mean() < 1:
            raise InputError(
                "The features are too smooth for MFCCs. PLP features cannot be denoised"
            )
    elif scatter > 2.6 and not _lie_in(frames, *_LOG_RANGE):
        raise InputError(
            "The filter banks seem to be in dB. Multiply them by 0.2303, and back after"
        )
    elif scatter < 0.57 and _lie_in(frames, *_LOG10_RANGE) and not options.preset:
        raise InputError(
            "The filter banks seem to be in log10, not natural logs of power. For Whisper's, give "
            "--preset=whisper. Otherwise multiply them by 2.3026, and back after"
        )


def _lie_in(frames: Floats, least: float, most: float) -> bool:
    return bool(least <= frames.min() <= frames.max() <= most)


def _jitter(log_mel: Floats, options: FeatureOptions) -> float:
    """How much distant bins and frames differ, as a multiple of what steady noise would give."""
    gap, lag = (
        options.bins // 20 + 1,
        min(round(options.frame_length / options.frame_shift) + 1, 20),
    )
    changes, scatter = log_mel[lag:] - log_mel[:-lag], mel_bins(options).scatter
    expected = np.sqrt(4 / np.pi * (scatter[gap:] + scatter[:-gap]))
    ratios = np.mean(np.abs(changes[:, gap:] - changes[:, :-gap]) / expected, axis=1)
    return float(np.quantile(ratios[ratios >= 0.1 * ratios.mean()], 0.3))  # Less any silence.


def _ends_in_pitch(columns: Floats) -> bool:
    """Whether columns are Kaldi's voicing, normalised log pitch and delta pitch, in that order."""
    means, together = np.abs(columns.mean(0)), _correlations(columns[:, 0:2], columns[:, 1:3])
    return bool(means[0] < 4 and means[1] < 1 and means[2] < 0.2 and together.min() < 0.25)


def _check_only_bins(frames: Floats, options: FeatureOptions) -> None:
    """With no config, every column is taken for a bin. Refuse what has an energy or pitch."""
    bins = frames.shape[1]
    for extra in PITCH_COLUMNS:
        changes = np.diff(frames[:, -extra - 1 : 1 - extra], axis=0)
        beside = _correlations(changes[:, :1], changes[:, 1:])[0]
        if beside < 0.15 and _ends_in_pitch(frames[:, -extra:]):
            raise InputError(
                f"The features seem to end in {extra} columns of pitch. "
                f"If so, give --num-mel-bins={bins - extra - options.has_energy}"
            )
    if options.has_energy or bins == 10:
        return
    layout = layout_of(replace(options, num_mel_bins=bins - 1))
    for end, rest in ((0, frames[:, 1:]), (-1, frames[:, :-1])):
        # An energy equals the sum of the bins, and follows it far more closely than its neighbour.
        gaps = frames[:, end] - layout.log_energy(rest), frames[:, end] - rest[:, end]
        from_sum, from_neighbour = (np.median(np.abs(np.diff(gap))) for gap in gaps)
        if -0.1 < np.median(gaps[0]) < 0.4 and from_sum < 0.6 * from_neighbour:
            raise InputError(f"The features seem to have a column of energy. {_CONFIG}")


def _check_first_cepstrum(frames: Floats, options: FeatureOptions) -> None:
    """C0 sums the bins, so it jitters at least as much as other cepstra. An energy does not."""
    first = frames[:, -1 if options.htk_compat else 0]
    change = np.median(np.abs(np.diff(first)))
    detail = np.diff(layout_of(options).log_mel(frames), axis=0)
    detail -= detail.mean(1, keepdims=True)
    typical = np.median(np.linalg.norm(detail, axis=1)) / np.sqrt(options.num_ceps - 1)
    if options.has_energy and first.mean() > 30 and change > 0.5 * typical:
        raise InputError(f"The MFCCs have C0, not the energy. {_CONFIG}, or --use-energy=false")
    if not options.has_energy and first.mean() < 27 and change < 0.45 * typical:
        raise InputError(f"The MFCCs have the energy, not C0. {_CONFIG}, or --use-energy=true")
