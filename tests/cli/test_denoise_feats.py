import signal
import subprocess
from pathlib import Path

import kaldi_io
import numpy as np
import pytest
from support import KALDI_NS, SAVINGS, noisy_features, read_table, shell, write_table

from kaldi_ns import Denoiser
from kaldi_ns.io.writer import writing


def denoised(run, *arguments):
    run("denoise-feats", *arguments, "ark:out.ark").succeeded()
    return read_table("ark:out.ark")


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    for key in ours:
        np.testing.assert_array_equal(ours[key], theirs[key])


@pytest.mark.parametrize("method", ["auto", "igmm", "pf-mm-ns"])
def test_the_output_is_the_same_whatever_the_order_split_or_threads(run, table, method):
    denoiser, flag = Denoiser(method=method), f"--method={method}"
    expected = {key: denoiser(matrix, key) for key, matrix in table.items()}
    assert_same(denoised(run, flag, "scp:in.scp"), expected)
    threaded = denoised(run, flag, "--num-threads=3", "scp:sort -r in.scp |")
    assert_same(threaded, expected)
    assert list(threaded) == sorted(table, reverse=True)
    assert_same(denoised(run, flag, "scp:grep utt2 in.scp |"), {"utt2": expected["utt2"]})


@pytest.mark.parametrize("method", ["auto", "igmm"])
@pytest.mark.parametrize(
    ("copy", "limit"), [("scp:in.scp ark,t:-", 0.05), ("--compress scp:in.scp ark:-", 0.15)]
)
def test_text_and_compression_hardly_move_the_output(kaldi, run, table, method, copy, limit):
    exact, rounded = (
        denoised(run, f"--method={method}", s) for s in ("scp:in.scp", f"ark:copy-feats {copy} |")
    )
    assert np.mean([np.abs(exact[key] - rounded[key]).mean() for key in table]) < limit


def test_it_works_in_a_pipe_between_kaldis_programs(kaldi, run, table):
    ours = f"{KALDI_NS} denoise-feats ark:- ark,t:-"
    shell(f"copy-feats scp:in.scp ark:- | {ours} | copy-feats ark:- ark:piped")
    direct = denoised(run, "ark,s,cs:in.ark")
    for key, matrix in read_table("ark:piped").items():
        np.testing.assert_allclose(matrix, direct[key], atol=1e-4)


def test_text_has_kaldis_layout_and_loses_nothing(kaldi):
    values = np.float32([[1e-7, -3.25e12, 0.1], [16.872713, 2, -0.0]])
    with writing("ark,scp,t:text.ark,text.scp") as write:
        write("a", values)
        write("b", values[:1, 2:])
    assert Path("text.ark").read_text().endswith(shell("copy-feats scp:text.scp ark,t:- | tail -2"))
    copied = read_table("ark:copy-feats scp:text.scp ark:- |")
    assert_same(copied, {"a": values, "b": values[:1, 2:]})
    np.testing.assert_array_equal(dict(kaldi_io.read_mat_ark("text.ark"))["a"], values)


def test_kaldi_and_kaldi_io_read_what_it_writes(kaldi, run, table):
    flags = "--compress", "--write-num-frames=ark,t:lengths"
    run("denoise-feats", *flags, "scp:in.scp", "ark,scp:small.ark,small.scp").succeeded()
    assert Path("lengths").read_text().split() == shell("feat-to-len scp:small.scp ark,t:-").split()
    assert Path("small.ark").stat().st_size < 0.3 * Path("in.ark").stat().st_size
    assert_same(denoised(run, "scp:in.scp"), dict(kaldi_io.read_mat_ark("out.ark")))


def test_ranges_and_output_commands_work(run, table):
    shell("sed 's/$/[10:109]/' in.scp > part.scp")
    run("denoise-feats", "scp:part.scp", "ark:| gzip > out.gz").succeeded()
    assert {matrix.shape for matrix in read_table("ark:gunzip -c out.gz |").values()} == {(100, 23)}


def test_it_ends_quietly_when_the_reader_has_had_enough(kaldi, table):
    write_table("ark:many.ark", {f"u{i}": table["utt0"] for i in range(50)})
    command = f"{KALDI_NS} denoise-feats ark:many.ark ark:- 2> log | feat-to-dim ark:- -"
    assert shell(command + "; echo ${PIPESTATUS[0]}").split() == ["23", str(128 + signal.SIGPIPE)]
    assert not {"ERROR", "Traceback"} & set(Path("log").read_text().split())


def test_the_command_line_wins_over_configs_and_a_later_config_over_an_earlier(run, table):
    Path("a.conf").write_text("--method=vts\n--MAX_ATTENUATION=3 # dB\n--dither=0\n--debug-mel=f\n")
    Path("b.conf").write_text("--max-attenuation=9\n--method=pf\n")
    ours = denoised(run, "--method=fgmm", "--config=a.conf", "--config=b.conf", "scp:in.scp")
    assert_same(ours, denoised(run, "--method=fgmm", "--max-attenuation=9", "scp:in.scp"))


def test_bad_utterances_get_a_warning_and_the_run_goes_on(run, table):
    bad = {"empty": np.zeros((0, 0)), "nan": np.where(table["utt0"] > 20, np.nan, table["utt0"])}
    write_table("ark:mixed.ark", bad | {"good": table["utt0"]})
    result = run("denoise-feats", "--compress", "ark:mixed.ark", "ark:out.ark").succeeded()
    assert [line.split()[4] for line in result.lines("WARNING")] == ["empty:", "nan:"]
    assert result.err.endswith("Done 1 utterances, failed for 2\n")
    assert list(read_table("ark:out.ark")) == ["good"]
    write_table("ark:bad.ark", bad)
    assert run("denoise-feats", "ark:bad.ark", "ark:out.ark").status == 1


def test_a_missing_entry_is_fatal_unless_the_specifier_is_permissive(run, table):
    shell("echo zzz gone.ark:4 >> in.scp")
    run("denoise-feats", "scp:in.scp", "ark:out.ark").failed_with("gone.ark")
    result = run("denoise-feats", "scp,p:in.scp", "ark:out.ark").succeeded()
    assert "gone.ark" in result.lines("WARNING")[0]
    assert result.err.endswith("Done 4 utterances, failed for 1\n")


@pytest.mark.parametrize("saved", SAVINGS)
def test_a_script_reads_the_same_however_it_was_saved(run, table, saved):
    Path("saved.scp").write_bytes(saved(Path("in.scp").read_bytes()))
    assert_same(denoised(run, "scp:saved.scp"), denoised(run, "scp:in.scp"))


@pytest.mark.parametrize("binary", ["true", "false"])
def test_one_matrix_with_no_key_is_called_that(kaldi, run, table, binary):
    shell(f"copy-matrix --binary={binary} in.ark:5 one.mat")
    run("denoise-feats", "ark:one.mat", "ark:out").failed_with("no key")


def test_warp_factors_in_a_config_are_honoured(run, table):
    Path("conf").write_text("--vtln-map=ark:warps\n")
    Path("warps").write_text("utt0 0.8\n")
    expected = Denoiser(vtln_warp=0.8)(table["utt0"])
    assert_same(denoised(run, "--config=conf", "scp:in.scp"), {"utt0": expected})
    assert not np.array_equal(expected, Denoiser()(table["utt0"]))


def test_a_script_of_outputs_gets_a_file_for_each_key(run, table):
    Path("out.scp").write_text("".join(f"{key} {key}.mat\n" for key in table))
    run("denoise-feats", "scp:in.scp", "scp:out.scp").succeeded()
    assert_same(read_table("scp:out.scp"), denoised(run, "scp:in.scp"))


@pytest.mark.parametrize("size", [5, 7, 12, 18, 5000, 18_427, -1])
def test_a_truncated_archive_is_an_error(run, table, size):
    Path("cut.ark").write_bytes(Path("in.ark").read_bytes()[:size])
    run("denoise-feats", "--method=vts", "ark:cut.ark", "ark:out.ark").failed_with("truncated")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ark:cat in.ark; false |", "ark:out"], "its command failed"),
        (["scp:in.scp", "ark:| cat > /dev/null; false"], "false' failed"),
        (["scp:in.scp", "ark:| false"], "false' failed"),
        (["--compress", "scp:in.scp", "ark:| false"], "its command failed"),
        (["--write-labels=| false", "scp:in.scp", "ark:out"], "failed"),
        (["scp,bg:echo a gone.ark:4 | cat in.scp - |", "ark:out"], "gone.ark"),
        (["--lpc-order=12", "scp:in.scp", "ark:out"], "PLP"),
        (["scp:in.scp", "ark:/dev/full"], "No space left"),
        (["--write-num-frames=ark,t:/dev/full", "scp:in.scp", "ark:out"], "disk full"),
        (["--write-labels=/dev/full", "scp:in.scp", "ark:out"], "No space left"),
        (["scp:in.scp", "ark:no/such/place"], "No such file"),
        (["ark:gone", "ark:out"], "gone"),
        (["in.ark", "ark:out"], "not a specifier"),
        (["ark:printf 'caf\\351 [ 1 2 ]\\n' |", "ark:out"], "not UTF-8"),
        (["--speech-model=in.ark", "scp:in.scp", "ark:out"], "not a kaldi-ns model"),
        (["--speech-model=gone", "scp:in.scp", "ark:out"], "gone: No such file"),
        (["--config=gone", "scp:in.scp", "ark:out"], "gone: No such file"),
        (["--metod=igmm", "scp:in.scp", "ark:out"], "Did you mean --method"),
        (["--method=best", "scp:in.scp", "ark:out"], "not one of auto"),
        (["--compress=maybe", "scp:in.scp", "ark:out"], "true or false"),
        (["scp:in.scp", "ark:out", "--compress"], "go before"),
        (["--method=vts", "--labels=x", "scp:in.scp", "ark:out"], "cannot use labels"),
        (["--labels=echo utt0 1 0 1 voice |", "scp:in.scp", "ark:out"], "have no 'speech'"),
    ],
)
def test_a_fatal_error_is_one_line_that_names_the_cause(run, table, arguments, cause):
    run("denoise-feats", *arguments).failed_with(cause)


@pytest.mark.parametrize(
    "arguments",
    [
        ["ark:in.ark", "ark:./in.ark"],
        ["ark:in.ark", "ark:link"],
        ["scp:in.scp", "ark,scp:new.ark,in.scp"],
        ["scp:in.scp", "ark,scp:in.ark,new.scp"],
        ["ark:copy-feats scp:in.scp ark:- |", "ark:in.ark"],
        ["--write-noise=ark:in.ark", "scp:in.scp", "ark:new.ark"],
        ["--write-noise=ark:new.ark", "scp:in.scp", "ark:new.ark"],
    ],
)
def test_an_output_that_is_an_input_is_refused_before_anything_is_lost(run, table, arguments):
    Path("link").hardlink_to("in.ark")
    run("denoise-feats", *arguments).failed_with("same file")
    assert_same(read_table("scp:in.scp"), table)


def test_labels_and_by_products_are_written_and_labels_can_be_given_back(run):
    noisy = noisy_features(snr=20, beep=1.5)[0]
    write_table("ark:in.ark", {"a": noisy})
    flags = "--write-noise=ark:n --write-variance=ark:v --write-speech-probability=ark:p"
    searched = denoised(run, "--method=mm-ns", "--write-labels=ctm", *flags.split(), "ark:in.ark")[
        "a"
    ]
    assert read_table("ark:n")["a"].shape == read_table("ark:v")["a"].shape == noisy.shape
    assert dict(kaldi_io.read_vec_flt_ark("p"))["a"].shape == (len(noisy),)
    assert " beep " in Path("ctm").read_text()
    given = denoised(run, "--method=mm-ns", "--labels=ctm", "ark:in.ark")["a"]
    assert np.abs(given - searched).mean() < 0.3


def test_the_installed_command_lists_its_subcommands():
    done = subprocess.run(f"{KALDI_NS} nonsense", shell=True, capture_output=True, text=True)
    assert done.returncode == 1
    assert "Unknown command 'nonsense'" in done.stderr
    assert "denoise-feats" in done.stderr
