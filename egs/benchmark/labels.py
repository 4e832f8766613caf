#!/usr/bin/env python3
"""Print the tables on the label search in docs/results.md. Usage: labels.py SETS [TABLE...]"""

import numpy as np
from make_sets import CORPORA
from measure import header, kaldi_ns, main, row

from kaldi_ns import Denoiser
from kaldi_ns.features.extract import extract
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.audio import read_audio, read_audio_table
from kaldi_ns.io.ctm import read_ctm
from kaldi_ns.labels.scoring import ANY_EVENT, score
from kaldi_ns.labels.stretches import OTHER, SPEECH

VARIANTS = {
    "Default": [],
    "Without the trigram pass": ["--trigram=false"],
    "Without the GMMs": ["--acoustic-scale=0"],
    "Without the detector": ["--detector-scale=0", "--acoustic-scale=0.3", "--lm-scale=1"],
}


def frame_tallies(data, *flags):
    kaldi_ns("decode-labels", "--remove-talkers", *flags, f"scp:{data}/feats.scp", "ctm")
    scores = score(read_ctm(f"{data}/labels.ctm"), read_ctm("ctm"))
    return {label: frames for label, (frames, _) in scores.items()}


def passes(sets):
    header("Frame F1 on `scenes`", "Speech", "Any event", "Mean of the seven kinds")
    for name, flags in VARIANTS.items():
        f1 = {label: tally.f1 for label, tally in frame_tallies(sets / "scenes", *flags).items()}
        f1.pop(OTHER, None)
        figures = f1.pop(SPEECH), f1.pop(ANY_EVENT), np.mean(list(f1.values()))
        row(name, *(f"{figure:.3f}" for figure in figures))


def speech(sets):
    header("Frames called speech", "%")
    row(
        "Of the speech in `reader_scenes`",
        100 * frame_tallies(sets / "reader_scenes")[SPEECH].recall,
    )
    denoiser, rng = Denoiser(), np.random.default_rng(0)
    for name in ("background", "ambience", "scenes"):
        labels = read_ctm(f"{sets}/{name}/labels.ctm") if name == "scenes" else {}
        tables = (read_audio_table(f"scp:{sets}/{name}/{n}.scp") for n in ("wav", "clean_wav"))
        called = total = 0.0
        for (key, mixed), (_, clean) in zip(*tables, strict=True):
            if "talker" not in [stretch.label for stretch in labels.get(key, ())]:
                noise = mixed.samples[0].astype(np.float32) - clean.samples[0]
                found = denoiser.labels(extract(noise, FeatureOptions(), rng))[0]
                called += sum(s.end - s.start for s in found if s.label == SPEECH)
                total += mixed.seconds
        row(
            f"Of the noise of `{name}` alone" + ", less talkers" * bool(labels),
            100 * called / total,
        )


def places(_):
    header("Each ambience alone, in pieces of 3 s", "% called speech")
    denoiser, rng = Denoiser(), np.random.default_rng(0)
    for path in sorted(CORPORA.glob("ambience/*.flac")):
        features = extract(read_audio(str(path)).samples[0], FeatureOptions(), rng)
        found = (
            denoiser.labels(piece)[0] for piece in np.array_split(features, len(features) // 300)
        )
        seconds = sum(s.end - s.start for labels in found for s in labels if s.label == SPEECH)
        row(path.stem, 1e4 * seconds / len(features))


if __name__ == "__main__":
    main(__doc__, passes, speech, places)
