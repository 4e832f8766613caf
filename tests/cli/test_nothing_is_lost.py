"""Whatever stops a command, the earlier output is whole or wholly replaced."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support import KALDI_NS, make_data_dir, noisy_audio, read_table, shell, write_table, write_wav

from kaldi_ns.io import text_tables

# Runs a command many times in forks of one warm process. Each is killed at its nth change to the
# file system, which reaches the instants between two renames that a timer would miss.
KILLER = """import os, signal, sys
from kaldi_ns.cli.main import main
for line in sys.stdin:
    left, *arguments = line.split()
    if not (child := os.fork()):
        left = [int(left)]
        def count(event, details):
            writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
            if writes or event in ("os.rename", "os.remove", "os.link", "os.rmdir", "os.chmod"):
                left[0] -= 1
                if left[0] == 0:
                    os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(count)
        os._exit(main(arguments))
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def table_in(script):
    return {key: matrix.tobytes() for key, matrix in read_table(f"scp:{script}").items()}


def audio_in(script):
    return {key: Path(path).read_bytes() for key, path in text_tables.read_table(script).items()}


def content(path):
    return Path(path).read_bytes()


WRITERS = {
    "denoise-feats --strength={} scp:in.scp ark,scp:out.ark,out.scp": lambda: [
        table_in("out.scp"),
        content("out.ark"),
    ],
    "compute-feats --strength={} scp:src/wav.scp ark:out": lambda: [content("out")],
    "decode-labels --n-best={} scp:in.scp out": lambda: [content("out")],
    "denoise-wav --strength={} s0-u00.wav out.wav": lambda: [content("out.wav")],
    "denoise-wav --strength={} --num-threads=1 noise out": lambda: [content("out/a.wav")],
    "train-speech-model --num-iters={} --num-gaussians=2 scp:in.scp out": lambda: [
        np.load("out")["means"].tobytes()
    ],
    "add-noise --snrs={} --backgrounds=noise src out": lambda: [
        (audio_in("out/wav.scp"), content("out/utt2snr"))
    ],
    "denoise-data-dir --strength={} src out": lambda: [
        (table_in("out/feats.scp"), table_in("out/cmvn.scp"), content("out/wav.scp"))
    ],
}


@pytest.mark.parametrize("command", WRITERS)
def test_a_killed_command_leaves_the_old_output_or_the_new(run, rng, table, command):
    make_data_dir("src", 2)
    Path("noise").mkdir()
    write_wav("noise/a.wav", noisy_audio()[0][:20_000])
    look, versions = WRITERS[command], {}
    for version in (2, 1):
        run(*command.format(version).split()).succeeded()
        versions[version] = look()
    assert versions[1] != versions[2]
    script = KILLER.replace("for line in", f"main({command.format(1).split()})\nfor line in")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as killer:
        moment, kills, status = 0, 0, -signal.SIGKILL
        while status == -signal.SIGKILL:
            moment += rng.integers(1, 5) if " src " in command else 1
            print(moment, command.format(2), file=killer.stdin, flush=True)
            status = int(killer.stdout.readline())
            kills += status == -signal.SIGKILL
            assert all(part in pair for part, *pair in zip(look(), *versions.values(), strict=True))
    assert (status, look()) == (0, versions[2])
    assert kills >= 2


def test_two_runs_at_once_leave_the_table_of_one(table):
    write_table("ark:other.ark", {f"other{i}": table["utt1"][i:] for i in range(9)})
    shell(
        " & ".join(
            f"{KALDI_NS} denoise-feats ark:{name}.ark ark,scp:out.ark,out.scp"
            for name in ("in", "other")
        )
        + "; wait"
    )
    listed, stored = read_table("scp:out.scp"), read_table("ark:out.ark")
    assert list(listed) == list(stored)
    assert len(stored) in (4, 9)


def test_a_run_that_fails_or_does_nothing_changes_nothing(run, table):
    flags = "--write-num-frames=ark,t:frames", "--write-labels=ctm"
    run("denoise-feats", *flags, "scp:in.scp", "ark,scp:out.ark,out.scp").succeeded()
    write_table("ark:nan.ark", {"a": np.full((9, 23), np.nan)})
    Path("cut.ark").write_bytes(content("in.ark")[:-9])
    before = {path: content(path) for path in Path().iterdir()}
    assert run("denoise-feats", *flags, "ark:nan.ark", "ark,scp:out.ark,out.scp").status == 1
    run("denoise-feats", *flags, "ark:cut.ark", "ark,scp:out.ark,out.scp").failed_with("truncated")
    assert {path: content(path) for path in Path().iterdir()} == before


def test_a_replaced_output_keeps_its_link_and_its_privacy(run, table):
    Path("storage").mkdir()
    Path("out.ark").symlink_to("storage/real.ark")
    for _ in range(2):
        run("denoise-feats", "scp:in.scp", "ark,scp:out.ark,out.scp").succeeded()
        mode = Path("storage/real.ark").stat().st_mode & 0o777
        Path("out.ark").chmod(0o600)
    assert Path("out.ark").is_symlink()
    assert mode == 0o600
    assert Path("out.scp").read_text().startswith("utt0 out.ark:5\n")


@pytest.mark.parametrize(
    "command",
    [
        "denoise-wav scp:wav.scp scp:same.scp",
        "denoise-wav --config=conf a.wav conf",
        "denoise-wav --write-report=a.wav a.wav b.wav",
        "denoise-wav --write-report=folder/a.wav folder out",
        "denoise-feats --config=conf scp:in.scp ark:conf",
        "decode-labels --label-model=labels scp:in.scp labels/lexicon.txt",
        "decode-labels folder folder/a.wav",
        "export-graph --label-model=labels labels/bigram.arpa",
        "train-label-model --label-model=labels --extend folder labels",
    ],
)
def test_no_output_may_be_any_input(run, table, command):
    write_wav("a.wav", noisy_audio()[0])
    stored = Path(__file__).parents[1] / "io/version1/labels"
    shell("echo a a.wav | tee wav.scp > same.scp; touch conf; mkdir folder; cp a.wav folder")
    shutil.copytree(stored, "labels")
    run(*command.split()).failed_with("same file")


@pytest.mark.parametrize("launcher", [[], ["--cmd=bash launch"]])
def test_no_job_outlives_a_step_that_is_told_to_stop(launcher):
    make_data_dir("src", 2)
    Path("launch").write_text('sh "$4" 1 2> /dev/null & wait')
    Path("src/wav.scp").write_text("s0-u00 echo $$ $PPID > p; mv p pids; exec sleep 60 |\n")
    step = subprocess.Popen([*shlex.split(KALDI_NS), "denoise-data-dir", *launcher, "src", "dst"])
    while not Path("pids").exists():
        assert step.poll() is None
        time.sleep(0.05)
    step.terminate()
    assert step.wait() == 128 + signal.SIGTERM
    for pid in Path("pids").read_text().split():
        for _ in range(200):
            state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True).stdout
            if state[:1] in (b"", b"Z"):
                break
            time.sleep(0.05)
        else:
            os.kill(int(pid), signal.SIGKILL)
            pytest.fail("a job is still running")
