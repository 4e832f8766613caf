"""Make a data directory of some LibriSpeech readers. Usage: prepare.py CORPUS DATA_DIR READER..."""

import sys
from pathlib import Path


def main(corpus, directory, *readers):
    rows = []
    for reader in readers:
        if not (transcripts := list(Path(corpus).rglob(f"{reader}-*.trans.txt"))):
            sys.exit(f"{corpus} has no reader {reader}: it needs train-clean-5")
        for transcript in transcripts:
            for line in transcript.read_text().splitlines():
                key, words = line.split(maxsplit=1)
                if (audio := transcript.with_name(f"{key}.flac")).exists():
                    rows.append((key, audio.resolve(), reader, words))
    Path(directory).mkdir(parents=True, exist_ok=True)
    for column, name in enumerate(("wav.scp", "utt2spk", "text"), 1):
        Path(directory, name).write_text("".join(f"{r[0]} {r[column]}\n" for r in sorted(rows)))


if __name__ == "__main__":
    main(*sys.argv[1:])
