"""The public recordings that the embedded models learn from, less all test material."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from kaldi_ns.simulate.mixing import Mixer, MixingOptions

RATE = 16000
EVENTS = ("dog", "crying_baby", "sneezing", "rooster", "clock_tick")
TEST_READERS = {"6272", "7367", "7859", "8629"}
TEST_ORDERS = 40  # The last ones, in sorted order.
DEVELOPMENT_READERS = {"118", "226", "4680"}
DEVELOPMENT_ORDERS = 40
DEVELOPMENT_FOLD = "3"


@dataclass
class Material:
    speech: dict[str, list[np.ndarray]]  # By corpus.
    backgrounds: dict[str, list[np.ndarray]]  # By kind.
    events: dict[str, list[np.ndarray]]


def read(path):
    return soundfile.read(path, dtype="float32")[0] * 32768


def load(corpora: Path, hold_out: bool, with_an4: bool) -> Material:
    """With `hold_out`, also leave out what the development sets are made of."""
    speakers = sorted(corpora.glob("an4/wav/an4_clstk/*"))
    readers = TEST_READERS | (DEVELOPMENT_READERS if hold_out else set())
    orders = sorted(corpora.glob("orders/*.flac"))[: -TEST_ORDERS - DEVELOPMENT_ORDERS * hold_out]
    paths = {
        "an4": [
            path
            for i, speaker in enumerate(speakers)
            if with_an4 and not (hold_out and i % 5 == 2)
            for path in sorted(speaker.iterdir())
        ],
        "librispeech": [
            path
            for path in sorted(corpora.glob("librispeech/*/*/*/*.flac"))
            if path.parts[-3] not in readers
        ],
        "orders": orders,
    }
    if not (speakers and paths["librispeech"] and orders):
        raise SystemExit(f"{corpora} must hold an4/, librispeech/, orders/ and esc10/")
    speech = {corpus: [read(path) for path in files] for corpus, files in paths.items() if files}

    mixer = Mixer(MixingOptions(), RATE, np.random.default_rng(0))
    for i, clip in enumerate(speech["orders"]):  # These have long pauses at each end.
        start, stop = mixer.extent(clip)
        speech["orders"][i] = clip[max(0, start - RATE * 2 // 5) : stop + RATE * 2 // 5]
    material = Material(speech, {}, {})
    with (corpora / "esc10/meta/esc50.csv").open() as table:
        for row in csv.DictReader(table):
            if row["fold"] in "123" and not (hold_out and row["fold"] == DEVELOPMENT_FOLD):
                clip = read(corpora / "esc10/audio" / row["filename"])
                pool = material.events if row["category"] in EVENTS else material.backgrounds
                pool.setdefault(row["category"], []).append(clip[slice(*mixer.extent(clip, 50))])
    return material
