"""The options of Kaldi's `compute-fbank-feats` and `compute-mfcc-feats`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from kaldi_ns.config.options import Options, option
from kaldi_ns.config.presets import PRESETS, Preset
from kaldi_ns.errors import InputError

MAX_BINS = 128
RATES = 4000, 96000
MFCC_OPTIONS, FBANK_OPTIONS = {"num_ceps", "cepstral_lifter"}, {"use_log_fbank", "use_power"}
WINDOWS = ("povey", "hamming", "hanning", "rectangular", "sine", "blackman")


@dataclass(frozen=True)
class FeatureOptions(Options):
    """How features are made. Names and defaults are Kaldi's."""

    COMMON = ("feature_type", "preset", "sample_frequency", "num_mel_bins")

    feature_type: str = option("fbank", "Kind of features", choices=("fbank", "mfcc"))
    preset: str | None = option(None, "Another toolkit's log-Mel features", choices=tuple(PRESETS))
    sample_frequency: float = option(16000.0, "Sample rate in Hz", within=RATES)
    num_mel_bins: int | None = option(
        None, "Mel bins; 23, or as many as the filter banks have", within=(10, MAX_BINS)
    )
    low_freq: float = option(20.0, "Low edge of the Mel bins in Hz", within=(0, 48000))
    high_freq: float = option(
        0.0, "High edge in Hz, or its offset from Nyquist if not positive", within=(-48000, 48000)
    )
    num_ceps: int = option(13, "Cepstra in an MFCC frame, C0 included", within=(2, MAX_BINS))
    cepstral_lifter: float = option(22.0, "Scaling of the cepstra", within=(0, 1000))
    use_energy: bool | None = option(None, "Include the log energy; true for MFCCs only")
    raw_energy: bool = option(True, "Take the energy before pre-emphasis and windowing")
    energy_floor: float = option(0.0, "Floor on the energy", within=(0, 1e30))
    htk_compat: bool = option(False, "Put the energy or C0 last, and scale C0 as HTK does")
    use_log_fbank: bool = option(True, "Filter banks are logarithms")
    use_power: bool = option(True, "Filter banks sum power, not magnitude")
    frame_length: float = option(25.0, "Frame length in ms", within=(5, 200))
    frame_shift: float = option(10.0, "Frame shift in ms", within=(1, 100))
    snip_edges: bool = option(True, "Keep only the frames that fit in the audio")
    dither: float = option(1.0, "Standard deviation of the dither", within=(0, 32768))
    remove_dc_offset: bool = option(True, "Subtract each frame's mean")
    preemphasis_coefficient: float = option(0.97, "Pre-emphasis", within=(0, 1))
    window_type: str = option("povey", "Window", choices=WINDOWS)
    blackman_coeff: float = option(0.42, "Constant of the Blackman window", within=(0, 1))
    round_to_power_of_two: bool = option(True, "Pad frames to a power of two")
    vtln_warp: float = option(1.0, "VTLN warp factor", within=(0.5, 2))
    vtln_low: float = option(100.0, "Low knee of the VTLN warp in Hz", within=(0, 48000))
    vtln_high: float = option(
        -500.0, "High knee in Hz, or its offset from Nyquist if negative", within=(-48000, 48000)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.low_freq + 500 <= self.top_freq <= self.rate / 2:
            raise InputError(
                f"--low-freq={self.low_freq:g} and --high-freq={self.high_freq:g} do not give a "
                f"band of 500 Hz or more at a sample rate of {self.rate:g} Hz"
            )
        if self.preset and (self.is_mfcc or self.has_energy or not self.use_log_fbank):
            raise InputError(f"--preset={self.preset} is of log filter banks, with no energy")
        if self.is_mfcc and self.num_ceps > self.bins:
            raise InputError(f"--num-ceps={self.num_ceps} exceeds --num-mel-bins={self.bins}")
        knee = self.vtln_high + (self.rate / 2 if self.vtln_high < 0 else 0)
        if self.vtln_warp != 1 and not self.low_freq < self.vtln_low < knee < self.top_freq:
            raise InputError("--vtln-low and --vtln-high must lie inside the Mel bins' band")

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """Options that are stated win over those of a preset."""
        preset = PRESETS.get(values.get("preset") or "")
        return super().among({**preset.options, **values} if preset else values)

    @property
    def is_mfcc(self) -> bool:
        return self.feature_type == "mfcc"

    @property
    def toolkit(self) -> Preset:
        return PRESETS[self.preset] if self.preset else Preset({})

    @property
    def rate(self) -> float:
        return self.sample_frequency

    @property
    def bins(self) -> int:
        return self.num_mel_bins or 23

    @property
    def top_freq(self) -> float:
        return self.high_freq + (self.rate / 2 if self.high_freq <= 0 else 0)

    @property
    def has_energy(self) -> bool:
        return self.is_mfcc if self.use_energy is None else self.use_energy

    @property
    def columns(self) -> int:
        """Columns that the extractor writes."""
        return self.num_ceps if self.is_mfcc else self.bins + self.has_energy

    @property
    def window_samples(self) -> int:
        return int(self.rate * 0.001 * self.frame_length)

    @property
    def shift_samples(self) -> int:
        return int(self.rate * 0.001 * self.frame_shift)

    @property
    def fft_samples(self) -> int:
        size = self.window_samples
        return 1 << (size - 1).bit_length() if self.round_to_power_of_two else size


@dataclass(frozen=True)
class SpeakerOptions(Options):
    COMMON = ("utt2spk",)

    utt2spk: str | None = option(None, "Table of speakers, for --vtln-map and adapted models")
    vtln_map: str | None = option(None, "Table of VTLN warp factors, by utterance or speaker")


@dataclass(frozen=True)
class ExtractorOptions(Options):
    """The rest of the extractors' options, which say how audio is read and features are written.

    Every command that reads features accepts them, so that a recipe's config file works unchanged.
    """

    COMMON = ("channel", "allow_downsample")

    channel: int = option(-1, "Channel of the audio; -1 expects mono", within=(-1, 1023))
    allow_downsample: bool = option(False, "Accept audio above --sample-frequency")
    allow_upsample: bool = option(False, "Accept audio below --sample-frequency")
    min_duration: float = option(0.0, "Skip audio shorter than this many seconds")
    subtract_mean: bool = option(False, "Subtract each utterance's mean, after denoising")
    output_format: str = option("kaldi", "Format of the features", choices=("kaldi", "htk"))
    write_utt2dur: str | None = option(None, "Table to write the durations to")
    debug_mel: bool = option(False, "Has no effect")
    max_feature_vectors: int = option(-1, "Has no effect")
