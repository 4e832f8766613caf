"""Folders of sound clips, and the sample voice."""

import logging
from pathlib import Path

import soxr

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.errors import InputError, UtteranceError
from kaldi_ns.io.audio import audio_files, read_audio
from kaldi_ns.io.model_files import DATA

log = logging.getLogger(__name__)


def read_clips(directory: str, rate: int) -> dict[str, list[Floats]]:
    """Mono clips by kind. A folder's name is the kind of all under it; a loose file is its own."""
    root, clips = Path(directory), dict[str, list[Floats]]()
    if not root.is_dir():
        raise InputError(f"{directory} is not a directory of clips")
    for path in audio_files(root):
        first, *rest = path.relative_to(root).parts
        try:
            clip = _read_mono(path, rate)
            if not (len(clip) >= rate // 50 and 0 < clip.std() < float("inf")):
                raise UtteranceError("it is silent, too short or not finite")
        except UtteranceError as error:
            log.warning(f"Skipping {path}: {error}")
        else:
            clips.setdefault((first if rest else path.stem).lower(), []).append(clip)
    if not clips:
        raise InputError(f"{directory} has no audio that can be used")
    return clips


def read_sample(rate: int) -> Floats:
    """A few seconds of clean, synthetic speech."""
    return _read_mono(DATA / "sample.flac", rate)


def _read_mono(path: Path, rate: int) -> Floats:
    audio = read_audio(str(path.absolute()))
    mono = float32(audio.samples.mean(0))
    return mono if audio.rate == rate else float32(soxr.resample(mono, audio.rate, rate))
