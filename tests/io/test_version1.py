"""Models that release 0.1.0's commands wrote, with what that release made of one utterance.

It had its own default concentration, and `--noise-beam=0`: the beam is a shortcut that may change.
"""

from pathlib import Path

import numpy as np
import pytest

from kaldi_ns import Denoiser, Stretch

STORED = Path(__file__).parent / "version1"
SPEECH = {"speech_model": "speech.npz"}
USES = {
    "speech": ("igmm", SPEECH),
    "adapted": ("igmm", {"speech_model": "adapted.npz"}),
    "imported": ("igmm", {"speech_model": "imported.npz"}),
    "labels": ("mm-ns", SPEECH | {"label_model": "labels"}),
    "correction": (
        "auto",
        SPEECH | {"label_model": "labels", "correction_model": "correction.npz"},
    ),
}


@pytest.mark.parametrize("name", USES)
def test_a_stored_model_gives_what_it_gave(run, name):
    (method, models), outputs = USES[name], np.load(STORED / "outputs.npz")
    paths = {option: str(STORED / file) for option, file in models.items()}
    then = {"keep_above": np.inf} | ({} if method == "auto" else {"noise_beam": 0})
    then |= {"concentration": 1} if method == "igmm" else {}
    denoised = Denoiser(method=method, **then, **paths)(outputs["input"], speaker="her")
    np.testing.assert_allclose(denoised, outputs[name], atol=0.02)
    assert "format version: 1\n" in run("model-info", [*paths.values()][-1]).succeeded().out


def test_a_stored_label_keeps_its_capitals_and_is_found_in_any_case():
    denoiser = Denoiser(method="mm-ns", label_model=str(STORED / "labels"))
    labels = [Stretch(0.6, 2, "speech"), Stretch(1, 1.5, "bleep")]
    result = denoiser.analyse(np.load(STORED / "outputs.npz")["input"], labels=labels)
    assert [stretch.label for stretch in result.labels] == ["speech", "Bleep"]
