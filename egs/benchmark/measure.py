"""What the benchmark's scripts share: running a command, timing it, and printing a table."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kaldi_ns.features.layout import layout_of

CONF = Path(__file__).resolve().parent.parent / "conf"
SETS = ("clean", "background", "ambience", "scenes")

# A small parent, because a child's peak memory starts at its parent's.
_WATCHER = """import os, subprocess, sys
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=2).pid, 0)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(status != 0)"""


class Cost(NamedTuple):
    cpu: float
    wall: float
    mebibytes: float


def timed(*command):
    """The cost of a whole process, start-up included."""
    start, arguments = (
        time.perf_counter(),
        [sys.executable, "-S", "-c", _WATCHER, *map(str, command)],
    )
    with tempfile.TemporaryFile("w+") as log:
        done = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=log, env=ONE_THREAD)
        if done.returncode:
            log.seek(0)
            sys.exit(log.read()[-2000:])
    cpu, mebibytes = map(float, done.stdout.split())
    return Cost(cpu, time.perf_counter() - start, mebibytes)


ONE_THREAD = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def kaldi_ns(*arguments):
    return timed(sys.executable, "-m", "kaldi_ns", *arguments)


def error_removed(denoised, noisy, clean, options=None):
    """The percentage of the mean-normalised squared error to the clean features that is gone.

    With `options` it is measured on log-Mel frames, and otherwise on the columns as they are.
    """
    view = layout_of(options).log_mel if options else np.asarray
    after, before = (
        sum((view(table[key]) - view(x)).var(0).sum() * len(x) for key, x in clean.items())
        for table in (denoised, noisy)
    )
    return 100 * (1 - after / before)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    texts = (f"{cell:.1f}" if isinstance(cell, float | np.floating) else cell for cell in cells)
    print("|", " | ".join(map(str, texts)), "|", flush=True)


def main(usage, *tables):
    """Print the tables that the command line names, or all of them."""
    known = {table.__name__: table for table in tables}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= known.keys():
        sys.exit(f"{usage}\nTables: {' '.join(known)}")
    sets = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in sys.argv[2:] or known:
            known[name](sets)
