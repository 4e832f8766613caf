"""The package as users get it: a wheel, away from the checkout, with a cold cache."""

import os
import subprocess
import sys
from pathlib import Path

from support import ROOT, shell


def test_a_read_only_wheel_compiles_once_for_many_jobs_and_has_its_data(table):
    shell(f"'{sys.executable}' -m pip install -q --no-deps --no-compile --target site '{ROOT}'")
    # Permissions do not stop root, but a file in the place of each cache directory does.
    for package in [path.parent for path in Path("site").rglob("__init__.py")]:
        (package / "__pycache__").touch()
    before = set(Path("site").rglob("*"))
    environment = os.environ | {
        "PYTHONPATH": "site",
        "XDG_CACHE_HOME": str(Path("cache").absolute()),
    }
    environment |= {"NUMBA_DEBUG_CACHE": "1"}
    environment.pop("NUMBA_CACHE_DIR", None)

    def start(*arguments):
        command = [sys.executable, "-m", "kaldi_ns", *arguments]
        return subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def logs(jobs):
        texts = [job.communicate()[0] for job in jobs]
        assert [job.returncode for job in jobs] == [0] * len(jobs), texts
        return "".join(texts)

    cold = logs([start("denoise-feats", "scp:in.scp", f"ark:{n}.ark") for n in range(6)])
    saved = [line for line in cold.splitlines() if "data saved" in line]
    assert "Compiling" in cold
    assert len(saved) == len(set(saved)) > 5
    assert len({Path(f"{n}.ark").read_bytes() for n in range(6)}) == 1
    assert "Compiling" not in logs([start("denoise-feats", "scp:in.scp", "ark:warm.ark")])
    entries = len((ROOT / "lexicon/lexicon.txt").read_text().splitlines())
    assert f"multi-labels: {entries}" in logs([start("model-info")])
    assert set(Path("site").rglob("*")) == before
