#!/usr/bin/env python3
"""Print the tables of word errors in docs/results.md. Usage: accuracy.py SETS [TABLE...]"""

from pathlib import Path

import numpy as np
import soxr
from measure import SETS, error_removed, header, kaldi_ns, main, row, timed
from peers import PEERS
from score import word_error_rate

from kaldi_ns import Denoiser
from kaldi_ns.features.extract import extract
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.audio import read_audio_table
from kaldi_ns.io.tables import read_matrices

METHODS = ("igmm", "fgmm-bic", "fgmm", "vts", "pf-mm-ns", "mm-ns", "pf")


def wer(data, rspecifier="ark:out.ark", recogniser="clean"):
    return word_error_rate(data, read_matrices(rspecifier), recogniser)


def both(data, rspecifier="ark:out.ark"):
    return " / ".join(f"{wer(data, rspecifier, name):.1f}" for name in ("clean", "multi"))


def denoise(data, *flags):
    talkers = f"--remove-talkers={data.name == 'scenes'}"  # Their words are not in the text.
    return kaldi_ns("denoise-feats", talkers, *flags, f"scp:{data}/feats.scp", "ark:out.ark")


def front_end_row(sets, name, *flags):
    cells = []
    for data in SETS:
        denoise(sets / data, *flags)
        cells.append(both(sets / data))
    row(name, *cells)


def headline(sets):
    header("Front end", *SETS)
    row("None", *(both(sets / data, f"scp:{sets / data}/feats.scp") for data in SETS))
    front_end_row(sets, "kaldi-ns, default")
    front_end_row(sets, "kaldi-ns, `--model=fast`", "--model=fast")
    front_end_row(sets, "kaldi-ns, `--method=igmm`", "--method=igmm")


def labels_and_network(sets):
    """What given labels add to the network, and what it costs to keep every voice."""
    header("The default on `scenes`", "Word errors")
    for name, *flags in (
        ("Keeping talkers", "--remove-talkers=false"),
        ("With true labels", f"--labels={sets}/scenes/labels.ctm"),
    ):
        denoise(sets / "scenes", *flags)
        row(name, both(sets / "scenes"))


def peers(sets):
    header("Front end", *SETS)
    for peer in PEERS:
        cells = []
        for data in SETS:
            timed(
                Path(__file__).with_name("peers.py"), peer, f"scp:{sets / data}/wav.scp", "ark:wav"
            )
            timed("compute-fbank-feats", "ark:wav", "ark:out.ark")
            cells.append(both(sets / data))
        row(peer, *cells)


def method_row(sets, name, *flags):
    rates = []
    for data in SETS:
        denoise(sets / data, *flags)
        rates.append(wer(sets / data))
        if data == "background":
            output = dict(read_matrices("ark:out.ark"))
            pair = (dict(read_matrices(f"scp:{sets / data}/{n}.scp")) for n in ("feats", "clean"))
            removed = error_removed(output, *pair)
    row(name, *rates, f"{removed:.0f}")


def methods(sets):
    header("Method", *SETS, "Error removed, %")
    method_row(sets, "`--correction=false`", "--correction=false")
    for method in METHODS:
        method_row(sets, f"`{method}`", f"--method={method}")


def interfaces(sets):
    data = sets / "ambience"
    header("Way in", "WER on `ambience`")
    kaldi_ns("compute-feats", f"scp:{data}/wav.scp", "ark:out.ark")
    row("`compute-feats`", wer(data))
    kaldi_ns("denoise-data-dir", data, "denoised")
    row("`denoise-data-dir`", wer(data, "scp:denoised/feats.scp"))
    for command in ("denoise-wav", "denoise-wav --restraint=0"):
        kaldi_ns(*command.split(), f"scp:{data}/wav.scp", "ark:wav")
        row(
            f"`{command}`, then `compute-fbank-feats`",
            wer(data, "ark:compute-fbank-feats ark:wav ark:- 2> /dev/null |"),
        )


MFCC = {"feature_type": "mfcc"}
SETTINGS = {
    "23 bins": {},
    "31 bins and energy, 64 to 7000 Hz": {
        "num_mel_bins": 31,
        "use_energy": True,
        "low_freq": 64,
        "high_freq": 7000,
    },
    "80 bins": {"num_mel_bins": 80},
    "24 bins at 8 kHz": {"num_mel_bins": 24, "sample_frequency": 8000},
    "23 bins at 8 kHz": {"sample_frequency": 8000},
    "23 bins at 8 kHz, taken for 16 kHz": {"sample_frequency": 8000},
    "Hires MFCC": MFCC
    | {"num_mel_bins": 40, "num_ceps": 40, "use_energy": False, "high_freq": -400},
    "13 MFCCs": MFCC,
    "sre16/v2 MFCC": MFCC
    | {"sample_frequency": 8000, "high_freq": 3700, "num_ceps": 23, "snip_edges": False},
    "voxceleb/v2 MFCC": MFCC
    | {"high_freq": 7600, "num_mel_bins": 30, "num_ceps": 30, "snip_edges": False},
}


def settings(sets):
    """The error removed on `ambience` at 5 dB."""
    header("Features", "On log-Mel frames, %", "On the columns, %")
    audio = [
        {
            key: x.samples[0].astype(np.float32)
            for key, x in read_audio_table(f"scp:{sets}/ambience/{name}.scp")
            if "snr05" in key
        }
        for name in ("wav", "clean_wav")
    ]
    for name, values in SETTINGS.items():
        options, rng = FeatureOptions(**values), np.random.default_rng(0)
        noisy, clean = (
            {
                key: extract(soxr.resample(x, 16000, options.rate), options, rng)
                for key, x in side.items()
            }
            for side in audio
        )
        denoiser = Denoiser() if "taken for" in name else Denoiser(**values)
        denoised = {key: denoiser(features, key) for key, features in noisy.items()}
        row(
            name,
            *(f"{error_removed(denoised, noisy, clean, view):.0f}" for view in (options, None)),
        )


if __name__ == "__main__":
    main(
        __doc__,
        headline,
        labels_and_network,
        peers,
        methods,
        interfaces,
        settings,
    )
