"""Dividing a data directory into jobs, and running them here or through Kaldi's `run.pl`."""

import contextlib
import hashlib
import json
import os
import re
import secrets
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from kaldi_ns import __version__
from kaldi_ns.datadir.source import DataDir
from kaldi_ns.datadir.target import LOGS, Target
from kaldi_ns.errors import InputError
from kaldi_ns.io.specifiers import entry_files
from kaldi_ns.io.text_tables import read_numbers

# The interpreter by its full path, because a queue may pass on little of the environment.
KALDI_NS = (sys.executable, "-P", "-m", "kaldi_ns")
_PLAIN_PATH = re.compile(r"(?!.*JOB)[\w./-]+", re.ASCII)  # One that run.pl leaves as it is.
_PATH_OPTIONS = ("speech_model", "label_model", "correction_model")


@dataclass(frozen=True)
class Job:
    """The files of one job, which all start with `stem`."""

    stem: Path

    def file(self, suffix: str) -> Path:
        return self.stem.with_name(f"{self.stem.name}.{suffix}")

    @property
    def log(self) -> Path:
        return self.stem.parent.parent / LOGS / f"{self.stem.name}.log"

    def is_done(self) -> bool:
        """Whether it finished the task that it now has, and its output is still there."""
        if not (self.file("done").is_file() and self.file("ark").is_file()):
            return False
        return bool(self.report()["state"] == self.state(self.file("json").read_bytes()))

    def state(self, task: bytes) -> list[Any]:
        return [hashlib.sha256(task).hexdigest(), self.file("ark").stat().st_size]

    def report(self) -> dict[str, Any]:
        return dict(json.loads(self.file("done").read_text()))


def plan(source: DataDir, target: Target, options: dict[str, Any], count: int) -> list[Job]:
    """Write each job's task. It says all that the result depends on, so a change redoes the job."""
    units = _units(source)
    if not units:
        raise InputError(f"No utterance of {source.path / 'utt2spk'} has features or audio")
    count, total = min(count, len(units)), sum(len(unit["utterances"]) for unit in units)
    shares: list[list[Any]] = [[] for _ in range(count)]
    placed = 0
    for unit in units:
        shares[placed * count // total].append(unit)
        placed += len(unit["utterances"])
    models = [Path(options[name]) for name in _PATH_OPTIONS if options.get(name)]
    models = [path for model in models for path in (model, *sorted(model.glob("*")))]
    jobs = []
    for number, share in enumerate(filter(None, shares), 1):
        inputs = entry_files(unit["source"] for unit in share) | set(map(str, models))
        stamps = {
            name: (s.st_size, s.st_mtime_ns) for name in sorted(inputs) for s in [Path(name).stat()]
        }
        task: dict[str, Any] = {
            "version": __version__,
            "options": options,
            "stamps": stamps,
            "units": share,
        }
        task |= {"audio": not source.features, "directory": str(Path.cwd())}
        jobs.append(Job(target.work_file(str(number))))
        jobs[-1].file("json").write_text(json.dumps(task, sort_keys=True))
    for path in target.work_file("").parent.glob("kaldi-ns.[0-9]*.*"):
        if int(path.name.split(".")[1]) > len(jobs):
            path.unlink()
    return jobs


def _units(source: DataDir) -> list[dict[str, Any]]:
    """What is read at one go, a matrix or a recording, with the utterances that come from it."""
    if source.features:
        keys = sorted(source.speakers.keys() & source.features.keys())
        return [
            {"source": source.features[k], "utterances": [[k, source.speakers[k]]]} for k in keys
        ]
    by_utterance, by_speaker = (
        read_numbers(str(source.path / name)) if (source.path / name).is_file() else {}
        for name in ("utt2warp", "spk2warp")
    )

    def describe(key: str) -> list[Any]:
        speaker = source.speakers[key]
        warp = by_speaker.get(speaker, by_utterance.get(key))
        return [key, speaker, source.segments.get(key), warp]

    return [
        {"source": source.recordings[recording], "utterances": [describe(key) for key in keys]}
        for recording, keys in source.by_recording().items()
    ]


def run_locally(jobs: list[Job], utterances: int) -> None:
    """Run all the jobs at once, as run.pl would, and show their progress."""
    with contextlib.ExitStack() as stack:
        processes = []
        for job in jobs:
            job.file("progress").unlink(missing_ok=True)
            with job.log.open("wb") as log:
                command = [*KALDI_NS, "run-job", str(job.stem)]
                processes.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log))
            stack.callback(processes[-1].kill)
        bar = stack.enter_context(tqdm(total=utterances, unit="utt", leave=False, disable=None))
        while any(process.poll() is None for process in processes):
            time.sleep(0.02)
            ticks = (job.file("progress") for job in jobs)
            bar.update(sum(path.stat().st_size for path in ticks if path.exists()) - bar.n)


def run_through(command: str, jobs: list[Job], target: Target) -> None:
    """Hand the jobs to run.pl, slurm.pl or queue.pl. Those that are done end at once."""
    start = f"exec {shlex.join(KALDI_NS)} run-job {shlex.quote(str(target.work_file('')))}"
    target.work_file("sh").write_text(f'{start}"$1"\n')
    with _plain_name(target.path) as root:
        script, log = (
            root / path.relative_to(target.path)
            for path in (target.work_file("sh"), target.work_file("JOB.log", LOGS))
        )
        arguments = [f"JOB=1:{len(jobs)}", str(log), "sh", str(script), "JOB"]
        subprocess.call([*shlex.split(command), *arguments], stdin=subprocess.DEVNULL)


@contextlib.contextmanager
def _plain_name(path: Path) -> Iterator[Path]:
    """A name for a directory in which run.pl will find no JOB, space or `$` to expand."""
    if _PLAIN_PATH.fullmatch(str(path)):
        yield path
        return
    link = Path(f"kaldi-ns.{secrets.token_hex(4)}")
    link.symlink_to(path)
    try:
        yield link
    finally:
        link.unlink()


def absolute_paths(options: dict[str, Any]) -> dict[str, Any]:
    return options | {n: os.path.abspath(options[n]) for n in _PATH_OPTIONS if options.get(n)}  # noqa: PTH100
