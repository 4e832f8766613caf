"""Running jobs here, or through Kaldi's `run.pl` and its kin. None outlives the step."""

import contextlib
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

from kaldi_ns.datadir.jobs import Job
from kaldi_ns.datadir.target import LOGS, Target
from kaldi_ns.io.progress import progress_bar

# The interpreter by its full path, because a queue may pass on little of the environment.
KALDI_NS = (sys.executable, "-P", "-m", "kaldi_ns")
_PLAIN_PATH = re.compile(r"(?!.*JOB)[\w./-]+", re.ASCII)  # One that run.pl leaves as it is.
_GRACE = 5  # Seconds that a job has to end in, before it is killed.


def run_locally(jobs: list[Job], utterances: int) -> None:
    """Run all the jobs at once, as run.pl would, and show their progress."""
    with contextlib.ExitStack() as stack:
        processes = []
        for job in jobs:
            with job.log.open("wb") as log:
                command = [*KALDI_NS, "run-job", str(job.stem)]
                processes.append(stack.enter_context(supervised(command, stderr=log)))
        bar = stack.enter_context(progress_bar("Denoising", utterances))
        while any(process.poll() is None for process in processes):
            time.sleep(0.02)
            ticks = (job.file("progress") for job in jobs)
            bar.update(sum(path.stat().st_size for path in ticks if path.exists()) - bar.n)


def run_through(command: str, jobs: list[Job], target: Target) -> None:
    """Hand the jobs to run.pl, slurm.pl or queue.pl. Those that are done end at once."""
    start = f"exec {shlex.join(KALDI_NS)} run-job {shlex.quote(str(target.work_file('')))}"
    target.work_file("sh").write_text(f'{start}"$1"\n')
    with _plain_name(target.draft) as root:
        script, log = (
            root / path.relative_to(target.draft)
            for path in (target.work_file("sh"), target.work_file("JOB.log", LOGS))
        )
        arguments = [f"JOB=1:{len(jobs)}", str(log), "sh", str(script), "JOB"]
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
