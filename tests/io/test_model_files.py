import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, mutations, noisy_features, read_table, shell

from kaldi_ns import Denoiser, InputError
from kaldi_ns.io import model_files
from kaldi_ns.io.diag_gmm import parse_diag_gmm
from kaldi_ns.io.files import replacing

EMBEDDED = model_files.DATA / "speech.npz"


def test_all_three_models_survive_a_round_trip():
    model_files.write_speech_model("speech", model_files.read_speech_model())
    model_files.write_label_model("labels", model_files.read_label_model())
    model_files.write_correction("correction", model_files.read_correction())
    noisy = noisy_features(beep=1)[0]
    copied = Denoiser(speech_model="speech", label_model="labels", correction_model="correction")
    ours, theirs = copied.analyse(noisy), Denoiser().analyse(noisy)
    np.testing.assert_array_equal(ours.features, theirs.features)
    np.testing.assert_allclose(ours.noise, theirs.noise, atol=0.01)


def rewritten(**changes):
    np.savez("changed.npz", **dict(np.load(EMBEDDED)) | changes)
    return "changed.npz"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"variances": np.zeros((128, 23))}, "impossible values"),
        ({"transitions": np.ones((5, 5))}, "'transitions' has a wrong shape"),
        ({"means": np.array([{}], dtype=object)}, "allow_pickle"),
        ({"header": json.dumps({"format_version": 3})}, "format version 3: upgrade"),
    ],
)
def test_a_bad_model_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        model_files.read_speech_model(rewritten(**changes))


def test_a_damaged_model_never_crashes(rng):
    data, refused = EMBEDDED.read_bytes(), 0
    for ending in mutations(data[-600:], rng):
        Path("model").write_bytes(data[:-600] + ending)
        try:
            model_files.read_speech_model("model")
        except InputError:
            refused += 1
    assert refused > 100


def test_an_oversized_model_is_refused_before_it_is_unpacked(monkeypatch):
    shutil.copy(EMBEDDED, "big")
    with zipfile.ZipFile("big", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("filler", bytes(3 << 20))
    monkeypatch.setattr(model_files, "MAX_BYTES", 2 << 20)
    with pytest.raises(InputError, match="over the limit"):
        model_files.read_speech_model("big")


def test_a_failed_write_leaves_the_old_file_and_nothing_else():
    Path("model").write_text("old")
    with pytest.raises(OSError, match="full"), replacing("model") as draft:
        draft.write_text("half")
        raise OSError("full")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("model", "old")]


def test_a_label_model_does_not_replace_other_files():
    shutil.copytree(ROOT / "egs/conf", "mine")
    with pytest.raises(InputError, match="something other than a label model"):
        model_files.write_label_model("mine", model_files.read_label_model())


@pytest.mark.parametrize("binary", ["true", "false"])
def test_kaldi_scores_frames_under_an_exported_model_as_we_do(kaldi, run, table, binary):
    run("export-gmm", f"--binary={binary}", "--level=19", "gmm").succeeded()
    theirs = shell("gmm-global-get-frame-likes gmm scp:in.scp ark,t:- | head -n 1 || true").split()[
        2:-1
    ]
    ours = model_files.read_speech_model().mixture.shifted(19).posterior(table["utt0"])[1]
    np.testing.assert_allclose(np.array(theirs, float), ours, atol=0.05)


@pytest.mark.parametrize("binary", ["true", "false"])
def test_a_gmm_that_kaldi_trained_can_be_imported(kaldi, run, table, binary):
    noisy, clean = noisy_features()
    np.savetxt("clean.txt", clean, header="a [", footer="]", comments="")
    shell(f"gmm-global-init-from-feats --binary={binary} --num-gauss=16 ark:clean.txt gmm")
    assert len(parse_diag_gmm(Path("gmm").read_bytes())) == 16
    run("import-gmm", "gmm", "model").succeeded()
    run(
        "denoise-feats", "--method=igmm", "--speech-model=model", "scp:in.scp", "ark:out"
    ).succeeded()
    errors = [(x[:200] - clean[:200]).var() for x in (read_table("ark:out")["utt0"], noisy)]
    assert errors[0] < 0.6 * errors[1]
    shell(
        "apply-cmvn-sliding ark:clean.txt ark:- |gmm-global-init-from-feats --num-gauss=4 ark:- ubm"
    )
    run("import-gmm", "ubm", "other").failed_with("normalised")
