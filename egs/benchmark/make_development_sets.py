#!/usr/bin/env python3
"""Mix the sets on which we tune. Usage: make_development_sets.py CLONES OUT

Their voices, noises and rooms are in neither the training material nor the test sets. The `acted`
sets are Korean, for the chain model. The `read` sets are from LibriSpeech test-clean, for Whisper
and for voice detection. There is one exception: the frozen GMMs know only AN4's words, so the
`letters` sets take AN4's training speakers.

CLONES is as for egs/embedded/build.py.
"""

import io
import re
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path, PurePath

import make_sets as sets
import numpy as np
import scipy.io
import scipy.signal
import soxr
from make_real_sets import conversations
from numpy.linalg import norm

from kaldi_ns.simulate.rooms import from_direct_sound

sys.path.append(str(Path(__file__).resolve().parents[1] / "embedded"))
from sources import Repository

# Noice's sounds that are synthetic, or that may share a recording with the test ambiences.
_UNUSED = re.compile("_noise|birds|coffee|ship|thunder|train|wind_[01]|heartbeat|beeps")


def readers(clones, seconds=(3, 7)):
    """Every ninth utterance of about some length."""
    repository = Repository(clones, "lalking52/compressor_project")
    texts = repository.table("LibriSpeech/test-clean/*.trans.txt")
    clips = repository.audio(repository.names("LibriSpeech/test-clean/*.flac"))
    fitting = [
        (PurePath(name).stem, x)
        for name, x in clips
        if seconds[0] < len(x) / sets.RATE < seconds[1]
    ]
    return [sets.Utterance(key, texts[key], x / 32768) for key, x in fitting[::9]]


def korean(clones):
    """Four sentences of each actor in the open samples of the EmotionTTS corpus."""
    repository, actors = Repository(clones, "emotiontts/emotiontts_open_db"), defaultdict(list)
    texts = repository.files(repository.names("Dataset/*/transcript/*.txt"))
    texts = {PurePath(name).stem: data.decode("utf-8-sig", "replace") for name, data in texts}
    for name in repository.names("Dataset/SpeechCorpus/*.wav"):
        words = re.sub("[.,?!~]", " ", texts.get(PurePath(name).stem, "")).split()
        if re.fullmatch("[가-힣]{15,32}", "".join(words)):
            actors[PurePath(name).parts[-3]].append((name, " ".join(words)))
    chosen = {
        name: text
        for number, clips in enumerate(actors.values())
        for name, text in (clips * 50)[4 * number :][: min(4, len(clips))]
    }
    return [
        sets.Utterance(f"{PurePath(name).stem}-0", chosen[name], x / 32768)
        for name, x in repository.audio(list(chosen))
    ]


def noises(clones):
    """Lasting sounds, and sudden ones."""
    noice, hu = Repository(clones, "ashutoshgngwr/noice"), Repository(clones, "speechdnn/Noises")
    names = [name for name in noice.names("*.mp3") if not _UNUSED.search(name)]
    places = {name: [x[slice(*sets.active_span(x))]] for name, x in noice.audio(names)}
    others = [x[slice(*sets.active_span(x, 40))] for _, x in hu.audio(hu.names("Nonspeech/*"))]
    return places | {f"other {i}": others for i in range(10)}, {"other": others}


def rooms(clones):
    """Responses of the Aachen database, as heard by one ear."""
    repository = Repository(clones, "LauraHartog/DALGO_Aufgabe2")
    names = [n for n in repository.names("AIR_1_4/air_binaural*.mat") if "aula" not in n]
    stored = (scipy.io.loadmat(io.BytesIO(data)) for _, data in repository.files(names))
    return [from_direct_sound(soxr.resample(m["h_air"].ravel(), 48000, sets.RATE)) for m in stored]


def in_rooms(speech, responses, rng):
    for utterance in speech:
        dry = utterance.clean
        wet = scipy.signal.fftconvolve(dry, responses[rng.integers(len(responses))])[: len(dry)]
        yield replace(utterance, clean=wet * dry.std() / wet.std())


def far_away(speech, places, responses, rng):
    """Speech and noise across one room or another. The echo counts as noise."""
    responses = [r for r in responses if 2 < 20 * np.log10(norm(r[:800]) / norm(r[800:])) < 14]
    for heard, dry in zip(in_rooms(speech, responses, rng), speech, strict=True):
        level = sets.level(heard.clean) * 10 ** (-rng.uniform(8, 22) / 20)
        sound = replace(dry, clean=sets.background(places, len(dry.clean), level, rng))
        noise = next(in_rooms([sound], responses, rng)).clean
        yield replace(dry, noise=heard.clean + noise - dry.clean)


def main(clones, out):
    rng = np.random.default_rng(0)
    read, letters, (places, events) = readers(clones), sets.an4("train")[::5], noises(clones)
    babble = [sets.babble([utterance.clean for utterance in read], rng)]
    places |= {f"babble {i}": babble for i in range(4)}
    acted, responses = korean(clones), rooms(clones)
    halls = list(in_rooms(acted, responses, rng))
    both, long = acted[::2] + halls[1::2], readers(clones, (12, 29))
    talkers = {"talker": [u.clean[slice(*sets.active_span(u.clean))] for u in read]}
    busy = {f"other{i}": events["other"] for i in range(5)} | talkers
    for name, utterances in {
        "acted": sets.with_background(halls, places, 0, (35,)),
        "acted_noisy": sets.with_background(both, places, 1, (8,)),
        "acted_scenes": sets.with_scenes(both, places, events, 1, 2),
        "read_rooms": far_away(long, places, responses, rng),
        "read_noisy": sets.with_background(long, places, 3, (4,)),
        "read_turns": conversations(read, places, np.random.default_rng(6)),
        "letters": letters,
        "letters_noisy": sets.with_background(letters, places, 4, (10, 2)),
        "letters_scenes": sets.with_scenes(letters, places, busy, 1, 5),
    }.items():
        sets.write_set(out / name, utterances, hires=name.startswith("acted"))
    counts = Counter(word for utterance in acted for word in utterance.text.split())
    for directory in out.glob("acted*"):
        (directory / "word_counts").write_text("".join(f"{w} {n}\n" for w, n in counts.items()))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
