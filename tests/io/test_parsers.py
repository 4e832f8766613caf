"""Each parser gives the same result for files as people save them, and never crashes on damage."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
from support import SAVINGS, mutations

from kaldi_ns import InputError, Stretch
from kaldi_ns.config.parser import OptionParser
from kaldi_ns.io.ctm import format_ctm, parse_ctm
from kaldi_ns.io.diag_gmm import format_diag_gmm, parse_diag_gmm
from kaldi_ns.io.files import parse_file
from kaldi_ns.io.text_tables import Segment, parse_segments, read_table
from kaldi_ns.labels import ngram
from kaldi_ns.labels.lexicon import parse_lexicon
from kaldi_ns.models.mixture import Mixture
from kaldi_ns.pipeline.settings import Settings

MIXTURE = Mixture(
    *(np.array(v, np.float32) for v in ([0.25, 0.75], [[1, 2], [3, 5]], [[1, 2], [4, 8]]))
)
ARPA = ngram.format_arpa(ngram.estimate([["a", "b"], ["b"]], ["a", "b"], 3))


def gmm(path):
    return [values.tolist() for values in vars(parse_diag_gmm(Path(path).read_bytes())).values()]


def options_in(path):
    values = OptionParser(Settings.groups()).read_configs([path])
    Settings.of(values)
    return values


FORMATS = {
    "config": (
        b"--num-mel-bins=40 # hires\n--use_energy\n--Low-Freq=64\n--method=igmm\n",
        options_in,
        {"num_mel_bins": 40, "use_energy": True, "low_freq": 64, "method": "igmm"},
    ),
    "ctm": (
        b";; note\na 1 0.5 1.0 Speech\na A 1 2 dog 0.5\n",
        lambda path: parse_file(path, parse_ctm),
        {"a": [Stretch(0.5, 1.5, "speech"), Stretch(1, 3, "dog", 0.5)]},
    ),
    "segments": (
        b"a r 0 1.5\nb r 2 -1 1\n",
        lambda path: parse_segments(read_table(path), path),
        {"a": Segment("r", 0, 1.5), "b": Segment("r", 2, -1, 1)},
    ),
    "lexicon": (
        b"background\nspeech+a speech a\n",
        lambda path: parse_file(path, lambda text: parse_lexicon(text, ["speech", "a"])),
        {"background": (), "speech+a": ("speech", "a")},
    ),
    "arpa": (
        ARPA.encode(),
        lambda path: parse_file(path, ngram.parse_arpa),
        ngram.parse_arpa(ARPA),
    ),
    "gmm": (format_diag_gmm(MIXTURE, False), gmm, [v.tolist() for v in vars(MIXTURE).values()]),
    "binary gmm": (
        format_diag_gmm(MIXTURE, True),
        gmm,
        [v.tolist() for v in vars(MIXTURE).values()],
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_reads_the_same_however_it_was_saved(name):
    data, read, expected = FORMATS[name]
    for saved in SAVINGS[: 1 if "binary" in name else None]:
        Path("file").write_bytes(saved(data))
        assert read("file") == expected


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FORMATS)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(rng, name):
    data, read, _ = FORMATS[name]
    accepted = 0
    for damaged in mutations(data, rng, 600):
        Path("file").write_bytes(damaged)
        with contextlib.suppress(InputError):
            read("file")
            accepted += 1
    assert 0 < accepted < 550


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("config", b"num-mel-bins=40", "line 1: expected --name=value"),
        ("config", b"\n--low-freq=1,5", "line 2: --low-freq takes a number"),
        ("config", b"--num-mel-bin=40", "Did you mean --num-mel-bins"),
        ("config", b"--num-mel-bins=129", "outside the limits"),
        ("config", b"--low-freq=nan", "not a number"),
        ("ctm", b"a 1 0,5 1 dog", "line 1: '0,5' is not a number"),
        ("ctm", b"a 1 0 -1 dog", "not a stretch of time"),
        ("ctm", "a 1 0 1 dog".encode("utf-16"), "not UTF-8"),
        ("segments", b"a r 2 1", "not a stretch of time"),
        ("segments", b"a r 0 1\na r 1 2", "'a' twice"),
    ],
)
def test_an_error_names_the_place_and_the_cause(name, data, cause):
    Path("file").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        FORMATS[name][1]("file")


def test_case_and_the_encoding_of_a_comment_do_not_matter():
    Path("conf").write_bytes("--method=igmm # Größe\n".encode("latin-1"))
    assert options_in("conf") == {"method": "igmm"}
    assert ngram.parse_arpa(ARPA.upper(), ["a", "b"]) == ngram.parse_arpa(ARPA)
    assert parse_lexicon("BACKGROUND\nSpeech+A SPEECH A", ["speech", "a"]) == FORMATS["lexicon"][2]
    assert parse_ctm("a 1 0 1 DOG") == parse_ctm("a 1 0 1 dog")


@pytest.mark.parametrize("key", ["a\u00a0b", "#1", ";;x", "a\u2028b", "話"])
def test_any_key_survives_our_own_ctm(key):
    stretches = [Stretch(0.5, 1.5, "speech")]
    assert parse_ctm(";; a note\n# another\n" + format_ctm(key, stretches).decode()) == {
        key: stretches
    }
