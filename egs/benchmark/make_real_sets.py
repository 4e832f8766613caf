#!/usr/bin/env python3
"""Make the benchmark's sets of real recordings. Usage: make_real_sets.py CLONES OUT

CLONES is as for egs/embedded/build.py. The Pansori talks may not be passed on, so nor may OUT.
"""

import io
import sys
from collections import Counter
from pathlib import Path, PurePath

import make_sets as sets
import numpy as np
import soundfile
from make_sets import CORPORA, RATE, Utterance

sys.path.append(str(Path(__file__).resolve().parents[1] / "embedded"))
from sources import Repository


def talks(clones):
    """Eight clips of every second talk, and the counts of all the corpus's words."""
    repository, chosen, counts = Repository(clones, "yc9701/pansori-tedxkr-corpus"), [], Counter()
    for number, (name, data) in enumerate(
        repository.files(sorted(repository.names("*.trans.txt")))
    ):
        texts = dict(line.split(maxsplit=1) for line in data.decode().splitlines())
        counts.update(word for text in texts.values() for word in text.split())
        # The model cannot spell digits or Latin letters.
        usable = [
            k
            for k, text in texts.items()
            if len(text) >= 15 and min("".join(text.split())) > "\x7f"
        ]
        keys = usable[:: max(len(usable) // 8, 1)][:8] if number % 2 == 0 else []
        files = repository.files([f"{PurePath(name).parent}/{key}.flac" for key in keys])
        for i, (key, (_, flac)) in enumerate(zip(keys, files, strict=True)):
            chosen.append(
                Utterance(f"talk{number:02}-{i}", texts[key], soundfile.read(io.BytesIO(flac))[0])
            )
    return chosen, counts


def rooms():
    for line in (CORPORA / "voices/text").read_text().splitlines():
        name, text = line.split(maxsplit=1)
        noise, reader, _, _, microphone = name.split("-")[4:9]
        yield Utterance(
            f"{reader}_{microphone}-{noise}",
            text,
            soundfile.read(CORPORA / f"voices/{name}.flac")[0],
        )


def conversations(speech, noises, rng):
    """Six turns of two readers. The second is 12 to 24 dB down, and 15 dB over the background."""
    readers = {}
    for utterance in speech:
        readers.setdefault(utterance.key.split("-")[0], []).append(utterance.clean)
    for number in range(24):
        down, track, labels = 12 + 6 * (number % 3), np.zeros(RATE // 2), []
        pair = [list(readers.values())[i] for i in rng.choice(len(readers), 2, replace=False)]
        for is_quiet in (0, 1) * 3:
            clip = pair[is_quiet][rng.integers(len(pair[is_quiet]))]
            length = int((rng.uniform(0.7, 2.5) if is_quiet else rng.uniform(2, 4)) * RATE)
            turn = clip[slice(*sets.active_span(clip))][:length]
            labels.append((len(track), len(track) + len(turn), "quiet" if is_quiet else "loud"))
            turn = turn * 0.1 * 10 ** (-down * is_quiet / 20) / sets.level(turn)
            track = np.r_[track, turn, np.zeros(int(rng.uniform(0.2, 0.8) * RATE))]
        noise = sets.background(noises, len(track), 0.1 * 10 ** (-(down + 15) / 20), rng)
        yield Utterance(f"down{down}_{number:02}-0", "", track, noise, labels)


def main(clones, out):
    rng, (speech, counts) = np.random.default_rng(0), talks(clones)
    steady = sets.esc10("4", sets.BACKGROUNDS)
    places = {path.stem: [soundfile.read(path)[0]] for path in CORPORA.glob("ambience/*.flac")}
    places["babble"] = [sets.babble(sets.talkers(280, 300), rng)]
    events = sets.esc10("4", sets.EVENTS) | {"beep": sets.beeps(rng)}
    vocabulary = {word for u in speech for word in u.text.split()} | {
        w for w, _ in counts.most_common(1000)
    }
    for name, utterances in {
        "talks": speech,
        "talks_noisy": sets.with_background(speech, places | steady, 21, (10,)),
        "talks_scenes": sets.with_scenes(speech, steady, events, 1, 22),
    }.items():
        sets.write_set(out / name, utterances, hires=True)
        (out / name / "word_counts").write_text(
            "".join(f"{w} {counts[w]}\n" for w in sorted(vocabulary))
        )
    sets.write_set(out / "rooms", rooms())
    sets.write_set(
        out / "conversations", conversations(sets.readers(), steady, np.random.default_rng(23))
    )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
