#!/usr/bin/env python3
"""Print the tables on naming sounds in docs/results.md. Usage: labels.py SETS [TABLE...]"""

import itertools
from pathlib import Path

import make_sets as made
import numpy as np
import soundfile
from make_sets import CORPORA, RATE
from measure import header, kaldi_ns, main, row

from kaldi_ns.io.ctm import read_ctm
from kaldi_ns.io.tables import read_matrices
from kaldi_ns.labels.scoring import ANY_EVENT, score
from kaldi_ns.labels.stretches import SPEECH, TALKER, to_frames

GMMS = ["--detector-scale=0", "--acoustic-scale=0.6"]
VARIANTS = {
    "GMM-HMMs, with no n-gram": [*GMMS, "--lm-scale=0"],
    "and the bigram pass": [*GMMS, "--lm-scale=1", "--trigram=false"],
    "and the trigram pass": [*GMMS, "--lm-scale=1"],
    "and the networks: the default": [],
    "The default without the GMMs": ["--acoustic-scale=0"],
}
KINDS = [*made.EVENTS, "beep"]
NAMES = [*KINDS, "music"]


def decoded(source, *flags):
    kaldi_ns("decode-labels", "--confidences", *flags, source, "ctm")
    return read_ctm("ctm")


def f1s(data, *flags):
    found = decoded(f"scp:{data}/feats.scp", "--remove-talkers", *flags)
    scores = score(read_ctm(f"{data}/labels.ctm"), found)
    return {label: frames.f1 for label, (frames, _) in scores.items()}


def _passes(title, data, kinds, *flags):
    header(f"Frame F1 on {title}", "Speech", "Any event", "Mean of the kinds")
    for name, more in VARIANTS.items():
        f1 = f1s(data, *flags, *more)
        figures = f1[SPEECH], f1[ANY_EVENT], np.mean([f1[kind] for kind in kinds])
        row(name, *(f"{figure:.3f}" for figure in figures))


def passes(sets):
    _passes("`scenes`", sets / "scenes", [*KINDS, TALKER])


def _routines(speech, sources, chain, rng):
    """Each utterance among five sounds in turn, of which each follows from the last two."""
    steady = made.esc10("4", made.BACKGROUNDS)
    for utterance in speech:
        before = rng.integers(RATE // 2, 3 * RATE)
        clean = made.room_tone(utterance.clean, len(utterance.clean) + 5 * RATE, rng)
        clean[before : before + len(utterance.clean)] = utterance.clean - utterance.clean.mean()
        labels = [(*np.add(made.active_span(utterance.clean), before), SPEECH)]
        level, at = made.level(clean), rng.integers(RATE // 2)
        noise = made.background(steady, len(clean), level / 10, rng)
        order = list(rng.choice(KINDS, 2, replace=False))
        while len(order) < 8:
            order.append(rng.choice(chain[order[-2], order[-1]], p=[0.8, 0.2]))
        for kind in order:
            half, length = sources[kind], int(rng.uniform(0.5, 1.2) * RATE)
            sound = made.excerpt(half, length, rng)
            if at + length > len(clean):
                break
            noise[at : at + length] += (
                sound * level * 10 ** (-rng.uniform(-3, 10) / 20) / made.level(half)
            )
            labels.append((at, at + length, kind))
            at += length  # With a pause between them, a trigram would see only one sound back.
        yield made.Utterance(utterance.key, utterance.text, clean, noise, labels)


def routine(_):
    """A task like the 2008 paper's: one source of each kind, trained on its first half."""
    rng, pool = np.random.default_rng(0), made.esc10("4", made.EVENTS)
    whole = {kind: max(clips, key=len) for kind, clips in pool.items()}
    whole["beep"] = np.tile(made.beeps(rng)[0], 8)
    chain = {
        pair: rng.choice([kind for kind in KINDS if kind != pair[1]], 2, replace=False)
        for pair in itertools.permutations(KINDS, 2)
    }
    for half, (name, speech) in enumerate(
        {"train": made.an4("train")[::3], "test": made.an4("test")}.items()
    ):
        sources = {kind: np.array_split(x, 2)[half] for kind, x in whole.items()}
        sources = {kind: x[slice(*made.active_span(x))] for kind, x in sources.items()}
        made.write_set(Path(name).absolute(), _routines(speech, sources, chain, rng))
    kaldi_ns("train-label-model", "scp:train/feats.scp", "train/labels.ctm", "routine")
    _passes("a routine", Path("test"), KINDS, "--label-model=routine")


def _lanes(stretches, names, frames):
    return to_frames([s for s in stretches if s.label in names], names, frames, 0.01).any(1)


def _frames(data):
    return {key: len(matrix) for key, matrix in read_matrices(f"scp:{data}/feats.scp")}


def _strange_scenes(name, kinds):
    """AN4's test speech, among pieces of sounds that have no label of their own."""
    steady = {"hiss": [np.random.default_rng(0).standard_normal(10 * RATE)]}
    made.write_set(Path(name).absolute(), made.with_scenes(made.an4("test"), steady, kinds, 1, 8))
    return Path(name)


def names(sets):
    header("Frames that get a sound's name", "%")
    talks = sum(_frames(sets / "talks").values()) / 100
    digits = sum(soundfile.info(path).duration for path in CORPORA.glob("fsdd/**/*.flac"))
    for title, source, seconds in (
        ("`talks`", f"{sets}/talks/wav.scp", talks),
        ("FSDD", CORPORA / "fsdd", digits),
    ):
        found = itertools.chain.from_iterable(decoded(source).values())
        named = sum(s.end - s.start for s in found if s.label in NAMES)
        row(f"Of {title}", f"{100 * named / seconds:.2f}")
    places = {path.stem: [soundfile.read(path)[0]] for path in CORPORA.glob("ambience/*.flac")}
    data = _strange_scenes("strange", made.esc10("4", made.BACKGROUNDS) | places)
    found, truth, hits = decoded(f"scp:{data}/feats.scp"), read_ctm(f"{data}/labels.ctm"), []
    for key, frames in _frames(data).items():
        sounding = _lanes(truth[key], [s.label for s in truth[key] if s.label != SPEECH], frames)
        hits.append(_lanes(found.get(key, []), NAMES, frames)[sounding])
    row("Of twelve unknown sounds", f"{100 * np.concatenate(hits).mean():.2f}")

    header("Confidence of a name on `scenes`", "Stretches", "Share of their frames that is right")
    data, stretches = sets / "scenes", []
    truth, frames = read_ctm(f"{data}/labels.ctm"), _frames(data)
    for key, found in decoded(f"scp:{data}/feats.scp").items():
        for s in (s for s in found if s.label in NAMES):
            true, told = (_lanes(x, [s.label], frames[key]) for x in (truth[key], [s]))
            stretches.append((s.confidence, told.sum(), np.sum(true & told)))
    confidence, told, right = np.transpose(stretches)
    for low, high in ((0.5, 0.7), (0.7, 0.9), (0.9, 1.0)):
        some = (low <= confidence) & (confidence < high + 1e-6 * (high == 1))
        row(f"{low} to {high}", some.sum(), f"{right[some].sum() / told[some].sum():.2f}")


def teaching(_):
    """Ten clips of a kind from ESC-10's training folds, and scenes with those of its test fold."""
    header("Taught from ten clips", "Frame F1", "Error cut, %: default", "`mm-ns`")
    for kind in ("chainsaw", "helicopter", "crackling_fire"):
        (clips := Path(f"clips_{kind}", kind)).mkdir(parents=True)
        for number, clip in enumerate(made.esc10("123", (kind,))[kind][::2][:10]):
            soundfile.write(clips / f"{number}.wav", clip, RATE)
        kaldi_ns("train-label-model", "--extend", clips.parent, kind)
        events = made.esc10("4", ("dog", "clock_tick", kind))
        data, taught = _strange_scenes(f"set_{kind}", events), f"--label-model={kind}"
        cuts = []
        for method in ("--method=auto", "--method=mm-ns"):
            before, after = (_error_during(data, kind, method, *f) for f in ([], [taught]))
            cuts.append(100 * (1 - after / before))
        row(f"`{kind}`", f"{f1s(data, taught)[kind]:.2f}", *cuts)


def _error_during(data, kind, *flags):
    kaldi_ns("denoise-feats", *flags, f"scp:{data}/feats.scp", "ark:out.ark")
    truth, clean = read_ctm(f"{data}/labels.ctm"), dict(read_matrices(f"scp:{data}/clean.scp"))
    errors = ((key, x - clean[key]) for key, x in read_matrices("ark:out.ark"))
    return sum(
        np.sum((e - e.mean(0))[_lanes(truth[key], [kind], len(e))] ** 2) for key, e in errors
    )


if __name__ == "__main__":
    main(__doc__, passes, routine, names, teaching)
