"""Transcribe a data directory's feats.scp with a Kaldi chain model. Needs Kaldi's programs on PATH.

The features go in without CMVN, as in Kaldi's chain recipes.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from kaldi_ns.io.specifiers import parse_rows

_SEARCH = "--acoustic-scale=1 --beam=10 --lattice-beam=0.5 --max-active=3000 --allow-partial"
_IVECTOR_FILES = {
    "splice-config": "splice.conf",
    "cmvn-config": "online_cmvn.conf",
    "lda-matrix": "final.mat",
    "global-cmvn-stats": "global_cmvn.stats",
    "diag-ubm": "final.dubm",
    "ivector-extractor": "final.ie",
}


def decode(
    model: Path, graph: Path, ivectors: Path | None, rspecifier: str, subsampling: int = 3
) -> dict[str, str]:
    """The words in each utterance. `graph` holds HCLG.fst and words.txt."""
    options = [
        *_SEARCH.split(),
        f"--frame-subsampling-factor={subsampling}",
        "--frames-per-chunk=150",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        features, vectors, alone = (
            f"ark:{scratch}/{name}" for name in ("feats", "ivectors", "utt")
        )
        _kaldi("copy-feats", rspecifier, features)
        if ivectors:
            keys = (
                line.split()[0] for line in _kaldi("feat-to-len", features, "ark,t:-").splitlines()
            )
            Path(scratch, "utt").write_bytes(b"".join(b"%s %s\n" % (key, key) for key in keys))
            # An extractor that a recipe trained keeps its splicing on one line, under another name.
            files = {option: ivectors / name for option, name in _IVECTOR_FILES.items()}
            if not files["splice-config"].exists():
                files["splice-config"] = Path(scratch, "splice.conf")
                files["splice-config"].write_text(
                    "\n".join((ivectors / "splice_opts").read_text().split())
                )
            flags = [f"--{option}={path}" for option, path in files.items()]
            _kaldi(
                "ivector-extract-online2",
                *flags,
                "--max-count=100",
                "--ivector-period=10",
                alone,
                features,
                vectors,
            )
            options += [f"--online-ivectors={vectors}", "--online-ivector-period=10"]
        best = _kaldi(
            "nnet3-latgen-faster",
            *options,
            model,
            graph / "HCLG.fst",
            features,
            "ark:/dev/null",
            "ark,t:-",
        )
    words = {number: word for word, number in parse_rows((graph / "words.txt").read_bytes())}
    return {key: " ".join(words[n] for n in numbers.split()) for key, numbers in parse_rows(best)}


def _kaldi(*command: str | Path) -> bytes:
    done = subprocess.run(command, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode(errors="replace")[-2000:])
    return done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ivectors", type=Path, help="the i-vector extractor's folder")
    parser.add_argument("--frame-subsampling-factor", type=int, default=3)
    parser.add_argument("model", type=Path, help="final.mdl")
    parser.add_argument("graph", type=Path, help="the folder of HCLG.fst and words.txt")
    parser.add_argument("data")
    args = parser.parse_args()
    heard = decode(
        args.model,
        args.graph,
        args.ivectors,
        f"scp:{args.data}/feats.scp",
        args.frame_subsampling_factor,
    )
    for key, words in heard.items():
        print(key, words)


if __name__ == "__main__":
    main()
