"""The matrices that we encode and parse ourselves, against Kaldi's own table code."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
from support import mutations, read_table, write_table

from kaldi_ns import InputError
from kaldi_ns.io.tables import read_matrices
from kaldi_ns.io.writer import writing


@pytest.fixture
def matrices(rng):
    shapes = {"a": (3, 4), "é": (1, 5), "column": (4, 1), "none": (0, 0), "z": (2, 2)}
    return {
        k: np.float32(rng.normal(size=s) * 10.0 ** rng.integers(-9, 9, s))
        for k, s in shapes.items()
    }


def listed(entries):
    return [(key, matrix.shape, matrix.tobytes()) for key, matrix in entries]


def test_binary_tables_have_kaldis_bytes(matrices):
    write_table("ark,scp:m.ark,m.scp", matrices)
    theirs = [Path(name).read_bytes() for name in ("m.ark", "m.scp")]
    with writing("ark,scp:m.ark,m.scp") as write:
        for item in matrices.items():
            write(*item)
    assert [Path(name).read_bytes() for name in ("m.ark", "m.scp")] == theirs


@pytest.mark.parametrize(
    "wspecifier", ["out", "scp,ark:s,a", "scp,ark,t:s,a", "ark,scp:a", "ark,s,cs:a", "ark,ark:a"]
)
def test_what_kaldi_would_not_write_to_is_refused(wspecifier):
    with pytest.raises(InputError, match="not a specifier"), writing(wspecifier):
        pass
    assert not list(Path().iterdir())


def test_text_and_then_binary_in_one_archive_are_read_as_kaldi_reads_them(matrices):
    write_table("ark,t:text", {key: m for key, m in matrices.items() if m.size})
    write_table("ark:binary", {"later": matrices["a"]})
    Path("both").write_bytes(Path("text").read_bytes() + Path("binary").read_bytes())
    assert listed(read_matrices("ark:both")) == listed(read_table("ark:both").items())


def test_damaged_text_in_a_file_gives_what_it_gives_from_a_pipe(matrices, rng):
    """Only the library reads a pipe."""

    def outcome(rspecifier):
        with contextlib.suppress(InputError):
            return listed(read_matrices(rspecifier))

    write_table("ark,t:text", matrices)
    for data in mutations(Path("text").read_bytes(), rng):
        Path("damaged").write_bytes(data)
        assert outcome("ark:damaged") == outcome("ark:cat damaged |"), data


@pytest.mark.parametrize("end", ["", "3", "3 4 \n", "3 ]\n", "3 x ]\n", "3 1e39 ]\n"])
def test_a_fault_after_good_text_is_an_error(end):
    Path("text").write_text(f"a  [\n  1 2 ]\nb  [\n  1 2 \n  {end}")
    entries = read_matrices("ark:text")
    assert next(entries)[1].tolist() == [[1, 2]]
    with pytest.raises(InputError, match="Cannot read ark:text"):
        next(entries)
