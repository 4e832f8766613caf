"""Dividing a data directory into jobs. A job's task says all that its result depends on."""

import hashlib
import json
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from kaldi_ns.config.parser import Values
from kaldi_ns.datadir.source import DataDir
from kaldi_ns.datadir.target import LOGS, Target
from kaldi_ns.io.files import replacing, stamp
from kaldi_ns.io.reports import Report
from kaldi_ns.io.specifiers import entry_files, is_command
from kaldi_ns.io.text_tables import read_numbers
from kaldi_ns.pipeline.models import fingerprint
from kaldi_ns.pipeline.settings import ModelOptions


class Item(NamedTuple):
    """An utterance whose features are to be denoised."""

    key: str
    speaker: str
    source: str  # Its entry in feats.scp, or that of its recording in wav.scp.
    segment: Sequence[Any] | None
    warp: float | None


class Track(NamedTuple):
    """A recording whose audio is to be denoised and written."""

    key: str
    source: str
    cuts: list[float]


class Task(NamedTuple):
    options: Values
    directory: str  # Where relative paths start.
    from_audio: bool
    items: list[Item]
    audio_format: str
    tracks: list[Track]
    versions: list[Any]  # Of the models and the inputs.

    @classmethod
    def parse(cls, text: bytes) -> Task:
        task = cls(*json.loads(text))
        return task._replace(
            items=[Item(*i) for i in task.items], tracks=[Track(*t) for t in task.tracks]
        )


class Outcome(NamedTuple):
    state: list[Any]  # Of the task and the outputs, when it was done.
    features: dict[str, tuple[str, int]]  # Each utterance's file and offset, and its frames.
    audio: dict[str, str]  # Each recording's file.
    reports: dict[str, Report]
    lost: dict[str, str]  # The reason for each utterance or recording that has no output.
    cmvn: list[tuple[str, list[list[float]]]]  # A speaker's statistics may come in several parts.

    @classmethod
    def joined(cls, parts: Iterable[Outcome]) -> Outcome:
        whole = cls([], {}, {}, {}, {}, [])
        for part in parts:
            whole.features.update(part.features)
            whole.audio.update(part.audio)
            whole.reports.update(part.reports)
            whole.lost.update(part.lost)
            whole.cmvn.extend(part.cmvn)
        return whole


@dataclass(frozen=True)
class Job:
    """The files of one job, which all start with `stem`. None is ever changed in place."""

    stem: Path

    def file(self, suffix: str) -> Path:
        return self.stem.with_name(f"{self.stem.name}.{suffix}")

    @property
    def log(self) -> Path:
        return self.stem.parent.parent / LOGS / f"{self.stem.name}.log"

    def outputs(self) -> list[Path]:
        paths = self.stem.parent.glob(f"{self.stem.name}.*")
        return sorted(path for path in paths if path.suffix in (".ark", ".wav", ".flac"))

    def state(self, task: bytes) -> list[Any]:
        return [hashlib.sha256(task).hexdigest(), *(stamp(path)[:2] for path in self.outputs())]

    def outcome(self) -> Outcome | None:
        """What came of the task that it now has, if it finished and its output is still there."""
        if not self.file("done").is_file():
            return None
        stored = json.loads(self.file("done").read_text())
        if not isinstance(stored, list) or stored[0] != self.state(self.file("json").read_bytes()):
            return None
        outcome = Outcome(*stored)
        return outcome._replace(reports={key: Report(*r) for key, r in outcome.reports.items()})


def items_of(source: DataDir) -> list[Item]:
    """The utterances that have features or audio, with those of one recording together."""
    by_utterance, by_speaker = (
        read_numbers(str(source.path / name)) if (source.path / name).is_file() else {}
        for name in ("utt2warp", "spk2warp")
    )
    entries = {
        key: source.features[key] for key in sorted(source.speakers) if key in source.features
    }
    if not source.features:
        entries = {
            k: source.recordings[r] for r, keys in source.by_recording().items() for k in keys
        }
    return [
        Item(
            key,
            speaker,
            entry,
            source.segments.get(key),
            by_speaker.get(speaker, by_utterance.get(key)),
        )
        for key, entry in entries.items()
        for speaker in [source.speakers[key]]
    ]


def plan(whole: Task, target: Target, count: int) -> list[Job]:
    """Share a task among jobs, and write each one's share."""
    count, jobs = min(count, max(len(whole.items), len(whole.tracks))), []
    models = fingerprint(ModelOptions.among(whole.options))
    for number in range(count):
        items, tracks = _share(whole.items, number, count), _share(whole.tracks, number, count)
        entries = {item.source for item in items} | {track.source for track in tracks}
        versions: list[Any] = [models, {name: stamp(name) for name in entry_files(entries)}]
        if any(map(is_command, entries)):  # Nothing shows all that a command reads.
            versions.append(secrets.token_hex())
        jobs.append(Job(target.work_file(str(number + 1))))
        task = whole._replace(items=items, tracks=tracks, versions=versions)
        with replacing(jobs[-1].file("json")) as draft:
            draft.write_text(json.dumps(task, sort_keys=True))
    for path in target.draft.glob("*/kaldi-ns.[0-9]*.*"):
        if int(path.name.split(".")[1]) > count:
            path.unlink()
    return jobs


def _share[Work](work: list[Work], number: int, count: int) -> list[Work]:
    return work[len(work) * number // count : len(work) * (number + 1) // count]
