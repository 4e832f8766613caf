import sys
from pathlib import Path

import numpy as np
import pytest
from support import make_data_dir, noisy_features, read_table, write_table

from kaldi_ns import Denoiser
from kaldi_ns.tuning.trials import SETTINGS, Trial
from kaldi_ns.tuning.verdict import Comparison

# It gets more of an utterance's words wrong, the further its features are from those it likes.
DECODER = """import sys, numpy as np, kaldi_native_io as io
read = lambda name: {k: np.array(m) for k, m in io.SequentialFloatMatrixReader(name)}
liked = read("ark:liked.ark")
print(file=open("calls", "a"))
for key, features in read(f"scp:{sys.argv[1]}/feats.scp").items():
    wrong = min(round(10 * np.abs(features - liked[key]).mean()), 20)
    if key != "u7":
        print(key, *["Word,"] * (20 - wrong), *["other"] * wrong)
"""


def trials(*errors):
    lengths = np.full(len(errors[0]), 20)
    counts = (np.column_stack([0 * lengths, 0 * lengths, e, lengths]) for e in errors)
    return [Trial(*pair) for pair in zip(SETTINGS, counts, strict=True)]


def test_settings_that_differ_only_by_chance_are_seldom_recommended(rng):
    choices = [Comparison(trials(*rng.binomial(20, 0.3, (8, 40)))).choice for _ in range(40)]
    assert np.count_nonzero(choices) <= 4


def test_the_default_stands_unless_another_setting_beats_it_beyond_chance(rng):
    before = rng.binomial(20, 0.5, 50)
    after, slightly = before - 3, before - 3 - (np.arange(50) == 0)
    assert Comparison(trials(before, before, slightly, before, after, *[before] * 3)).choice == 4
    assert Comparison(trials(before, before, after - 1, before, after, *[before] * 3)).choice == 2
    assert Comparison(trials(before[:3], *[after[:3]] * 7)).choice == 0


@pytest.fixture
def data():
    Path("data").mkdir()
    table = {f"u{i}": noisy_features(seed=i)[0][:200] for i in range(8)}
    write_table(f"ark,scp:{Path.cwd()}/in.ark,data/feats.scp", table)
    Path("data/utt2spk").write_text("".join(f"{key} s\n" for key in table))
    Path("data/text").write_text("".join(f"{key}{' WORD' * 20}\n" for key in table))
    Path("decode.py").write_text(DECODER)
    return table


@pytest.mark.parametrize(("liked", "advice"), [(0, "Do not denoise"), (0.5, "Denoising helps")])
def test_it_finds_the_strength_that_a_decoder_likes_and_resumes(run, data, liked, advice):
    write_table("ark:liked.ark", {key: Denoiser(strength=liked)(x) for key, x in data.items()})
    command = "tune", "--decode", f"'{sys.executable}' decode.py", "data", "conf/ns.conf"
    result = run(*command).succeeded()
    assert advice in result.out
    # The utterance that the decoder leaves out is all that is wrong.
    (chosen,) = (line for line in result.out.splitlines() if "chosen" in line)
    assert chosen.split()[-5:-2] == ["0", "20", "0"]
    run("denoise-feats", "--config=conf/ns.conf", "scp:data/feats.scp", "ark:out").succeeded()
    for key, features in read_table("ark:liked.ark").items():
        np.testing.assert_array_equal(read_table("ark:out")[key], features)
    assert run(*command).succeeded().out == result.out
    assert len(Path("calls").read_text()) == len(SETTINGS)


@pytest.mark.parametrize(
    ("decoder", "cause"),
    [("false", "failed on"), ("false | cat; exit 3;", "status 3"), ("echo", "no line")],
)
def test_a_decoder_that_fails_is_an_error_and_the_config_is_kept(run, data, decoder, cause):
    Path("ns.conf").write_text("--strength=0.5\n")
    run("tune", "--decode", decoder, "data", "ns.conf").failed_with(cause)
    assert Path("ns.conf").read_text() == "--strength=0.5\n"


def test_a_folder_of_recordings_stands_for_a_data_directory(run):
    make_data_dir("unused", 6)
    Path("my talks").mkdir()
    for path in [*Path().glob("*.wav")]:
        path.rename(f"my talks/a {path}").with_suffix(".txt").write_text("x\n")
    # It hears right only in audio that has lost most of its noise.
    Path("decode.py").write_text(
        "import sys, soundfile\n"
        "for key, path in (n.strip().split(None, 1) for n in open(sys.argv[1] + '/wav.scp')):\n"
        "    x = soundfile.read(path)[0]\n"
        "    print(key, 'x' if x[:8000].std() < 0.25 * x[12000:].std() else 'y')\n"
    )
    result = run("tune", "--decode", f"'{sys.executable}' decode.py", "my talks", "ns.conf")
    assert "from 100.0 to 0.0 %" in result.succeeded().out
    assert Path("ns.conf").read_text().endswith("\n--strength=1\n")
