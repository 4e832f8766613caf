import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import CORPORA, ROOT, shell


@pytest.fixture
def recipe():
    shutil.copytree(
        ROOT / "egs", "egs", ignore=shutil.ignore_patterns("data", "exp", "steps", "utils")
    )
    environment = os.environ | {"KALDI_NS_CORPORA": str(CORPORA), "KALDI_ROOT": ""}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"

    def run(name, *arguments):
        command = [f"egs/{name}/s5/run.sh", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


def test_a_small_fsdd_run_removes_errors_and_resumes(corpora, recipe):
    small = "--train-takes", "8", "--test-takes", "3", "--snrs", "10,0", "--methods", "auto"
    done = recipe("fsdd", *small)
    assert done.returncode == 0, done.stderr
    assert done.stdout == Path("egs/fsdd/s5/RESULTS").read_text()
    # Each row has the clean rate with its interval, each SNR's, and their mean with its interval.
    none, auto = (
        [*map(float, re.findall(r"\d+\.\d", line))] for line in done.stdout.splitlines()[-3:-1]
    )
    assert none[0] < none[3] < none[4]
    assert none[5] == pytest.approx((none[3] + none[4]) / 2, abs=0.1)
    reduction = float(
        re.fullmatch(r"Relative WER reduction: (.*) %", done.stdout.splitlines()[-1])[1]
    )
    assert reduction == pytest.approx(100 * (1 - auto[5] / none[5]), abs=0.3)
    assert reduction > 20
    resumed = recipe("fsdd", "--stage", "3", *small)
    assert "stage 2" not in resumed.stderr
    assert resumed.stdout == done.stdout


@pytest.mark.parametrize(
    ("name", "arguments", "advice"),
    [
        (
            "fsdd",
            ["--fsdd", "nowhere"],
            "free-spoken-digit-dataset, and give its folder with --fsdd",
        ),
        ("fsdd", ["--unknown", "1"], "Usage: ./run.sh"),
        ("an4", [], "set KALDI_ROOT"),
    ],
)
def test_a_recipe_says_what_it_lacks(recipe, name, arguments, advice):
    done = recipe(name, *arguments)
    assert done.returncode == 1
    assert advice in done.stderr


def test_results_count_a_missing_utterance_as_deleted_and_each_snr_apart():
    files = {
        "set/text": "a ONE TWO\nb ONE TWO THREE\nc ONE TWO THREE FOUR FIVE\n",
        "set/utt2snr": "a 10\nb 10\nc 0\n",
        "hyp/asr/none/set": "a ONE\nb ONE TWO THREE\n",
        "hyp/asr/auto/set": "a ONE TWO\nb ONE TOO THREE\nc ONE TWO THREE FOUR FIVE SIX SEVEN\n",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    printed = shell(f"{sys.executable} {ROOT}/egs/common/results.py hyp set")
    *_, none, auto, reduction = printed.splitlines()
    assert none.split()[:4] == ["none", "20.0", "100.0", "60.0"]
    assert auto.split()[:4] == ["auto", "20.0", "40.0", "30.0"]
    assert reduction == "Relative WER reduction: 50.0 %"
