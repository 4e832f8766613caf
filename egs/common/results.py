"""Print a table of word error rates. Usage: results.py HYPOTHESES DATA_DIR...

HYPOTHESES holds RECOGNISER/FRONT_END/SET, where SET is the name of one of the data directories and
each file has the form of Kaldi's `text`. Intervals are 95 % bootstrap intervals, which resample
utterances together with all their noisy copies.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from kaldialign import edit_distance

BASELINE, DEFAULT = "none", "auto"


def table(path):
    rows = (line.split() for line in path.read_text().splitlines()) if path.exists() else ()
    return {key: words for key, *words in rows}


def score(data, path):
    """The WER at each SNR, and over all with its interval. A missing utterance is all deleted."""
    guesses, snrs, origins = table(path), table(data / "utt2snr"), table(data / "utt2uniq")
    by_snr, by_origin = (defaultdict(lambda: np.zeros(2)) for _ in range(2))
    for key, words in table(data / "text").items():
        counts = edit_distance(words, guesses.get(key, []))["total"], len(words)
        by_origin[origins.get(key, [key])[0]] += counts
        if key in snrs:
            by_snr[float(snrs[key][0])] += counts
    counts = np.array(list(by_origin.values()))
    draws = counts[np.random.default_rng(0).integers(len(counts), size=(2000, len(counts)))].sum(1)
    interval = np.percentile(100 * draws[:, 0] / draws[:, 1], [2.5, 97.5])
    rates = {snr: 100 * wrong / words for snr, (wrong, words) in sorted(by_snr.items())[::-1]}
    return rates if len(rates) > 1 else {}, 100 * np.divide(*counts.sum(0)), interval


def main(hypotheses, *directories):
    for recogniser in sorted(Path(hypotheses).iterdir()):
        lines, overall = [], {}
        for front_end in sorted(recogniser.iterdir(), key=lambda p: (p.name != BASELINE, p.name)):
            header, line = f"{'front end':<14}", f"{front_end.name:<14}"
            for data in map(Path, directories):
                rates, rate, (low, high) = score(data, front_end / data.name)
                header += "".join(f"{snr:4g} dB" for snr in rates) + f"{data.name:>20}"
                line += "".join(f"{value:7.1f}" for value in rates.values())
                line += f"{rate:7.1f} [{low:4.1f}, {high:4.1f}]".rjust(20)
                overall[front_end.name] = rate
            lines.append(line)
        print(f"\nWER in %, recogniser '{recogniser.name}'", header, *lines, sep="\n")
        if {BASELINE, DEFAULT} <= overall.keys():  # Of the default, on the last set.
            print(
                f"Relative WER reduction: {100 * (1 - overall[DEFAULT] / overall[BASELINE]):.1f} %"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
