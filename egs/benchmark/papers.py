#!/usr/bin/env python3
"""Print the papers' results beside ours under their conditions. Usage: papers.py SETS [TABLE...]"""

import numpy as np
from accuracy import wer
from measure import CONF, SETS, header, kaldi_ns, main, row

FUJIMOTO, RESEATED, JITSUHIRO, REPAIR = (
    f"--config={CONF}/{paper}{end}.conf"
    for paper in ("fujimoto2014", "jitsuhiro2008")
    for end in ("", "-repair")
)
# Mean word errors in the 2014 paper: AURORA2's sets A and B, and its large vocabulary.
PUBLISHED = {
    "none": (43.8, 39.3, 48.3),
    "vts": (25.4, 24.7, 35.3),
    "fgmm": (23.3, 22.4, 29.7),
    "fgmm-bic": (23.2, 22.6, 29.2),
    "igmm": (22.3, 21.4, 28.2),
}


def errors(data, *flags):
    kaldi_ns("denoise-feats", *flags, f"scp:{data}/feats.scp", "ark:out.ark")
    return wer(data)


def speech_model(sets, gaussians, *flags):
    training = f"scp:{sets}/train_clean/feats.scp"
    kaldi_ns("train-speech-model", f"--num-gaussians={gaussians}", *flags, training, "speech.npz")
    return "--speech-model=speech.npz"


def fujimoto(sets):
    """With 512 Gaussians, trained on the recogniser's clean speech."""
    model, noisy = speech_model(sets, 512, "--room-tone=0"), [sets / name for name in SETS[1:]]
    theirs = "Paper: set A", "Set B", "Large vocabulary"
    header("Method", *SETS[1:], "Mean", "Errors cut, %", *theirs)
    plain = [wer(data, f"scp:{data}/feats.scp") for data in noisy]
    row("None", *plain, np.mean(plain), *[""] * 4)
    for method, *repair in [*zip(list(PUBLISHED)[1:]), ("igmm", RESEATED)]:
        rates = [errors(data, FUJIMOTO, *repair, model, f"--method={method}") for data in noisy]
        ours, published = (
            np.mean(rates) / np.mean(plain),
            np.divide(PUBLISHED[method], PUBLISHED["none"]),
        )
        name = f"`{method}`" + ", with the repair" * len(repair)
        row(name, *rates, np.mean(rates), *(100 * (1 - np.r_[ours, published])))


def jitsuhiro(sets):
    """With 200 Gaussians adapted to each speaker, and label models of the task's own sounds."""
    data, train = sets / "scenes", sets / "train_scenes"
    speakers, general = f"--utt2spk=ark:{data}/utt2spk", speech_model(sets, 200)
    # It adapts to the noisy features, with no transcripts.
    adaptation = speakers, general, "--remove-talkers", f"scp:{data}/feats.scp", "adapted.npz"
    kaldi_ns("adapt-speech-model", *adaptation)
    paper = JITSUHIRO, speakers, "--speech-model=adapted.npz"
    header("Method", "Word errors on `scenes`", "With the repair")
    row("None", wer(data, f"scp:{data}/feats.scp"), "")
    row("SM-NS", errors(data, *paper, "--method=vts"), "")
    plain = "--method=pf", "--polyak-frames=10"
    row("PF", *(errors(data, *paper, *more, *plain) for more in ([], [REPAIR])))
    for size in (4, 8, 12):
        sizes, features = (f"--num-gaussians={size}", "--detector-epochs=0"), train / "feats.scp"
        kaldi_ns("train-label-model", *sizes, f"scp:{features}", train / "labels.ctm", "labels")
        flags = *paper, "--label-model=labels"
        row(f"MM-NS, {size} Gaussians", errors(data, *flags, "--method=mm-ns"), "")
        row(f"PF-MM-NS, {size} Gaussians", *(errors(data, *flags, *m) for m in ([], [REPAIR])))
    print("\nThe paper has PF-MM-NS ahead of MM-NS at each size, and PF no better than none.")


if __name__ == "__main__":
    main(__doc__, fujimoto, jitsuhiro)
