"""Lay out noises for add-noise. Usage: noise.py test|train ESC50 AMBIENCE OUT

Test noise is ESC-10 fold 4 and seven ambiences, which no embedded model was trained on. Training
noise is folds 1 to 3. OUT gets backgrounds/ and events/, with a folder for each kind.
"""

import csv
import sys
from pathlib import Path

import numpy as np
import soundfile

BACKGROUNDS = {"rain", "sea_waves", "helicopter", "chainsaw", "crackling_fire"}
PLACES = ("birds", "boat", "city", "coffee-shop", "storm", "train", "wind")


def copy(source, folder):
    samples, rate = soundfile.read(source, always_2d=True)
    folder.mkdir(parents=True, exist_ok=True)
    # ESC-50 pads short clips with digital silence, which is no noise at any SNR.
    soundfile.write(folder / f"{source.stem}.flac", np.trim_zeros(samples.mean(1)), rate)


def main(part, esc50, ambience, out):
    with Path(esc50, "meta/esc50.csv").open() as table:
        for row in csv.DictReader(table):
            if row["esc10"] == "True" and row["fold"] in {"test": "4", "train": "123"}[part]:
                role = "backgrounds" if row["category"] in BACKGROUNDS else "events"
                copy(Path(esc50, "audio", row["filename"]), Path(out, role, row["category"]))
    for place in PLACES if part == "test" else ():
        if not (path := next(Path(ambience).rglob(f"{place}.*"), None)):
            sys.exit(f"{ambience} has no recording named '{place}'")
        copy(path, Path(out, "backgrounds", place))


if __name__ == "__main__":
    main(*sys.argv[1:])
