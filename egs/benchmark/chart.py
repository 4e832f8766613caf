#!/usr/bin/env python3
"""Draw docs/errors-and-speed.png from the tables in docs/results.md."""

import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[2] / "docs"
NOISY = ("background", "ambience", "scenes")
OFFSETS = {"logmmse": (-52, -3), "fgmm": (-34, -1), "pf": (-4, 7), "fgmm-bic": (-55, -3)}
NAMES = {"kaldi-ns, default": "auto", "kaldi-ns, --method=igmm": "igmm"}
NAMES["kaldi-ns, --model=fast"] = "--model=fast"


def rows(page):
    """Each row of each table, by its column headings."""
    for table in re.findall(r"(?:^\|.*\n)+", page.replace("`", ""), re.M):
        names, _, *lines = (
            [cell.strip() for cell in x.split("|")[1:-1]] for x in table.splitlines()
        )
        yield from (dict(zip(names, line, strict=True)) for line in lines)


def main():
    errors, speeds = {}, {}
    for row in rows((DOCS / "results.md").read_text()):
        name = NAMES.get(first := next(iter(row.values())), first)
        if "clean" in row:
            errors[name] = np.mean([float(row[data].split("/")[0]) for data in NOISY])
        if "Ratio" in row or "Peer" in row:
            speeds[name] = float(row["Times real time"]), "Peer" not in row
    figure = Figure((8, 4.6), layout="constrained")
    axis = figure.subplots()
    axis.axhline(errors["None"], color="0.6", linestyle="--", linewidth=1)
    axis.annotate(
        "no denoising",
        (0.01, errors["None"] + 0.4),
        xycoords=("axes fraction", "data"),
        color="0.4",
    )
    for ours, label, style in (
        (True, "kaldi-ns, on features", "oC0"),
        (False, "peers, on audio", "sC1"),
    ):
        points = {
            n: (x, errors[n]) for n, (x, mine) in speeds.items() if mine == ours and n in errors
        }
        axis.plot(*zip(*points.values(), strict=True), style, label=label)
        for name, point in points.items():
            text, weight = ("auto (the default)", "bold") if name == "auto" else (name, "normal")
            axis.annotate(
                text, point, OFFSETS.get(name, (6, -3)), textcoords="offset points", weight=weight
            )
    axis.set(xscale="log", xlim=(5, 8000), ylim=(20, 60), xlabel="Times real time, on one core")
    axis.set_ylabel("A GMM's word errors in %, mean of three noisy sets")
    axis.xaxis.set_major_formatter("{x:g}")
    axis.spines[["top", "right"]].set_visible(False)
    axis.legend(loc="lower left", frameon=False)
    figure.savefig(DOCS / "errors-and-speed.png", dpi=100)


if __name__ == "__main__":
    main()
