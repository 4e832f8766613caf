"""The commands, `Denoiser` and a stream refuse the same input with the same words."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import noisy_features, read_table, write_table

from kaldi_ns import Denoiser, InputError, Stretch
from kaldi_ns.features.options import FeatureOptions

MFCC = FeatureOptions(feature_type="mfcc")


def utterances(options=FeatureOptions()):  # noqa: B008
    """Of unlike levels and noises, so that no one of them shows what the table does."""
    return [noisy_features(options, seed=i, snr=4 * i)[0][i * 20 :] + i % 3 for i in range(6)]


def globally_normalised():
    return [x - np.vstack(utterances()).mean(0) for x in utterances()]


def with_deltas(x):
    padded = np.pad(x, ((2, 2), (0, 0)), "edge")
    return np.hstack([x, (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10])


BAD = {
    "global CMVN": (globally_normalised, {}, "as by CMVN"),
    "CMVN": (lambda: [x - x.mean(0) for x in utterances()], {}, "as by CMVN"),
    "deltas": (lambda: list(map(with_deltas, utterances())), {}, "have deltas"),
    "splicing": (lambda: [np.hstack([x[:-1], x[1:]]) for x in utterances()], {}, "are spliced"),
    "MFCCs": (lambda: utterances(MFCC), {}, "--feature-type=mfcc"),
    "filter banks": (utterances, {"feature_type": "mfcc", "num_ceps": 23}, "not MFCCs"),
    "log10": (lambda: [x / np.log(10) for x in utterances()], {}, "log10"),
    "dB": (lambda: [x * 10 / np.log(10) for x in utterances()], {}, "in dB"),
    "width": (utterances, {"num_mel_bins": 40}, "23 columns"),
    "VAD as text": (lambda: [np.arange(300)[None] // 100 % 2], {}, "vectors"),
    "--subtract-mean": (utterances, {"subtract_mean": True}, "--subtract-mean"),
    "HTK": (utterances, {"output_format": "htk"}, "htk"),
}


def refusal(work):
    with pytest.raises(InputError) as caught:
        work()
    return str(caught.value)


def flags_of(values):
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


@pytest.mark.parametrize("name", BAD)
def test_bad_features_are_refused_alike_everywhere(run, name):
    make, values, cause = BAD[name]
    matrices, flags = make(), flags_of(values)
    write_table(
        f"ark,scp:{Path.cwd()}/in.ark,feats.scp", {f"u{i}": x for i, x in enumerate(matrices)}
    )
    denoiser = Denoiser(**values)
    words = refusal(lambda: [denoiser(x) for x in matrices])
    assert cause in words

    def live(denoiser=Denoiser(**values)):  # noqa: B008
        for x in matrices:
            stream = denoiser.stream()
            for chunk in np.array_split(x, 7):
                stream.accept(chunk)
            stream.finish()

    assert refusal(live) == words
    Path("data").mkdir()
    Path("data/feats.scp").write_text(Path("feats.scp").read_text())
    Path("data/utt2spk").write_text("".join(f"u{i} s\n" for i in range(len(matrices))))
    for command, *arguments in (
        ("denoise-feats", "scp:feats.scp", "ark:out"),
        ("decode-labels", "scp:feats.scp", "out"),
        ("plot", "scp:feats.scp", "u0", "out"),
        ("train-speech-model", "scp:feats.scp", "out"),
        ("denoise-data-dir", "data", "out"),
    ):
        run(command, *flags, *arguments).failed_with(words)
        assert not Path("out").exists()
        listed = run(command, "--help-all").err
        assert all(flag in listed for flag in re.findall(r"--[a-z-]+", words))


def test_a_denoiser_goes_on_refusing_and_then_takes_good_features():
    denoiser, bad = Denoiser(), globally_normalised()
    refusal(lambda: [denoiser(x) for x in bad])
    assert "CMVN" in refusal(lambda: denoiser(bad[-1]))
    assert denoiser(utterances()[0]).mean() > 10


@pytest.mark.parametrize(
    ("stretches", "cause"),
    [
        ([Stretch(1, 4, "voice")], "no 'speech', so 'voice' would be removed"),
        ([Stretch(4, 1, "speech")], "4 to 1 s is not a stretch of time"),
        ([Stretch(1, 4, "speech", 7)], "a confidence of 7 is not from 0 to 1"),
    ],
)
def test_bad_labels_are_refused_alike(run, table, stretches, cause):
    Path("ctm").write_text(
        "".join(f"utt0 1 {a} {b - a} {name} {c}\n" for a, b, name, c in stretches)
    )
    words = refusal(lambda: Denoiser()(table["utt0"], labels=stretches))
    assert cause in words
    run("denoise-feats", "--labels=ctm", "scp:in.scp", "ark:out").failed_with(words)


@pytest.mark.parametrize("method", ["auto", "mm-ns"])
def test_the_case_of_a_label_does_not_matter(run, method):
    noisy, denoiser = noisy_features(beep=1)[0], Denoiser(method=method)
    expected = denoiser(noisy, "a", labels=[Stretch(0.5, 4.5, "speech"), Stretch(1, 1.5, "beep")])
    shouted = [Stretch(0.5, 4.5, "Speech"), Stretch(1, 1.5, "BEEP")]
    np.testing.assert_array_equal(denoiser(noisy, "a", labels=shouted), expected)
    write_table("ark:in.ark", {"a": noisy})
    Path("ctm").write_text("a 1 0.5 4 SPEECH\na 1 1 0.5 Beep\n")
    run("denoise-feats", f"--method={method}", "--labels=ctm", "ark:in.ark", "ark:out").succeeded()
    np.testing.assert_array_equal(read_table("ark:out")["a"], expected)


def test_labels_of_the_noises_alone_do_not_remove_the_speech():
    noisy, clean = noisy_features(snr=20, beep=1)
    denoised = Denoiser(method="mm-ns")(noisy, labels=[Stretch(1, 1.5, "beep")])
    assert (clean - denoised)[clean > clean.max() - 4].mean() < 0.7
