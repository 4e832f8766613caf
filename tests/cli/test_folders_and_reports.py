import csv
import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import features_of, noisy_audio, voice, write_table, write_wav

from kaldi_ns.io.ctm import read_ctm


def rows(path):
    with Path(path).open() as file:
        return {row["key"]: row for row in csv.DictReader(file, delimiter="\t")}


@pytest.fixture
def folder():
    Path("in/day 1").mkdir(parents=True)
    write_wav("in/a.wav", noisy_audio()[0])
    write_wav("in/a.flac", noisy_audio(1)[0])
    soundfile.write("in/day 1/b.MP3", noisy_audio(rate=44100)[0] / 32768, 44100, format="MP3")
    Path("in/bad.m4a").write_bytes(b"\0\0\0\x20ftypM4A " + bytes(99))
    Path("in/notes.txt").write_text("not audio")


def test_a_tree_is_mirrored_past_a_bad_file_and_only_what_changed_is_done_again(run, folder):
    result = run("denoise-wav", "--write-report=report.tsv", "in", "out").succeeded()
    written = {str(p.relative_to("out")): p.stat().st_mtime_ns for p in Path("out").rglob("*.wav")}
    assert written.keys() == {"a.wav", "a.flac.wav", "day 1/b.wav"}
    assert "ffmpeg -v error -i" in result.lines("WARNING")[0]
    assert rows("report.tsv")["bad.m4a"]["note"].startswith("skipped")
    run("denoise-wav", "in/a.flac", "alone.wav").succeeded()
    assert Path("alone.wav").read_bytes() == Path("out/a.flac.wav").read_bytes()

    os.utime("in/a.wav", (0, 0))
    run("denoise-wav", "--write-report=again.tsv", "in", "out").succeeded()
    assert [n for n, time in written.items() if Path("out", n).stat().st_mtime_ns != time] == [
        "a.wav"
    ]
    assert rows("again.tsv") == rows("report.tsv")
    run("denoise-wav", "--strength=0", "in", "out").succeeded()
    assert Path("out/a.wav").read_bytes() == Path("in/a.wav").read_bytes()


def test_a_mirror_keeps_files_that_it_did_not_write(run, folder):
    Path("out").mkdir()
    Path("out/a.wav").write_text("mine")
    assert "not this command's work" in run("denoise-wav", "in", "out").succeeded().err
    assert Path("out/a.wav").read_text() == "mine"
    run("denoise-wav", "in", "in/clean").failed_with("inside the other")


def test_labels_and_pictures_come_from_files_folders_and_tables_of_audio(run, folder):
    Path("wav.scp").write_text("a cat in/a.wav |\n")
    for source in ("in/a.wav", "wav.scp", "scp:wav.scp", "in"):
        run("decode-labels", source, "ctm").succeeded()
        speech = [
            s for stretches in read_ctm("ctm").values() for s in stretches if s.label == "speech"
        ]
        assert sum(s.end - s.start for s in speech) / len(read_ctm("ctm")) == pytest.approx(
            3.9, abs=0.5
        )
    assert read_ctm("ctm").keys() == {"a.flac", "a.wav", "day%201/b.MP3"}
    run("plot", "in/day 1/b.MP3", "b.png").succeeded()
    run("plot", "in", "a.flac", "a.png").succeeded()
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_a_report_gives_the_true_figures_and_the_log_names_the_worst(run):
    powers = voice()[: len(voice()) // 160 * 160].reshape(-1, 160).var(1)
    active = 10 * np.log10(powers[powers > powers.max() / 316].mean() / voice().var())
    table = {f"snr{snr}": features_of(noisy_audio(snr=snr)[0]) for snr in (0, 10, 20)}
    table["beep"] = features_of(noisy_audio(snr=25, beep=2)[0])
    table["noise"] = features_of(np.subtract(*noisy_audio()))
    write_table("ark:in.ark", table | {"nan": np.full((5, 23), np.nan)})
    result = run("denoise-feats", "--write-report=report.tsv", "ark:in.ark", "ark:out").succeeded()
    report = rows("report.tsv")
    for snr in (0, 10, 20):
        row = {
            name: float(cell)
            for name, cell in report[f"snr{snr}"].items()
            if name.endswith(("_db", "seconds"))
        }
        assert row["snr_db"] == pytest.approx(snr + active, abs=3)
        assert row["seconds"] == pytest.approx(len(voice()) / 16000, abs=0.03)
        assert row["speech_seconds"] == pytest.approx(3.9, abs=0.5)
        assert row["noise_removed_db"] > 6
        assert -4 < row["speech_change_db"] <= 0
    assert report["beep"]["sounds"].split()[0] == "beep"
    assert report["snr20"]["sounds"] == ""
    assert "NaN" in report["nan"]["note"]
    assert "no speech found: noise" in result.err
    assert "lowest SNR: snr0" in result.err


def test_keys_stay_text_in_a_spreadsheet(run, table):
    keys = ["=1+1", "-a", "@x", "007", "1e5", "3-4", "MARCH1", '"q', "TRUE"]
    write_table("ark:in.ark", dict.fromkeys([*keys, "plain-1"], table["utt0"]))
    run("denoise-feats", "--write-report=report.tsv", "ark:in.ark", "ark:out").succeeded()
    assert list(rows("report.tsv")) == [*(f"'{key}" for key in keys), "plain-1"]
