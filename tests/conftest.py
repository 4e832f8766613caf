import os

# As the command does. Several test processes would otherwise fight over the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import logging
import shutil
from dataclasses import dataclass

import numpy as np
import pytest
from support import CORPORA, noisy_features, require, write_table

from kaldi_ns.cli.main import main


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _work_in_a_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def kaldi():
    require(shutil.which("compute-fbank-feats"), "Kaldi's binaries are not on PATH")


@pytest.fixture(scope="session")
def corpora():
    if not CORPORA.is_dir():  # Also in CI, which cannot install them.
        pytest.skip("the corpora are absent: set KALDI_NS_CORPORA")
    return CORPORA


@dataclass
class Run:
    status: int
    out: str
    err: str

    def lines(self, level):
        return [line for line in self.err.splitlines() if line.startswith(f"{level} (kaldi-ns")]

    def succeeded(self):
        assert self.status == 0, self.err
        return self

    def failed_with(self, words):
        (error,) = self.lines("ERROR")
        assert self.status == 255
        assert words in error
        assert "Traceback" not in self.err
        assert "csrc" not in self.err


@pytest.fixture
def run(capfd):
    """Run a kaldi-ns command in this process."""

    def call(*arguments):
        capfd.readouterr()
        return Run(main([str(argument) for argument in arguments]), *capfd.readouterr())

    yield call
    logger = logging.getLogger("kaldi_ns")
    logger.handlers, logger.propagate = [], True


@pytest.fixture
def table():
    """Four noisy utterances, in in.ark and in.scp."""
    matrices = {f"utt{i}": noisy_features(seed=i)[0][: 200 + 50 * i] for i in range(4)}
    write_table("ark,scp:in.ark,in.scp", matrices)
    return matrices
