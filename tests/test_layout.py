"""The design, as the map in the docs gives it."""

import ast
import re
import subprocess
import sys

from support import ROOT

PACKAGE = ROOT / "kaldi_ns"


def layers():
    """The names in each row of the map, from the top."""
    table = (ROOT / "docs/methods.md").read_text().partition("## The code")[2]
    return [re.findall(r"`(\w+)`", row) for row in re.findall(r"^\| (`.*?) \|", table, re.M)]


def imports(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    named = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return named | {node.module for node in nodes if isinstance(node, ast.ImportFrom)}


def modules():
    for path in PACKAGE.rglob("*.py"):
        if not (part := path.relative_to(PACKAGE).parts[0].removesuffix(".py")).startswith("__"):
            yield part, path


def test_the_map_has_every_part_of_the_package_and_no_other():
    assert sorted(name for row in layers() for name in row) == sorted({p for p, _ in modules()})


def test_imports_point_down_the_map():
    depth = {name: level for level, row in enumerate(layers()) for name in row}
    upward = [
        (str(path), name)
        for part, path in modules()
        for name in imports(path)
        if name.startswith("kaldi_ns.")
        and (other := name.split(".")[1]) != part
        and depth[other] <= depth[part]
    ]
    assert not upward


def test_denoising_imports_nothing_that_only_training_needs(table):
    script = """import sys; from kaldi_ns.cli.main import main
assert main(["denoise-feats", "--write-labels=ctm", "scp:in.scp", "ark:out"]) == 0
assert not {"torch", "hmmlearn"} & sys.modules.keys()
sys.modules["torch"] = None
sys.exit(main(["train-correction", "scp:in.scp", "scp:in.scp", "model"]))"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 255
    assert "kaldi-ns[train]" in done.stderr
