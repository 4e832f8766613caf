"""Describe a speech, label or correction model. With no path, describe the embedded ones.

Usage: kaldi-ns model-info [<model>]
"""

from kaldi_ns.config.options import Options
from kaldi_ns.config.parser import Values, spell
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io import model_files
from kaldi_ns.models.gains import GainNetwork
from kaldi_ns.models.network import Network
from kaldi_ns.pipeline.settings import ModelOptions

OPTIONS: list[type[Options]] = []
ARGUMENTS = 0, 1

Facts = dict[str, object]


def run(_: Values, path: str | None = None) -> int:
    if path is not None:
        _describe(*model_files.kind_and_version(path), path)
        return 0
    for kind in ("speech", "label", "correction"):
        _describe(kind, model_files.FORMAT_VERSION, None)
    print("With --model=fast:")
    _describe("correction", model_files.FORMAT_VERSION, ModelOptions(model="fast").network_file)
    return 0


def _describe(kind: str, version: int, path: str | None) -> None:
    features, facts = {"speech": _speech, "label": _label, "correction": _correction}[kind](path)
    header = {
        "kind": kind,
        "format version": version,
        "features": " ".join(spell(*item) for item in features.changed().items()) or "default",
        "bins": f"{features.bins}, from {features.low_freq:g} to {features.top_freq:g} Hz",
    }
    print(*(f"{name}: {value}" for name, value in (header | facts).items()), "", sep="\n")


def _speech(path: str | None) -> tuple[FeatureOptions, Facts]:
    model = model_files.read_speech_model(path)
    return model.features, {
        "gaussians": len(model.mixture),
        "of silence": int((model.voiced < 0.5).sum()),
        "adapted speakers": len(model.speakers),
    }


def _label(path: str | None) -> tuple[FeatureOptions, Facts]:
    model = model_files.read_label_model(path)
    sizes = (f"{n} ({len(h.states)}x{len(h.states[0])})" for n, h in model.acoustics.hmms.items())
    return model.acoustics.features, {
        "labels (states x gaussians)": ", ".join(sizes),
        "multi-labels": len(model.lexicon),
        "detector parameters": _parameters(model.acoustics.detector),
    }


def _correction(path: str | None) -> tuple[FeatureOptions, Facts]:
    model = model_files.read_correction(path)
    if isinstance(model, GainNetwork):
        return model.features, {"parameters": sum(w.size for w in model.weights.values())}
    return model.features, {"parameters": _parameters(model.network)}


def _parameters(network: Network | None) -> int:
    return 0 if network is None else sum(array.size for array in network.parameters)
