"""Audio in files, commands and tables.

Audio that cannot be used is an `UtteranceError`. A missing file or a failed command is worse.
"""

import contextlib
import io
import logging
import re
import shlex
import shutil
import tempfile
import wave
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from kaldi_ns.errors import InputError, UtteranceError
from kaldi_ns.io.files import replacing
from kaldi_ns.io.sound import BLOCK, Audio, Sound, peak_of
from kaldi_ns.io.specifiers import BYTES, Specifier, is_command, open_input, open_stream
from kaldi_ns.io.text_tables import read_table

log = logging.getLogger(__name__)

MAX_SAMPLES = 2**31 - 64  # Of all channels: what a 16-bit WAV header can count.
# What is taken for audio in a folder. The last few cannot be read, but deserve a warning.
SUFFIXES = {".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".au", ".sph"}
SUFFIXES |= {".caf", ".w64", ".m4a", ".aac", ".wma", ".amr", ".mp4", ".webm"}
_SPOOL = 1 << 24  # Bytes of decoded audio that are held in memory, and not on disk.
_UNKNOWN = 2**62  # Frames. libsndfile gives more than this for a length that it does not know.


@contextlib.contextmanager
def open_audio(rxfilename: str) -> Iterator[Sound]:
    """Read from a file, standard input, a command, or an archive's `file:offset`."""
    entry = re.fullmatch(r"(.+):(\d+)", rxfilename)
    with contextlib.ExitStack() as stack:
        if entry and not is_command(rxfilename) and not Path(rxfilename).exists():
            with Path(entry[1]).open("rb") as archive:
                archive.seek(int(entry[2]))
                stream = _next_wav(archive, rxfilename)
        else:
            stream = stack.enter_context(open_input(rxfilename))
        yield _decode(stream, rxfilename, stack)


def read_audio(rxfilename: str) -> Audio:
    with open_audio(rxfilename) as sound:
        return sound.whole()


def read_audio_entries(rspecifier: str) -> Iterator[tuple[str, Audio | UtteranceError]]:
    """Each key of `scp:wav.scp` or of an archive of WAV files, with its audio or why not."""
    specifier = Specifier.of(rspecifier)
    if not specifier.flags:
        raise InputError(f"{rspecifier} is not a specifier such as scp:wav.scp or ark:wav.ark")
    if not specifier.is_script:
        yield from _archive(specifier.target)
        return
    for key, rxfilename in read_table(rspecifier).items():
        try:
            entry: Audio | UtteranceError = read_audio(rxfilename)
        except (InputError, OSError) as error:
            if "p" not in specifier.flags and not isinstance(error, UtteranceError):
                raise InputError(f"Cannot read the audio of {key}: {error}") from None
            entry = UtteranceError(str(error))
        yield key, entry


def read_audio_table(rspecifier: str) -> Iterator[tuple[str, Audio]]:
    """As `read_audio_entries`, where every entry has to be usable."""
    for key, entry in read_audio_entries(rspecifier):
        if isinstance(entry, UtteranceError):
            raise InputError(f"Cannot read the audio of {key}: {entry}")
        yield key, entry


def audio_files(directory: Path) -> list[Path]:
    """The audio anywhere under a folder, but for what is hidden."""
    paths = (path for path in sorted(directory.rglob("*")) if path.suffix.lower() in SUFFIXES)
    hidden = re.compile(r"(^|/)\.")
    return [p for p in paths if not p.is_dir() and not hidden.search(str(p.relative_to(directory)))]


def write_wav(stream: IO[bytes], sound: Sound) -> None:
    """Write 16-bit PCM, the only kind that Kaldi reads. The stream need not be seekable."""
    file = wave.open(stream, "wb")  # noqa: SIM115
    try:
        file.setparams((sound.channels, 2, sound.rate, sound.length, "NONE", ""))
        for block in sound.blocks:
            file.writeframesraw(as_int16(block.T).tobytes())
    except BaseException:
        with contextlib.suppress(OSError):  # It seeks to mend its header, which hides the cause.
            file.close()
        raise
    file.close()


def write_audio(path: Path, sound: Sound) -> None:
    """Write 16-bit FLAC if the name ends so, and otherwise WAV."""
    with replacing(path) as draft, draft.open("wb") as file:
        if path.suffix != ".flac":
            write_wav(file, sound)
            return
        with soundfile.SoundFile(file, "w", sound.rate, sound.channels, format="FLAC") as flac:
            for block in sound.blocks:
                flac.write(as_int16(block.T))


def as_int16(samples: NDArray[Any]) -> NDArray[np.int16]:
    return np.asarray(np.rint(samples, dtype=np.float32).clip(-32768, 32767), np.int16)


def _archive(rxfilename: str) -> Iterator[tuple[str, Audio | UtteranceError]]:
    with open_stream(rxfilename) as stream:
        while key := b"".join(iter(lambda: stream.read(1).strip(b" "), b"")).strip():
            name = key[:200].decode(errors=BYTES)
            wav = _next_wav(stream, f"{rxfilename}, at '{name}',")
            try:
                with contextlib.ExitStack() as stack:
                    entry: Audio | UtteranceError = _decode(wav, name, stack).whole()
            except UtteranceError as error:
                entry = error
            yield key.decode(errors=BYTES), entry


def _next_wav(archive: IO[bytes], name: str) -> IO[bytes]:
    header = archive.read(8)
    if header.startswith((b"fLaC", b"AUDIO")):
        raise InputError(
            f"{name} is an archive of FLAC or the like, as ESPnet writes, and Kaldi's hold only "
            "WAV. List the audio as separate files in a wav.scp"
        )
    if not header.startswith(b"RIFF"):
        raise InputError(f"{name} is not an archive of WAV audio")
    size = int.from_bytes(header[4:], "little")
    if len(body := archive.read(size)) < size - 1 and not _is_placeholder(size):
        raise InputError(f"{name} is truncated")
    return io.BytesIO(header + body)


def _decode(stream: IO[bytes], name: str, stack: contextlib.ExitStack) -> Sound:
    """The sound's blocks can be read until `stack` closes."""
    try:
        whole = stack.enter_context(_with_true_sizes(stream, name))
        file = stack.enter_context(_Sequential(whole))
        if file.frames < _UNKNOWN:
            _check_size(file.frames * file.channels, name)
        if (file.format, file.subtype) == ("WAV", "PCM_16"):
            return Sound(file.samplerate, file.channels, file.frames, 32768, file.parts())
        return _spooled(file, name, stack.enter_context(tempfile.SpooledTemporaryFile(_SPOOL)))
    except soundfile.LibsndfileError as error:
        source = "- after its command" if is_command(name) or name == "-" else shlex.quote(name)
        raise UtteranceError(
            f"{name} is not audio that can be read ({error.error_string.rstrip('.')}). For another "
            f"format, use this line in a wav.scp: KEY ffmpeg -v error -i {source} -f wav - |"
        ) from None


class _Sequential(soundfile.SoundFile):  # type: ignore[misc]
    """Reads without seeking, which fails at the end of FLAC that does not give its length."""

    def seekable(self) -> bool:
        return False

    def parts(self) -> Iterator[NDArray[Any]]:
        kind = "int16" if self.subtype == "PCM_16" else "float32"
        while len(part := self.read(BLOCK, kind, always_2d=True)):
            yield part.T


def _spooled(file: _Sequential, name: str, spool: IO[bytes]) -> Sound:
    """Other formats show their length, their peak and any damage only when they are decoded."""
    length, peak, count = 0, 0.0, 0
    for part in file.parts():
        length, peak, count = length + part.shape[1], np.maximum(peak, peak_of(part)), count + 1
        _check_size(length * file.channels, name)
        np.save(spool, part)
    spool.seek(0)
    blocks = (np.load(spool) for _ in range(count))
    if file.subtype != "PCM_16":
        # Floats may pass 1, or be on the 16-bit scale already. Neither may be clipped.
        scale = 32768 if not 1 < peak < np.inf else 1 if 256 < peak <= 32768 else 32767 / peak
        blocks, peak = (block * np.float32(scale) for block in blocks), peak * scale
    return Sound(file.samplerate, file.channels, length, float(peak), blocks)


def _check_size(samples: int, name: str) -> None:
    if samples > MAX_SAMPLES:
        raise UtteranceError(f"{name} has over {MAX_SAMPLES} samples")


@contextlib.contextmanager
def _with_true_sizes(stream: IO[bytes], name: str) -> Iterator[IO[bytes]]:
    """A WAV file that was written to a pipe does not know its size. Kaldi reads it to its end."""
    field, end = _unset_size(stream, name), stream.seek(0, 2)
    stream.seek(0)
    if field is None:
        yield stream
        return
    if end >= 2**32:
        raise UtteranceError(f"{name} is over the 4 GiB that a WAV file can count")
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        for position in (4, field):
            copy.seek(position)
            copy.write((end - position - 4).to_bytes(4, "little"))
        copy.seek(0)
        yield copy


def _unset_size(stream: IO[bytes], name: str) -> int | None:
    """Where the size of a WAV file's samples is, if it has only a placeholder."""
    end = stream.seek(0, 2)
    stream.seek(0)
    if not (start := stream.read(12)).startswith(b"RIFF"):
        return None
    while len(header := stream.read(8)) == 8:
        size = int.from_bytes(header[4:], "little")
        if header[:4] == b"data":
            if _is_placeholder(size) or start[4:8] in (bytes(4), b"\xff" * 4):
                return stream.tell() - 4
            if size > end - stream.tell():
                log.warning(f"{name} is shorter than its header says")
            break
        stream.seek(size + size % 2, 1)
    return None


def _is_placeholder(size: int) -> bool:
    """Writers put zero, the largest size, or about 2 GiB, as SoX and arecord do."""
    return size in (0, 2**32 - 1) or 0x7FFF0000 <= size <= 0x8000FFFF
