"""A data directory to read, and the tables that a copy of it carries over."""

import logging
import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from kaldi_ns.datadir.segments import segments_of
from kaldi_ns.errors import InputError, UtteranceError
from kaldi_ns.io.files import parse_file
from kaldi_ns.io.sound import Audio
from kaldi_ns.io.sources import keyed_files
from kaldi_ns.io.specifiers import parse_rows
from kaldi_ns.io.text_tables import (
    Segment,
    format_rows,
    parse_segments,
    read_table,
    read_words,
)

log = logging.getLogger(__name__)

_MOST_CUTS = 8000  # More would not fit on a command line.


@dataclass(frozen=True)
class DataDir:
    path: Path
    speakers: dict[str, str]  # By utterance.
    features: dict[str, str]  # feats.scp, or empty.
    recordings: dict[str, str]  # wav.scp, or empty.
    segments: dict[str, Segment]  # Empty if each recording is an utterance.

    @classmethod
    def read(cls, directory: str) -> DataDir:
        path = Path(directory).absolute()
        if not (path / "utt2spk").is_file():
            raise InputError(f"{directory} is not a data directory: it has no utt2spk")
        features, recordings, segments = (
            read_table(str(path / name)) if (path / name).is_file() else {}
            for name in ("feats.scp", "wav.scp", "segments")
        )
        speakers = read_words(str(path / "utt2spk"))
        if not speakers or not (features or recordings):
            raise InputError(f"{directory} has no utterances in utt2spk, and feats.scp or wav.scp")
        return cls(
            path, speakers, features, recordings, parse_segments(segments, str(path / "segments"))
        )

    @classmethod
    def of_folder(cls, folder: Path, path: Path) -> DataDir:
        """Write a data directory for a folder of recordings, each with its words in a .txt file."""
        recordings = keyed_files(folder.absolute()).items()
        pairs = ((key, audio, audio.with_suffix(".txt")) for key, audio in recordings)
        rows = {key: (audio, words) for key, audio, words in pairs if words.is_file()}
        if not rows:
            raise InputError(
                f"{folder} has no utt2spk, and no audio with a .txt file of the same name"
            )
        path.mkdir(parents=True, exist_ok=True)
        for name, table in {
            "wav.scp": ((key, audio) for key, (audio, _) in rows.items()),
            "text": (
                (key, " ".join(parse_file(words, str.split))) for key, (_, words) in rows.items()
            ),
            "utt2spk": ((key, key) for key in rows),
            "spk2utt": ((key, key) for key in rows),
        }.items():
            (path / name).write_bytes(format_rows(table))
        return cls.read(str(path))

    def utterances(self) -> Iterator[tuple[str, Audio | UtteranceError]]:
        """Each utterance's audio, or why it cannot be used. A recording is decoded once."""
        for recording, keys in self.by_recording().items():
            segments = [self.segments.get(key) for key in keys]
            yield from zip(keys, segments_of(self.recordings[recording], segments), strict=True)

    def recording_of(self, key: str) -> str:
        return self.segments[key].recording if key in self.segments else key

    def by_recording(self) -> dict[str, list[str]]:
        """The utterances that have audio, grouped so that each recording is decoded once."""
        groups: dict[str, list[str]] = {}
        for key in sorted(self.speakers):
            if self.recording_of(key) in self.recordings and (
                key in self.segments or not self.segments
            ):
                groups.setdefault(self.recording_of(key), []).append(key)
        return groups

    def cuts(self, keys: Iterable[str]) -> list[float]:
        """The times in a recording at which its utterances start and end, but none within one."""
        spans = sorted(
            (s.start, s.end if s.end >= 0 else math.inf)
            for k in keys
            if (s := self.segments.get(k))
        )
        cuts: list[float] = []
        for start, end in spans:
            if cuts and start < cuts[-1]:
                cuts[-1] = max(cuts[-1], end)
            else:
                cuts += [start, end]
        cuts = sorted({cut for cut in cuts if 0 < cut < math.inf})
        return cuts[:: 1 + len(cuts) // _MOST_CUTS]

    def carried_over(
        self, kept: Collection[str], skip: Collection[str]
    ) -> Iterator[tuple[str, bytes]]:
        """The name and content of each file that holds for a copy with only these utterances."""
        speakers = {self.speakers[key] for key in kept}
        recordings = {self.recording_of(key) for key in kept}
        yield "spk2utt", spk2utt({key: self.speakers[key] for key in kept})
        for path in sorted(self.path.iterdir()):
            name = path.name
            if name in skip or name == "spk2utt" or name.startswith(".") or not path.is_file():
                continue
            if name.startswith("spk2"):
                keys: Collection[str] = speakers
            elif name.startswith("reco2") or name.endswith("wav.scp"):
                keys = recordings
            elif name.startswith("utt2") or name in ("text", "segments", "vad.scp"):
                keys = kept
            elif path.suffix in (".scp", ".ark"):
                log.info(f"Leaving out {name}, which may describe the old features")
                continue
            else:
                yield name, _without(path.read_bytes(), self.speakers.keys() - kept)
                continue
            yield name, format_rows(row for row in parse_rows(path.read_bytes()) if row[0] in keys)


def spk2utt(speakers: dict[str, str]) -> bytes:
    utterances: dict[str, list[str]] = {}
    for key, _ in parse_rows(format_rows(speakers.items())):
        utterances.setdefault(speakers[key], []).append(key)
    return format_rows((speaker, " ".join(keys)) for speaker, keys in utterances.items())


def _without(data: bytes, lost: Collection[str]) -> bytes:
    """A file of unknown form, less any line that starts with a lost utterance."""
    if not lost:
        return data
    lines = data.splitlines(keepends=True)
    return b"".join(line for line in lines if not any(key in lost for key, _ in parse_rows(line)))
