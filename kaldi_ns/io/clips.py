"""Folders of sound clips, and the sample voice."""

import logging
from pathlib import Path

import soxr

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.errors import InputError
from kaldi_ns.io.audio import read_audio
from kaldi_ns.io.model_files import DATA

log = logging.getLogger(__name__)

_SUFFIXES = (".wav", ".flac")


def read_clips(directory: str, rate: int) -> dict[str, list[Floats]]:
    """Mono clips by kind. A folder's name is the kind of all under it; a loose file is its own."""
    root, clips = Path(directory), dict[str, list[Floats]]()
    if not root.is_dir():
        raise InputError(f"{directory} is not a directory of clips")
    for entry in sorted(root.iterdir()):
        for path in sorted(entry.rglob("*")) if entry.is_dir() else [entry]:
            if path.suffix.lower() in _SUFFIXES and not path.name.startswith("."):
                clip = _read_mono(path, rate)
                if len(clip) >= rate // 50 and 0 < clip.std() < float("inf"):
                    clips.setdefault(entry.name if entry.is_dir() else entry.stem, []).append(clip)
                else:
                    log.warning(f"Skipping {path}: it is silent, too short or not finite")
    if not clips:
        raise InputError(f"{directory} has no WAV or FLAC files")
    return clips


def read_sample(rate: int) -> Floats:
    """A few seconds of clean, synthetic speech."""
    return _read_mono(DATA / "sample.flac", rate)


def _read_mono(path: Path, rate: int) -> Floats:
    audio = read_audio(str(path.absolute()))
    mono = float32(audio.samples.mean(0))
    return mono if audio.rate == rate else float32(soxr.resample(mono, audio.rate, rate))
