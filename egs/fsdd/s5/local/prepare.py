"""Join each speaker's digits into strings. Usage: prepare.py RECORDINGS DATA_DIR FIRST_TAKE TAKES

The clips have no silence, so pauses and a faint room tone are added. words.ctm has the digits.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile

from kaldi_ns.simulate.mixing import Mixer, MixingOptions, coloured_noise

RATE = 8000
WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
ROOM_TONE_DB = 40


def string_of(paths, rng):
    """The audio, and each word with its start and duration."""
    mixer, parts, words = Mixer(MixingOptions(), RATE, rng), [np.zeros(int(0.3 * RATE))], []
    for path in paths:
        clip = soundfile.read(path)[0]
        clip = (clip - clip.mean())[slice(*mixer.extent(clip, 35))]
        words.append((WORDS[int(path.name[0])], sum(map(len, parts)) / RATE, len(clip) / RATE))
        parts += [clip * (0.05 / mixer.level(clip)), np.zeros(int(rng.uniform(0, 0.15) * RATE))]
    audio = np.concatenate([*parts, parts[0]])
    tone = coloured_noise(1 / np.sqrt(np.arange(2, 30)), len(audio), rng)
    return audio + tone * (0.05 * 10 ** (-ROOM_TONE_DB / 20) / tone.std()), words


def main(recordings, directory, first, takes):
    rng, clips, tables = np.random.default_rng(int(first)), defaultdict(list), defaultdict(list)
    for path in sorted(Path(recordings).glob("?_*_*.*")):
        _, speaker, take = path.stem.split("_")
        if 0 <= int(take) - int(first) < int(takes):
            clips[speaker].append(path)
    Path(directory, "wav").mkdir(parents=True, exist_ok=True)
    for speaker, paths in clips.items():
        rng.shuffle(paths)
        cuts = np.cumsum(rng.integers(1, 8, len(paths)))
        for index, group in enumerate(np.split(np.array(paths), cuts[cuts < len(paths)])):
            key, (audio, words) = f"{speaker}-{index:03}", string_of(group, rng)
            soundfile.write(path := f"{directory}/wav/{key}.wav", audio, RATE)
            tables["wav.scp"].append(f"{key} {path}")
            tables["utt2spk"].append(f"{key} {speaker}")
            tables["text"].append(" ".join([key, *(word for word, *_ in words)]))
            tables["words.ctm"] += [f"{key} 1 {at:.3f} {span:.3f} {w}" for w, at, span in words]
    for name, lines in tables.items():
        Path(directory, name).write_text("".join(f"{line}\n" for line in sorted(lines)))


if __name__ == "__main__":
    main(*sys.argv[1:])
