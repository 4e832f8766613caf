"""Make data/train_clean, data/clean, a dictionary and a unigram from AN4. Usage: prepare.py AN4"""

import re
import sys
from collections import defaultdict
from pathlib import Path

import soundfile

from kaldi_ns.labels import ngram


def write(path, lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(f"{line}\n" for line in sorted(set(lines))))


def prepare_set(an4, part, directory):
    """Write a data directory, and return its sentences."""
    pairs = re.findall(r"(.*)\((.*)\)", (an4 / f"etc/an4_{part}.transcription").read_text())
    texts = {name: re.sub("</?s>", "", words).split() for words, name in pairs}
    tables, speakers = defaultdict(list), defaultdict(list)
    Path(directory, "wav").mkdir(parents=True, exist_ok=True)
    for file_id in sorted((an4 / f"etc/an4_{part}.fileids").read_text().split()):
        _, speaker, name = file_id.split("/")
        key = f"{speaker}-{name.split('-')[0]}"
        # The publisher's files are SPHERE, which Kaldi does not read.
        audio = soundfile.read(next(an4.glob(f"wav/{file_id}.*")), dtype="int16")
        soundfile.write(path := f"{directory}/wav/{key}.wav", *audio)
        tables["wav.scp"].append(f"{key} {path}")
        tables["text"].append(" ".join([key, *texts[name]]))
        tables["utt2spk"].append(f"{key} {speaker}")
        speakers[speaker].append(key)
    tables["spk2utt"] = [" ".join([speaker, *sorted(keys)]) for speaker, keys in speakers.items()]
    for name, lines in tables.items():
        write(f"{directory}/{name}", lines)
    return texts.values()


def main(an4):
    sentences = prepare_set(an4, "train", "data/train_clean")
    prepare_set(an4, "test", "data/clean")
    lines = (an4 / "etc/an4.dic").read_text().splitlines()
    entries = [re.sub(r"\(\d\)", "", line).split() for line in lines if line.strip()]
    write("data/dict/lexicon.txt", ["<UNK> SIL", *map(" ".join, entries)])
    write("data/dict/nonsilence_phones.txt", (phone for entry in entries for phone in entry[1:]))
    for name in ("silence_phones", "optional_silence"):
        write(f"data/dict/{name}.txt", ["SIL"])
    words = sorted({entry[0] for entry in entries})
    Path("data/dict/lm.arpa").write_text(ngram.format_arpa(ngram.estimate(sentences, words, 1)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
