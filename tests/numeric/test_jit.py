"""The cache of compiled kernels, in a copy of the package with one small kernel added."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

HELPER = "from kaldi_ns._numeric.jit import inner\n@inner\ndef constant():\n    return {}\n"
KERNEL = """from kaldi_ns._numeric.jit import kernel
from kaldi_ns.part import constant
@kernel
def answer():
    return constant()
"""


@pytest.fixture
def answer():
    shutil.copytree(
        ROOT / "kaldi_ns/_numeric", "kaldi_ns/_numeric", ignore=lambda *_: ["__pycache__"]
    )
    Path("kaldi_ns/__init__.py").touch()
    Path("kaldi_ns/part.py").write_text(HELPER.format(1))
    Path("kaldi_ns/whole.py").write_text(KERNEL)

    def run(**variables):
        """The kernel's result, and whether it said that it was compiling."""
        script = (
            "import logging, kaldi_ns.whole as w; logging.basicConfig(level=20); print(w.answer())"
        )
        environment = os.environ | {"NUMBA_CACHE_DIR": "cache"} | variables
        done = subprocess.run(
            [sys.executable, "-B", "-c", script], env=environment, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
        return int(done.stdout), b"Compiling" in done.stderr

    return run


def test_a_change_in_a_helpers_file_or_another_processor_compiles_anew(answer):
    assert answer() == (1, True)
    assert answer() == (1, False)
    Path("kaldi_ns/part.py").write_text(HELPER.format(2))
    assert answer() == (2, True)
    assert answer(NUMBA_CPU_NAME="generic") == (2, True)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_made_again(answer, suffix):
    answer()
    (path,) = Path("cache").rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:60])
    assert answer() == (1, True)
    assert answer() == (1, False)
