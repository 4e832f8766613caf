"""Running jobs here, or through Kaldi's `run.pl` and its kin. None outlives the step."""

import contextlib
import logging
import os
import re
import secrets
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kaldi_ns.datadir.jobs import Job, Outcome
from kaldi_ns.datadir.target import LOGS, Target
from kaldi_ns.errors import InputError
from kaldi_ns.io.progress import progress_bar

log = logging.getLogger(__name__)

# The interpreter by its full path, because a queue may pass on little of the environment.
KALDI_NS = (sys.executable, "-P", "-m", "kaldi_ns")
_PLAIN_PATH = re.compile(r"(?!.*JOB)[\w./-]+", re.ASCII)  # One that run.pl leaves as it is.
_GRACE = 5  # Seconds that a job has to end in, before it is killed.


def run_jobs(jobs: list[Job], launcher: str | None, target: Target, size: int) -> Outcome:
    """Run those that are not done, and give what came of all. `size` is for the progress bar."""
    outcomes = {job: job.outcome() for job in jobs}
    # A job that lost utterances may have met a passing fault, so it gets another try.
    waiting = [job for job, outcome in outcomes.items() if outcome is None or outcome.lost]
    # These may be links to the last run's, which must not change.
    for path in (target.work_file("sh"), *(job.log for job in (jobs if launcher else waiting))):
        path.unlink(missing_ok=True)
    for path in (job.file(suffix) for job in waiting for suffix in ("done", "progress", "in")):
        path.unlink(missing_ok=True)
    log.info(f"Running {len(waiting)} of {len(jobs)} jobs")
    try:
        if launcher and waiting:
            _run_through(launcher, jobs, target)
        elif waiting:
            _run_locally(waiting, size * len(waiting) // len(jobs))
    except BaseException:  # Jobs that no signal reaches stop when their tasks are gone.
        for job in jobs:
            job.file("json").unlink()
        raise
    outcomes |= {job: job.outcome() for job in waiting}
    if failed := [job for job in waiting if outcomes[job] is None]:
        text = failed[0].log.read_text(errors="replace") if failed[0].log.exists() else ""
        cause = "".join(f": {line}" for line in re.findall(r"^ERROR \(.*?\) (.*)", text, re.M)[-1:])
        numbers = ", ".join(job.stem.suffix[1:] for job in failed)
        raise InputError(f"Job {numbers} of {len(jobs)} failed; see {failed[0].log}{cause}")
    return Outcome.joined(outcome for outcome in outcomes.values() if outcome)


def _run_locally(jobs: list[Job], utterances: int) -> None:
    """Run all the jobs at once, as run.pl would, and show their progress."""
    with contextlib.ExitStack() as stack:
        processes = []
        for job in jobs:
            with job.log.open("wb") as file:
                command = [*KALDI_NS, "run-job", str(job.stem)]
                processes.append(stack.enter_context(supervised(command, stderr=file)))
        bar = stack.enter_context(progress_bar("Denoising", utterances))
        while any(process.poll() is None for process in processes):
            time.sleep(0.02)
            ticks = (job.file("progress") for job in jobs)
            bar.update(sum(path.stat().st_size for path in ticks if path.exists()) - bar.n)


def _run_through(command: str, jobs: list[Job], target: Target) -> None:
    """Hand the jobs to run.pl, slurm.pl or queue.pl. Those that are done end at once."""
    start = f"exec {shlex.join(KALDI_NS)} run-job {shlex.quote(str(target.work_file('')))}"
    target.work_file("sh").write_text(f'{start}"$1"\n')
    with _plain_name(target.draft) as root:
        script, logs = (
            root / path.relative_to(target.draft)
            for path in (target.work_file("sh"), target.work_file("JOB.log", LOGS))
        )
        arguments = [f"JOB=1:{len(jobs)}", str(logs), "sh", str(script), "JOB"]
        with supervised([*shlex.split(command), *arguments]) as launcher:
            launcher.wait()


@contextlib.contextmanager
def supervised(command: Sequence[str], **streams: Any) -> Iterator[subprocess.Popen[bytes]]:
    """A process that is stopped on the way out, with all that it started."""
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0, **streams)
    try:
        yield process
    finally:
        if process.poll() is None:
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(_GRACE)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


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
