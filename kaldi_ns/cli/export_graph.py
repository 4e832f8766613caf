"""Write the graph of the label search's first pass as OpenFst text, with its output symbols.

Usage: kaldi-ns export-graph [options] <fst-wxfilename> [<symbols-wxfilename>]
 e.g.: kaldi-ns export-graph - words.txt | fstcompile > graph.fst

Input labels are the emitting states, from 1. Output labels are the multi-labels.
"""

from dataclasses import dataclass

from kaldi_ns.cli.inputs import protect_inputs
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import Values
from kaldi_ns.io.model_files import read_label_model
from kaldi_ns.io.specifiers import open_output
from kaldi_ns.labels.graph import build_graph, format_fst


@dataclass(frozen=True)
class ExportOptions(Options):
    label_model: str | None = option(None, "Label model directory; the embedded one")


OPTIONS = [ExportOptions]
ARGUMENTS = 1, 2


def run(values: Values, *wxfilenames: str) -> int:
    protect_inputs(values, [], wxfilenames)
    model = read_label_model(ExportOptions.among(values).label_model)
    texts = format_fst(build_graph(model), list(model.lexicon))
    for wxfilename, text in zip(wxfilenames, texts, strict=False):
        with open_output(wxfilename) as stream:
            stream.write(text.encode())
    return 0
