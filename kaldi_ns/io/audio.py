"""Audio in files, commands and tables. Samples are on Kaldi's 16-bit scale."""

import io
import logging
import re
import shutil
import struct
import tempfile
import wave
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

from kaldi_ns.errors import InputError
from kaldi_ns.io.specifiers import Specifier, open_input
from kaldi_ns.io.tables import read_waves
from kaldi_ns.io.text_tables import read_table

log = logging.getLogger(__name__)

MAX_SAMPLES = 2**31 - 64  # Of all channels: what a 16-bit WAV header can count.
_CHUNK = 1 << 20


class Audio(NamedTuple):
    samples: NDArray[Any]  # (channels, samples): int16 if the source is, or else float32
    rate: int

    @property
    def seconds(self) -> float:
        return float(self.samples.shape[1] / self.rate)


def read_audio(rxfilename: str) -> Audio:
    """Read WAV or FLAC from a file, standard input, a command, or an archive's `file:offset`."""
    if (entry := re.fullmatch(r"(.+):(\d+)", rxfilename)) and not Path(rxfilename).exists():
        with Path(entry[1]).open("rb") as archive:
            archive.seek(int(entry[2]))
            header = archive.read(8)
            wav = header + archive.read(int.from_bytes(header[4:], "little"))
        return _decode(io.BytesIO(wav), rxfilename)
    with open_input(rxfilename) as stream:
        return _decode(stream, rxfilename)


def read_audio_table(rspecifier: str) -> Iterator[tuple[str, Audio]]:
    """Each key and recording of `scp:wav.scp`, or of an archive of WAV files."""
    flags = Specifier.of(rspecifier).flags
    if "scp" not in flags:
        for key, (rate, samples) in read_waves(rspecifier):
            yield key, Audio(samples, int(rate))
        return
    for key, rxfilename in read_table(rspecifier).items():
        try:
            audio = read_audio(rxfilename)
        except (InputError, OSError) as error:
            if "p" not in flags:
                raise InputError(f"Cannot read the audio of {key}: {error}") from None
            log.warning(f"Skipping {key}: {error}")
        else:
            yield key, audio


def write_wav(stream: IO[bytes], audio: Audio) -> None:
    """Write 16-bit PCM, the only kind that Kaldi reads. The stream need not be seekable."""
    with wave.open(stream, "wb") as file:
        file.setparams((len(audio.samples), 2, audio.rate, audio.samples.shape[1], "NONE", ""))
        for start in range(0, audio.samples.shape[1], _CHUNK):
            chunk = np.rint(audio.samples[:, start : start + _CHUNK].T, dtype=np.float32)
            file.writeframesraw(chunk.clip(-32768, 32767).astype(np.int16).tobytes())


def _decode(stream: IO[bytes], name: str) -> Audio:
    if (field := _unset_size(stream, name)) is not None:
        with tempfile.TemporaryFile() as copy:
            stream.seek(0)
            shutil.copyfileobj(stream, copy)
            size = min(copy.tell() - field - 4, 2**32 - 1)
            copy.seek(field)
            copy.write(struct.pack("<I", size))
            return _samples(copy, name)
    return _samples(stream, name)


def _unset_size(stream: IO[bytes], name: str) -> int | None:
    """Where a streamed WAV says that it has no samples. Kaldi reads such a file to its end."""
    end = stream.seek(0, 2)
    stream.seek(0)
    if stream.read(12)[:4] != b"RIFF":
        return None
    while len(header := stream.read(8)) == 8:
        size = int.from_bytes(header[4:], "little")
        if header[:4] == b"data":
            if end - stream.tell() < size < 0x7FF00000:  # Larger sizes also mean "unknown".
                log.warning(f"{name} is shorter than its header says")
            return stream.tell() - 4 if size == 0 else None
        stream.seek(size + size % 2, 1)
    return None


def _samples(stream: IO[bytes], name: str) -> Audio:
    stream.seek(0)
    try:
        with soundfile.SoundFile(stream) as file:
            if file.frames * file.channels > MAX_SAMPLES:
                raise InputError(f"{name} has over {MAX_SAMPLES} samples, or does not say how many")
            whole = file.subtype == "PCM_16"
            samples = file.read(dtype="int16" if whole else "float32", always_2d=True)
            if not whole:
                samples *= 32768
            return Audio(samples.T, file.samplerate)
    except soundfile.LibsndfileError as error:
        raise InputError(f"{name} is not WAV or FLAC audio: {error.error_string}") from None
