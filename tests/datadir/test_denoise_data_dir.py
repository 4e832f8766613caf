import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import make_data_dir, noisy_audio, read_table, require, shell, write_table, write_wav

from kaldi_ns import Denoiser
from kaldi_ns.io import model_files, text_tables
from kaldi_ns.io.audio import read_audio

FAST = "--method=igmm"


@pytest.fixture
def source(kaldi):
    """As steps/make_mfcc.sh and steps/compute_cmvn_stats.sh leave a directory."""
    make_data_dir("src")
    shell(
        """mkdir src/conf src/split2; echo --use-energy=false > src/conf/mfcc.conf
        compute-mfcc-feats --config=src/conf/mfcc.conf scp:src/wav.scp \
            ark,scp:$PWD/raw.ark,src/feats.scp
        compute-cmvn-stats --spk2utt=ark:src/spk2utt scp:src/feats.scp \
            ark,scp:$PWD/cmvn.ark,src/cmvn.scp
        compute-vad scp:src/feats.scp ark,scp:$PWD/vad.ark,src/vad.scp
        printf 's0 m\\r\\ns1 f\\r\\n' > src/spk2gender; echo 0.01 > src/frame_shift"""
    )


def snapshot(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def assert_same_stats(ours, command):
    theirs = read_table(f"ark:{command} |")
    assert read_table(ours).keys() == theirs.keys()
    for speaker, stats in read_table(ours).items():
        np.testing.assert_allclose(stats, theirs[speaker], rtol=1e-4, atol=0.01)


def test_the_copy_is_denoised_throughout_and_the_source_is_untouched(run, source):
    before = snapshot("src")
    result = run("denoise-data-dir", "--nj", "2", "--compress", "false", "src", "dst").succeeded()
    assert snapshot("src") == before
    assert "compute_vad_decision.sh" in result.err
    assert not {"vad.scp", "split2"} & {path.name for path in Path("dst").iterdir()}
    assert Path("dst/spk2gender").read_text() == "s0 m\ns1 f\n"
    for name in ("text", "utt2spk", "spk2utt", "frame_shift", "conf/mfcc.conf"):
        assert Path("dst", name).read_bytes() == before[Path("src", name)]

    denoiser, features = (
        Denoiser(feature_type="mfcc", use_energy=False),
        read_table("scp:dst/feats.scp"),
    )
    for key, noisy in read_table("scp:src/feats.scp").items():
        np.testing.assert_array_equal(features[key], denoiser(noisy, key))
    assert_same_stats(
        "scp:dst/cmvn.scp", "compute-cmvn-stats --spk2utt=ark:dst/spk2utt scp:dst/feats.scp ark:-"
    )
    assert (
        Path("dst/utt2num_frames").read_text().split()
        == shell("feat-to-len scp:dst/feats.scp ark,t:-").split()
    )
    old, new = (
        read_table(f"ark:head -n 1 {d}/wav.scp | compute-fbank-feats scp:- ark:- |")
        for d in ("src", "dst")
    )
    assert (old["s0-u00"] - new["s0-u00"])[:40].mean() > 1.5


@pytest.mark.parametrize(
    "modify", ["modify-cmvn-stats 0:12", f"modify-cmvn-stats {':'.join(map(str, range(13)))}"]
)
def test_faked_statistics_are_faked_again(run, source, modify):
    shell(f"{modify} ark:cmvn.ark ark,scp:$PWD/fake.ark,src/cmvn.scp")
    run("denoise-data-dir", FAST, "src", "dst").succeeded()
    real = "compute-cmvn-stats --spk2utt=ark:dst/spk2utt scp:dst/feats.scp ark:-"
    assert_same_stats("scp:dst/cmvn.scp", f"{real} | {modify} ark:- ark:-")


def test_two_channel_statistics_are_made_again(kaldi, run):
    write_wav("call.wav", [noisy_audio(0)[0], noisy_audio(1)[0][::-1]])
    command = "compute-cmvn-stats-two-channel src/reco2file_and_channel"
    shell(
        f"""mkdir src; printf 'A A\\nB B\\n' > src/utt2spk
        printf 'A\\tcall\\tA\\nB\\tcall\\tB\\n' > src/reco2file_and_channel
        for side in 0A 1B; do
            echo ${{side:1}} call.wav |
            compute-fbank-feats --channel=${{side:0:1}} scp:- ark:-
        done | copy-feats ark:- ark,scp:$PWD/raw.ark,src/feats.scp
        {command} scp:src/feats.scp ark,scp:$PWD/cmvn.ark,src/cmvn.scp"""
    )
    run("denoise-data-dir", FAST, "--nj=2", "src", "dst").succeeded()
    assert_same_stats("scp:dst/cmvn.scp", f"{command} scp:dst/feats.scp ark:-")


def test_segments_are_cut_as_kaldi_cuts_them_from_one_decoding(kaldi, run):
    write_wav("rec.wav", [noisy_audio(0)[0], noisy_audio(1)[0]])
    Path("src").mkdir()
    Path("src/wav.scp").write_text("rec echo x >> reads; cat rec.wav |\n")
    Path("src/segments").write_text("a rec 0.503 2.0 0\nb rec 2 -1 1\nc rec 4 5.6 1\n")
    shell("printf 'a s\\nb s\\nc s\\n' > src/utt2spk; echo --dither=0 > plain.conf")
    flags = "--fbank-config=plain.conf", "--max-attenuation=0", "--compress=false"
    run("denoise-data-dir", FAST, *flags, "src", "dst").succeeded()
    assert Path("reads").read_text() == "x\n"
    for name in ("src", "dst"):
        cut = f"extract-segments scp:{name}/wav.scp {name}/segments ark:-"
        for key, theirs in read_table(
            f"ark:{cut} | compute-fbank-feats --dither=0 ark:- ark:- |"
        ).items():
            np.testing.assert_allclose(read_table("scp:dst/feats.scp")[key], theirs, atol=2e-3)


def test_a_config_that_is_ambiguous_or_does_not_fit_is_refused(run, source):
    Path("src/conf/fbank.conf").write_text("--num-mel-bins=13\n")
    run("denoise-data-dir", "src", "dst").failed_with("both mfcc.conf and fbank.conf")
    run("denoise-data-dir", "--fbank-config=src/conf/fbank.conf", "src", "dst").failed_with(
        "not log filter banks"
    )
    Path("hires.conf").write_text("--num-mel-bins=40\n--num-ceps=40\n")
    run("denoise-data-dir", "--mfcc-config=hires.conf", "src", "dst").failed_with(
        "gives 40 columns"
    )
    assert not Path("dst").exists()


def test_it_never_overwrites_what_it_did_not_write(run, source):
    run("denoise-data-dir", "src", "src").failed_with("is the source")
    make_data_dir("theirs")
    run("denoise-data-dir", "src", "theirs").failed_with("did not write it")
    run("denoise-data-dir", FAST, "src", "dst").succeeded()
    shell("cp -r dst subset")
    run("denoise-data-dir", FAST, "subset", "dst").failed_with("which is inside dst")
    for name in ("dst/notes", "dst/data/raw_mfcc.1.ark", "dst/text"):
        Path(name).write_text("mine")
        before = snapshot("dst")
        run("denoise-data-dir", "src", "dst").failed_with(name)
        assert snapshot("dst") == before
        Path(name).unlink()


def test_a_failed_run_leaves_the_old_copy_and_the_next_keeps_its_finished_jobs(run):
    make_data_dir("src")
    run("denoise-data-dir", "--method=vts", "src", "dst").succeeded()
    before = snapshot("dst")
    run("denoise-data-dir", "--cmd", "runn.pl", "src", "dst").failed_with("runn.pl")
    shell("sed -i '$s/ / [ -e fine ] || kill -9 $PPID; cat /; $s/$/ |/' src/wav.scp")
    run("denoise-data-dir", FAST, "--nj=2", "src", "dst").failed_with("Job 2 of 2 failed")
    assert snapshot("dst") == before
    Path("fine").touch()
    assert "Running 1 of 2" in run("denoise-data-dir", FAST, "--nj=2", "src", "dst").succeeded().err
    assert len(read_table("scp:dst/feats.scp")) == 4
    assert not [*Path().glob(".dst*")]


def test_a_job_is_reused_only_if_its_inputs_are_known_to_be_unchanged(run):
    make_data_dir("src")

    def jobs_run(*flags):
        log = run("denoise-data-dir", "--nj=2", *flags, "src", "dst").succeeded().err
        return int(re.search(r"Running (\d) of 2", log)[1])

    assert [jobs_run(), jobs_run()] == [2, 0]
    Path("dst/split2").mkdir()
    os.utime("s0-u00.wav", (0, 0))
    assert [jobs_run(), jobs_run(FAST)] == [1, 2]
    assert not Path("dst/split2").exists()
    shell("""mv s0-u00.wav 'a b.wav'; sed -i "1s/ .*/ cat 'a b.wav' |/" src/wav.scp""")
    jobs_run(FAST)
    old = read_table("scp:dst/feats.scp")["s0-u00"]
    write_wav("a b.wav", noisy_audio(9)[0][:32000])
    assert jobs_run(FAST) == 1
    assert not np.array_equal(read_table("scp:dst/feats.scp")["s0-u00"], old)


def test_a_lost_utterance_fails_the_step_unless_losses_are_allowed(run):
    make_data_dir("src", 20)
    Path("src/labels.ctm").write_text("s0-u00 1 0 1 speech\ns0-u02 1 0 1 speech\n")
    Path("s0-u02.wav").write_text("damaged")
    run("denoise-data-dir", "src", "dst").failed_with("s0-u02.wav is not audio")
    assert not Path("dst").exists()
    result = run("denoise-data-dir", "--max-lost=0.05", "src", "dst").succeeded()
    assert "Lost s0-u02" in result.lines("WARNING")[0]
    assert result.err.endswith("Done 19 utterances, failed for 1\n")
    tables = [path for path in Path("dst").iterdir() if path.is_file()]
    assert [path.name for path in tables if "s0-u02" in path.read_text()] == ["report.tsv"]
    assert len(text_tables.read_table("dst/text")) == 19


def test_an_utterance_that_cannot_be_denoised_passes_through(run, table):
    table["utt1"][7, 3] = np.nan
    Path("src").mkdir()
    write_table(f"ark,scp:{Path.cwd()}/in.ark,src/feats.scp", table)
    Path("src/utt2spk").write_text("utt0 a\nutt1 b\nutt2 c\nutt3 c\n")
    assert (
        "utt1 is unchanged" in run("denoise-data-dir", "src", "dst").succeeded().lines("WARNING")[0]
    )
    np.testing.assert_array_equal(read_table("scp:dst/feats.scp")["utt1"], table["utt1"])
    stats = read_table("scp:dst/cmvn.scp")
    assert [np.isfinite(stats[speaker]).all() for speaker in "abc"] == [True] * 3


def audio_of(directory, key):
    return read_audio(text_tables.read_table(f"{directory}/wav.scp")[key]).samples[0]


def test_the_stage_stops_when_the_models_have_changed(run):
    make_data_dir("src", 2)
    shutil.copy(model_files.DATA / "speech.npz", "mine.npz")
    run("denoise-data-dir", FAST, "--speech-model=mine.npz", "src", "dst").succeeded()
    assert len(audio_of("dst", "s0-u00")) == 32000
    model_files.write_speech_model("mine.npz", model_files.read_speech_model().reduced(9))
    stage = shlex.split(text_tables.read_table("dst/wav.scp")["s0-u00"])
    run(*stage[stage.index("denoise-wav") : -1]).failed_with("Run denoise-data-dir again")


@pytest.mark.parametrize(
    "entry", ["sox --vol 0.5 -t wav {} -t wav - |", "cat {} | sox --vol 0.5 -t wav - -t wav - |"]
)
def test_kaldi_still_sees_that_the_volume_was_perturbed(run, entry):
    make_data_dir("src", 2)
    Path("src/wav.scp").write_text(
        "".join(f"{key} {entry.format(f'{key}.wav')}\n" for key in ("s0-u00", "s1-u01"))
    )
    require(shutil.which("sox"), "SoX is not on PATH")
    run("denoise-data-dir", "src", "dst").succeeded()
    # This is the test that utils/data/perturb_data_dir_volume.sh makes.
    assert "sox --vol" in " ".join(Path("dst/wav.scp").read_text().split()[-11:])
    before, after = (audio_of(name, "s0-u00").astype(float) for name in ("src", "dst"))
    assert after[:8000].std() < 0.5 * before[:8000].std()
    assert 0.7 < after[12000:].std() / before[12000:].std() < 1


@pytest.mark.parametrize("audio", ["pipe", "wav", "flac"])
def test_the_audio_of_a_segment_is_denoised_as_an_utterance_of_its_own(run, audio):
    require(shutil.which("flac"), "flac is not on PATH")
    quiet = np.rint(noisy_audio(1, snr=15)[0][:48000] / 20)
    write_wav("rec.wav", np.r_[noisy_audio()[0][:40000], quiet, np.zeros(800)])
    shell("mkdir src; echo rec rec.wav > src/wav.scp; printf 'a s\\nb s\\n' > src/utt2spk")
    Path("src/segments").write_text("a rec 0 2\nb rec 2.5 5.5\n")
    run("denoise-data-dir", "--audio", audio, "src", "dst").succeeded()
    expected = np.rint(Denoiser().audio(quiet, 16000))
    np.testing.assert_array_equal(audio_of("dst", "rec")[40000:88000], expected)
    assert ("kaldi_ns" in Path("dst/wav.scp").read_text()) == (audio == "pipe")


def test_awkward_paths_stay_text_through_a_launcher_that_expands_them(kaldi, run, source):
    """As run.pl does, the launcher replaces JOB and lets a shell expand its arguments."""
    Path("launch").write_text(
        "log=$2; last=${1##*:}; shift 2; for n in $(seq $last); do "
        'bash -c "${*//JOB/$n}" 2> "${log//JOB/$n}"; done'
    )
    name, audio = "JOBS/it's $HOME; touch hacked", Path("a $(touch hacked) 'b'.wav").absolute()
    Path("s0-u00.wav").rename(audio)
    shell(f"sed -i 1d src/wav.scp; echo s0-u00 {shlex.quote(str(audio))} >> src/wav.scp")
    run("denoise-data-dir", FAST, "--nj", "2", "--cmd", "bash launch", "src", name).succeeded()
    assert len(read_table(f"scp:{name}/feats.scp")) == 4
    assert shell(
        f"head -n 1 {shlex.quote(name)}/wav.scp | wav-to-duration scp:- ark,t:-"
    ).split() == ["s0-u00", "2"]
    assert not [*Path().rglob("hacked"), *Path().glob("kaldi-ns.*")]
