from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import make_data_dir, shell, write_wav

from kaldi_ns.io.ctm import read_ctm
from kaldi_ns.io.text_tables import read_table


@pytest.fixture
def folders(rng):
    make_data_dir("clean", snr=80)
    for name in ("steady", "events/whistle"):
        Path(name).mkdir(parents=True)
    write_wav("steady/hiss.wav", rng.normal(0, 500, 9000), 8000)
    write_wav("events/whistle/a.FLAC", 3000 * np.sin(np.arange(8000)))


def signals(directory):
    mixed, clean = (read_table(f"{directory}/{name}.scp") for name in ("wav", "clean_wav"))
    for key in mixed:
        speech = soundfile.read(clean[key])[0]
        yield key, speech, soundfile.read(mixed[key])[0] - speech


def test_backgrounds_come_at_the_stated_snrs_over_the_active_speech(run, folders):
    run("add-noise", "--backgrounds", "steady", "--snrs", "10,-5", "clean", "noisy").succeeded()
    snrs = read_table("noisy/utt2snr")
    assert len(snrs) == len(read_table("noisy/text")) == 8
    for key, speech, noise in signals("noisy"):
        power = speech.reshape(-1, 160).var(1)
        active = power[power > power.max() * 10**-2.5].mean()
        assert 10 * np.log10(active / noise.var()) == pytest.approx(float(snrs[key]), abs=0.1)


def test_the_ctm_says_where_the_events_are(run, folders):
    run(
        "add-noise", "--events=events", "--min-padding=1", "--max-padding=1", "clean", "noisy"
    ).succeeded()
    labels = read_ctm("noisy/labels.ctm")
    for key, _, noise in signals("noisy"):
        inside = np.zeros(len(noise), bool)
        for stretch in (s for s in labels[key] if s.label == "whistle"):
            inside[max(0, int(16000 * stretch.start) - 20) : int(16000 * stretch.end) + 20] = True
        assert not noise[~inside].any()
        assert np.mean(noise[inside] != 0) > 0.95
        assert [s.start for s in labels[key] if s.label == "speech"] == pytest.approx(
            [1.65], abs=0.1
        )


def test_its_result_is_not_for_another_command_to_replace(run, folders):
    run("add-noise", "--backgrounds=steady", "clean", "noisy").succeeded()
    run("denoise-data-dir", "clean", "noisy").failed_with("denoise-data-dir did not write it")
    run("add-noise", "--backgrounds=nowhere", "clean", "noisy").failed_with("nowhere")
    assert len(list(signals("noisy"))) == 4


def test_the_seed_fixes_the_result(run, folders):
    noises = []
    for name, seed in (("a", 1), ("b", 1), ("b", 2)):
        run(
            "add-noise", f"--seed={seed}", "--backgrounds=steady", "--events=events", "clean", name
        ).succeeded()
        noises.append(np.concatenate([noise for *_, noise in signals(name)]))
    assert np.array_equal(noises[0], noises[1])
    assert not np.array_equal(noises[0], noises[2])


def test_the_sources_tables_are_carried_over(run, folders):
    keys = read_table("clean/utt2spk")
    for name, value in (
        ("utt2uniq", "origin"),
        ("utt2lang", "en"),
        ("reco2file_and_channel", "f A"),
    ):
        Path("clean", name).write_text("".join(f"{key} {value}\n" for key in keys))
    shell("echo s0 f > clean/spk2gender; echo rules > clean/glm")
    run("add-noise", "--backgrounds=steady", "--snrs=5,0", "clean", "noisy").succeeded()
    assert list(read_table("noisy/utt2uniq").values()) == ["origin"] * 8
    assert read_table("noisy/utt2lang")["snr5-s1-u01"] == "en"
    assert read_table("noisy/spk2gender") == {"snr0-s0": "f", "snr5-s0": "f"}
    assert Path("noisy/glm").exists()
    assert not Path("noisy/reco2file_and_channel").exists()
    run("add-noise", "--backgrounds=steady", "clean", "noisy").succeeded()
    assert read_table("noisy/reco2file_and_channel").keys() == keys.keys()


def test_it_loses_no_utterance_and_no_earlier_result_in_silence(run, folders):
    write_wav("s0-u00.wav", np.zeros(8000))
    Path("steady/hiss.wav").unlink()
    soundfile.write("steady/hiss.mp3", np.sin(np.arange(16000)) / 4, 16000)
    run("add-noise", "--backgrounds=steady", "clean", "noisy").succeeded()
    Path("s1-u03.wav").write_text("damaged")
    run("add-noise", "--backgrounds=steady", "clean", "noisy").failed_with("such as s1-u03")
    Path("s1-u03.wav").unlink()
    run("add-noise", "--backgrounds=steady", "clean", "noisy").failed_with("s1-u03.wav")
    assert [bool(noise.any()) for *_, noise in signals("noisy")] == [False, True, True, True]
