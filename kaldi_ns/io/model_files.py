"""Models on disk: NumPy archives of plain arrays with a JSON header, and no pickle."""

import contextlib
import dataclasses
import json
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from kaldi_ns._numeric.arrays import Floats, float32
from kaldi_ns.errors import InputError
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.files import PathLike, check_place, parse_file, replacing
from kaldi_ns.labels.lexicon import check_label, format_lexicon, parse_lexicon
from kaldi_ns.labels.model import LabelModel
from kaldi_ns.labels.ngram import format_arpa, parse_arpa
from kaldi_ns.labels.stretches import SPEECH, spelled_as
from kaldi_ns.models.correction import Correction
from kaldi_ns.models.gains import GainNetwork, shapes
from kaldi_ns.models.labels import MAX_LABELS, STEP, LabelAcoustics, LabelHmm
from kaldi_ns.models.mixture import Mixture
from kaldi_ns.models.network import Network
from kaldi_ns.models.speech import MAX_GAUSSIANS, SpeechModel

FORMAT_VERSION = 2
MAX_BYTES = 1 << 30
ACOUSTICS = "acoustics.npz"
LABEL_FILES = {ACOUSTICS, "labels.txt", "lexicon.txt", "bigram.arpa", "trigram.arpa"}

_DAMAGE = KeyError, TypeError, ValueError, EOFError, OSError, RuntimeError, BadZipFile, zlib.error

DATA = Path(__file__).resolve().parent.parent / "data"


def read_speech_model(path: PathLike | None = None) -> SpeechModel:
    """Read a speech model; with no path, the embedded one."""
    with _opened(path or DATA / "speech.npz", "speech") as stored:
        mixture = stored.mixture("")
        size, speakers = len(mixture), stored.header["speakers"]
        adapted = stored.array("adapted", len(speakers), *mixture.means.shape)
        transitions, voiced = stored.array("transitions", size, size), stored.array("voiced", size)
        _require((transitions >= 0).all() and np.allclose(transitions.sum(1), 1, atol=0.01))
        speakers = dict(zip(speakers, adapted, strict=True))
        return SpeechModel(stored.features, mixture, transitions, voiced, speakers)


def write_speech_model(path: PathLike, model: SpeechModel) -> None:
    adapted = np.reshape(list(model.speakers.values()), (-1, *model.mixture.means.shape))
    arrays = {"transitions": model.transitions, "voiced": model.voiced, "adapted": adapted}
    header = {"speakers": list(model.speakers)}
    _write(path, "speech", model.features, header, vars(model.mixture) | arrays)


def read_correction(path: PathLike | None = None) -> GainNetwork | Correction:
    """Read a gain network, or what version 1 had in its place; with no path, the embedded one."""
    with _opened(path or DATA / "correction.npz", "correction") as stored:
        bins = stored.features.bins
        if stored.header["format_version"] == 1:
            outputs = stored.header["network"]["stride"] * bins
            return Correction(stored.features, stored.network(3 * bins + 2, outputs))
        labels, width = tuple(stored.header["labels"]), len(stored.array("entry_bias", None))
        _require(width > 0 and labels[:1] == (SPEECH,))
        arrays = shapes(bins, width, len(labels)).items()
        return GainNetwork(stored.features, labels, {n: stored.array(n, *s) for n, s in arrays})


def write_correction(path: PathLike, model: GainNetwork) -> None:
    _write(path, "correction", model.features, {"labels": model.labels}, model.weights, np.float16)


def read_label_model(directory: PathLike | None = None) -> LabelModel:
    """Read a label model's directory; with none, the embedded model."""
    if directory is None:
        text = _embedded_text()
    elif not (text := Path(directory)).is_dir():
        raise InputError(f"{directory} is not a label model, which is a directory")
    acoustics = _read_acoustics((DATA if directory is None else text) / ACOUSTICS)
    labels = list(acoustics.hmms)
    if set(map(spelled_as(labels), parse_file(text / "labels.txt", str.split))) != set(labels):
        raise InputError(f"{text / 'labels.txt'} must list the model's labels: {', '.join(labels)}")
    lexicon = parse_file(text / "lexicon.txt", lambda lines: parse_lexicon(lines, labels))
    ngrams = [
        parse_file(text / name, lambda lines: parse_arpa(lines, lexicon))
        for name in ("bigram.arpa", "trigram.arpa")
    ]
    if ngrams[0].order > 2 or ngrams[1].order > 3:
        raise InputError(f"{text}: the bigram or the trigram has n-grams of a higher order")
    return LabelModel(acoustics, lexicon, *(ngram.with_words(lexicon) for ngram in ngrams))


def check_label_directory(directory: PathLike) -> None:
    """Refuse a path where writing a label model would destroy something else."""
    check_place(path := Path(directory))
    if path.exists() and not (path.is_dir() and {p.name for p in path.iterdir()} <= LABEL_FILES):
        raise InputError(f"{directory} exists, and holds something other than a label model")


def write_label_model(directory: PathLike, model: LabelModel) -> None:
    check_label_directory(directory)
    acoustics = model.acoustics
    header, arrays = _network_parts(acoustics.detector)
    header["labels"] = {label: hmm.steps for label, hmm in acoustics.hmms.items()}
    for i, hmm in enumerate(acoustics.hmms.values()):
        arrays |= {f"{i}.initial": hmm.initial, f"{i}.transitions": hmm.transitions}
        for state, mixture in enumerate(hmm.states):
            arrays |= {f"{i}.{state}.{name}": array for name, array in vars(mixture).items()}
    with replacing(directory) as draft:
        draft.mkdir()
        _write(draft / ACOUSTICS, "label", acoustics.features, header, arrays)
        for name, text in (
            ("labels.txt", "".join(f"{label}\n" for label in model.labels)),
            ("lexicon.txt", format_lexicon(model.lexicon)),
            ("bigram.arpa", format_arpa(model.bigram)),
            ("trigram.arpa", format_arpa(model.trigram)),
        ):
            (draft / name).write_text(text, encoding="utf-8")


def files_of(path: PathLike | None, kind: str) -> list[Path]:
    """The files that hold a model of some kind; with no path, the embedded one."""
    if kind != "label":
        return [Path(path or DATA / f"{kind}.npz")]
    text = Path(path) if path else _embedded_text()
    return [
        (DATA if name == ACOUSTICS and not path else text) / name for name in sorted(LABEL_FILES)
    ]


def _embedded_text() -> Path:
    """A wheel has the label model's text files in the package. A checkout has them at its top."""
    return DATA / "lexicon" if (DATA / "lexicon").is_dir() else DATA.parents[1] / "lexicon"


def kind_and_version(path: PathLike) -> tuple[str, int]:
    """Whether a path holds a 'speech', 'label' or 'correction' model, and in which format."""
    with _opened(Path(path, ACOUSTICS) if Path(path).is_dir() else path, None) as stored:
        return str(stored.header["kind"]), int(stored.header["format_version"])


def _read_acoustics(path: Path) -> LabelAcoustics:
    with _opened(path, "label") as stored:
        labels, hmms = stored.header["labels"], {}
        _require(0 < len(labels) <= MAX_LABELS and next(iter(labels)) == SPEECH)
        for i, (label, steps) in enumerate(labels.items()):
            check_label(label)
            initial = stored.array(f"{i}.initial", None)
            states = tuple(stored.mixture(f"{i}.{state}.") for state in range(len(initial)))
            transitions = stored.array(f"{i}.transitions", len(states), len(states))
            _require(steps >= 1 and (transitions >= 0).all())
            hmms[label] = LabelHmm(states, initial, transitions, float(steps))
        detector = None
        if "network" in stored.header:
            detector = stored.network(2 * stored.features.bins, len(hmms))
            _require(detector.stride == STEP)
        return LabelAcoustics(stored.features, hmms, detector)


class _Stored:
    """An open archive. Kernels trust shapes, so every array is checked as it is read."""

    def __init__(self, archive: Any, header: dict[str, Any]) -> None:
        self._archive, self.header = archive, header
        self.features = FeatureOptions(**header["features"])

    def array(self, name: str, *shape: int | None) -> Floats:
        values = float32(self._archive[name])
        fits = all(size in (None, real) for size, real in zip(shape, values.shape, strict=True))
        _require(fits and np.isfinite(values).all(), f"'{name}' has a wrong shape or value")
        return values

    def mixture(self, prefix: str) -> Mixture:
        weights = self.array(f"{prefix}weights", None)
        shape = len(weights), self.features.bins
        means, variances = (self.array(prefix + name, *shape) for name in ("means", "variances"))
        _require(0 < len(weights) <= MAX_GAUSSIANS and weights.min() > 0 and variances.min() > 0)
        return Mixture(weights, means, variances)

    def network(self, inputs: int, outputs: int) -> Network:
        stride, dilations = (self.header["network"][name] for name in ("stride", "dilations"))
        entry = self.array("entry", stride * inputs, None)
        depth, width = len(dilations), entry.shape[1]
        _require(all(0 < dilation < 10_000 for dilation in dilations))
        return Network(
            stride,
            np.array(dilations, np.int64),
            entry,
            self.array("layers", depth, width, 3 * width),
            self.array("biases", depth + 1, width),
            self.array("exit", width, outputs),
            self.array("exit_bias", outputs),
        )


def _require(condition: object, complaint: str = "it has impossible values") -> None:
    if not condition:
        raise ValueError(complaint)


@contextlib.contextmanager
def _opened(path: PathLike, kind: str | None) -> Iterator[_Stored]:
    with Path(path).open("rb") as file:
        if not zipfile.is_zipfile(file):
            hint = " For a Kaldi DiagGmm, use import-gmm." if kind == "speech" else ""
            raise InputError(f"{path} is not a kaldi-ns model, or is truncated.{hint}")
        try:
            file.seek(0)
            archive = np.load(file, allow_pickle=False)
            if sum(member.file_size for member in archive.zip.infolist()) > MAX_BYTES:
                raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB")
            header = json.loads(str(archive["header"]))
            if (version := header["format_version"]) > FORMAT_VERSION:
                raise InputError(f"{path} has format version {version}: upgrade kaldi-ns")
            if kind not in (None, header["kind"]):
                raise InputError(f"{path} is a {header['kind']} model, not a {kind} model")
            yield _Stored(archive, header)
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(f"{path} is not a valid kaldi-ns model: {error}") from None


def _network_parts(network: Network | None) -> tuple[dict[str, Any], dict[str, Any]]:
    if network is None:
        return {}, {}
    arrays = dict(vars(network))
    shape = {"stride": arrays.pop("stride"), "dilations": arrays.pop("dilations").tolist()}
    return {"network": shape}, arrays


def _write(
    path: PathLike,
    kind: str,
    features: FeatureOptions,
    more: dict[str, Any],
    arrays: dict[str, Any],
    precision: type[np.floating[Any]] = np.float32,
) -> None:
    header = {"format_version": FORMAT_VERSION, "kind": kind}
    header |= {"features": dataclasses.asdict(features), **more}
    stored: dict[str, Any] = {name: np.asarray(array, precision) for name, array in arrays.items()}
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, header=json.dumps(header), **stored)
