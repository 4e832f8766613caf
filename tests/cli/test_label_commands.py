from pathlib import Path

import numpy as np
import pytest
from support import noisy_features, read_table, shell, write_table

from kaldi_ns.io.ctm import read_ctm
from kaldi_ns.labels.stretches import to_frames


@pytest.fixture
def features():
    matrix = noisy_features(snr=20, beep=1.5)[0]
    write_table("ark:in.ark", {"../a": matrix})
    return matrix


def test_labels_overlap_in_the_ctm_and_score_against_the_truth(run, features):
    run("decode-labels", "--confidences", "ark:in.ark", "hyp.ctm").succeeded()
    assert all(0.3 < stretch.confidence <= 1 for stretch in read_ctm("hyp.ctm")["../a"])
    Path("ref.ctm").write_text("../a 1 0.62 3.9 speech\n../a 1 1.5 0.5 beep\n")
    rows = [
        line.split()
        for line in run("score-labels", "ref.ctm", "hyp.ctm").succeeded().out.splitlines()
    ]
    f1 = {row[0]: float(row[3]) for row in rows[1:]}
    assert min(f1["speech"], f1["beep"]) > 0.85


def test_kaldi_selects_the_voiced_frames(kaldi, run, features):
    run("decode-labels", "--write-vad=ark:vad", "ark:in.ark", "ctm").succeeded()
    speech = to_frames(read_ctm("ctm")["../a"], ["speech"], len(features), 0.01)[:, 0] > 0
    selected = read_table("ark:select-voiced-frames ark:in.ark ark:vad ark:- |")["../a"]
    np.testing.assert_array_equal(selected, features[speech])


def test_segments_are_composed_with_the_sources_and_keys_stay_inside_the_directory(run, features):
    shell("echo ../a rec 100 106 1 > source")
    flags = "--segments=source", "--write-segments=segments", "--audacity-dir=lanes"
    flags += "--write-rttm=rttm", "--segment-padding=0.1", "--max-pause=0"
    run("decode-labels", *flags, "ark:in.ark", "ctm").succeeded()
    first = next(s for s in read_ctm("ctm")["../a"] if s.label == "speech")
    _, recording, start, end, channel = Path("segments").read_text().splitlines()[0].split()
    assert (recording, channel) == ("rec", "1")
    assert (float(start), float(end)) == pytest.approx((99.9 + first.start, 100.1 + first.end))
    times = f"{100 + first.start:.3f} {first.end - first.start:.3f}"
    assert (
        Path("rttm").read_text().startswith(f"SPEAKER rec 2 {times} <NA> <NA> speech <NA> <NA>\n")
    )
    assert f"{first.start:.6f}\t{first.end:.6f}\tspeech\n" in Path("lanes/..%2Fa.txt").read_text()


def test_the_n_best_differ_also_in_a_long_recording(run, features):
    write_table("ark:in.ark", {"a": np.tile(features, (5, 1))})
    run("decode-labels", "--n-best=3", "ark:in.ark", "n.ctm").succeeded()
    run("decode-labels", "ark:in.ark", "one.ctm").succeeded()
    answers = read_ctm("n.ctm")
    assert len({tuple(answers[f"a-{rank}"]) for rank in (1, 2, 3)}) == 3
    assert answers["a-1"] == read_ctm("one.ctm")["a"]
    assert [s.label for s in answers["a-1"]].count("beep") == 5


def test_an_insertion_penalty_gives_fewer_stretches(run, features):
    counts = []
    for penalty in (0, 500):
        flags = f"--insertion-penalty={penalty}", "--detector-beam=inf", "--beam=inf"
        counts.append(
            len(run("decode-labels", *flags, "ark:in.ark", "-").succeeded().out.splitlines())
        )
    assert counts[1] < counts[0]


def test_long_keys_get_audacity_files_of_their_own(run, features):
    write_table("ark:in.ark", {"話" * 90 + end: features for end in "ab"})
    run("decode-labels", "--audacity-dir=lanes", "ark:in.ark", "ctm").succeeded()
    assert ["speech" in path.read_text() for path in Path("lanes").iterdir()] == [True, True]
