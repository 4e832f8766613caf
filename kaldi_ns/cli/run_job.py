"""Run one job of denoise-data-dir, which writes the job's task and starts this command.

Usage: kaldi-ns run-job <job-stem>
"""

from pathlib import Path

from kaldi_ns.config.options import Options
from kaldi_ns.config.parser import Values
from kaldi_ns.datadir.jobs import Job
from kaldi_ns.datadir.worker import work

OPTIONS: list[type[Options]] = []
ARGUMENTS = 1, 1


def run(_: Values, stem: str) -> int:
    work(Job(Path(stem).absolute()))
    return 0
