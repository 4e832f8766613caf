"""Audio from public git repositories, each at a pinned commit."""

import fnmatch
import io
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

RATE = 16000
COMMITS = {
    # For training.
    "Marcotabordaa/AUDIO_PYTORCH": "d9a8e9c0e9053bd800c56cba080a815d63e9ad34",
    "resemble-ai/Resemblyzer": "15d828edebe06bc72b9cabc8ef8ca5ab2cb457ce",
    "jimbozhang/speechocean762": "613968e3b0b789fc33936fb5eba1973176ba7d11",
    "omnilingo/rsample-100-cv-corpus-6.1-2020-12-11": "6785f863fec9770151abfe50a5e3e3787fd20ba2",
    "KhanhAn22/speech_command": "b3eea6ec37d0886cde5ab16c10fef0a319f37f45",
    "remvze/moodist": "983f7412e8cd054e76d156977c563da2028e4428",
    "csukuangfj/musan-subset": "1eab7b8bf9d42a673de54503dc2e3d9b26744280",
    # For testing.
    "yc9701/pansori-tedxkr-corpus": "b24c3933cb44192e8f1e0ca76ccfe01526e5d09c",
    # For development.
    "emotiontts/emotiontts_open_db": "5c8ccc80cb11e8de113c25f9ad019dc5d3a8e47b",
    "lalking52/compressor_project": "0a0b1c64d2b4f730df65f94206797edba3ff66e5",
    "ashutoshgngwr/noice": "e3431c840f467e7cf2070f0286f49afec3186f48",
    "speechdnn/Noises": "ea0eae0c5f43435a43ddc5fe72510767e7b04186",
    "LauraHartog/DALGO_Aufgabe2": "822eb43fa9859f8452c145cb303936dcb6ca7336",
}


class Repository:
    """A clone in `directory`, under the repository's name. It is made if it is not there."""

    def __init__(self, directory: Path, name: str):
        self._path, self._commit = directory / name.partition("/")[2], COMMITS[name]
        if not self._path.exists():
            url = f"https://github.com/{name}"
            subprocess.run(["git", "clone", "--bare", url, self._path], check=True)

    def names(self, pattern: str) -> list[str]:
        listing = self._git("ls-tree", "-r", "-z", "--name-only", self._commit)
        return fnmatch.filter(listing.decode().split("\0"), pattern)

    def files(self, names: list[str]) -> Iterator[tuple[str, bytes]]:
        command = ["git", "-C", self._path, "cat-file", "--batch"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as git:
            for name in names:
                git.stdin.write(f"{self._commit}:{name}\n".encode())
                git.stdin.flush()
                size = git.stdout.readline().split()[-1]
                if not size.isdigit():
                    raise SystemExit(f"{self._path} lacks {name}")
                yield name, git.stdout.read(int(size) + 1)[:-1]

    def audio(self, names: list[str]) -> Iterator[tuple[str, np.ndarray]]:
        return ((name, read(io.BytesIO(data))) for name, data in self.files(names))

    def table(self, pattern: str) -> dict[str, str]:
        """The `key text` lines of some files."""
        lines = (n for _, data in self.files(self.names(pattern)) for n in data.splitlines())
        return dict(line.decode().split(maxsplit=1) for line in lines)

    def _git(self, *arguments: str) -> bytes:
        return subprocess.check_output(["git", "-C", self._path, *arguments])


def read(file) -> np.ndarray:
    """The first channel at 16 kHz, on the 16-bit scale."""
    samples, rate = soundfile.read(file, dtype="float32", always_2d=True)
    return soxr.resample(samples[:, 0], rate, RATE) * 32768
