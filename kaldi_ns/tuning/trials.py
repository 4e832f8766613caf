"""Decoding a data directory as it is, and after each of a few ways of denoising it."""

import hashlib
import json
import logging
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import kaldialign
import numpy as np

from kaldi_ns._numeric.arrays import Ints
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import Values, spell
from kaldi_ns.datadir.launch import supervised
from kaldi_ns.datadir.source import DataDir
from kaldi_ns.datadir.step import denoise_data_dir
from kaldi_ns.errors import InputError
from kaldi_ns.io.files import replacing, stamp
from kaldi_ns.io.specifiers import entry_files
from kaldi_ns.io.text_tables import read_table
from kaldi_ns.pipeline.models import fingerprint
from kaldi_ns.pipeline.settings import ModelOptions

log = logging.getLogger(__name__)

UNPROCESSED: Values = {"strength": 0}
DEFAULT: Values = {"strength": 1}
SETTINGS = [UNPROCESSED, {"strength": 0.25}, {"strength": 0.5}, {"strength": 0.75}, DEFAULT]
SETTINGS += [
    {"strength": 1.3},
    {"strength": 1, "restraint": 0},
    {"strength": 1, "remove_talkers": True},
]


@dataclass(frozen=True)
class TuningOptions(Options):
    decode: str | None = option(None, "Your recogniser, as a shell command")
    characters: bool = option(False, "Count errors in characters, not in words")
    with_audio: bool = option(True, "Denoise wav.scp too; false if the decoder reads only features")
    work_dir: str | None = option(None, "For the trials' data and transcripts; <config>.tune")


class Trial(NamedTuple):
    setting: Values
    counts: Ints  # (utterances, 4): insertions, deletions, substitutions, and the true length

    @property
    def name(self) -> str:
        return (
            "unprocessed"
            if self.setting == UNPROCESSED
            else " ".join(spell(*o) for o in self.setting.items())
        )


def run_trials(data: Path, work: Path, values: Values) -> list[Trial]:
    """The first trial is of the data as it is. Transcripts that are still true are reused."""
    options = TuningOptions.among(values)
    if not options.decode:
        raise InputError("Give your recogniser with --decode")
    if work.resolve().is_relative_to(data.resolve()) and not (data / "utt2spk").is_file():
        raise InputError(f"{work} is among the recordings: give another --work-dir")
    is_folder = data.is_dir() and not (data / "utt2spk").is_file()
    source = DataDir.of_folder(data, work / "recordings") if is_folder else DataDir.read(str(data))
    texts = read_table(str(source.path / "text"))
    truth = {key: _units(texts[key], options) for key in source.speakers if key in texts}
    if not any(truth.values()):
        raise InputError(f"{source.path / 'text'} has no words for the utterances")
    writes_audio = source.recordings and (options.with_audio or not source.features)
    work.mkdir(parents=True, exist_ok=True)
    version, trials = _version(source, options.decode, values), []
    for number, setting in enumerate(SETTINGS):
        trial, transcript = Trial(setting, np.empty(0, int)), work / f"{number}.{version}.txt"
        log.info(f"Trial {number + 1} of {len(SETTINGS)}: {trial.name}")
        if not transcript.exists():
            directory = source.path if setting == UNPROCESSED else work / "denoised"
            if setting != UNPROCESSED:
                audio = {"audio": "wav" if writes_audio else "pipe", "compress": False}
                denoise_data_dir(
                    source, str(directory), values | setting | audio, bool(source.features)
                )
            _decode(options.decode, directory, transcript, set() if number else set(truth))
        heard = read_table(str(transcript))
        if missing := sorted(truth.keys() - heard.keys()):
            log.warning(f"{len(missing)} utterances, such as {missing[0]}, count as deleted")
        errors = (
            kaldialign.edit_distance(said, _units(heard.get(key, ""), options))
            for key, said in truth.items()
        )
        counts = [[e["ins"], e["del"], e["sub"], e["ref_len"]] for e in errors]
        trials.append(trial._replace(counts=np.array(counts)))
    return trials


def _decode(command: str, directory: Path, transcript: Path, keys: set[str]) -> None:
    """Run the decoder, which has to print at least one of `keys`, if there are any."""
    with replacing(transcript) as draft:
        shell = ["bash", "-o", "pipefail", "-c", f'{command} "$1"', "decode", str(directory)]
        with draft.open("wb") as output, supervised(shell, stdout=output) as decoder:
            if status := decoder.wait():
                raise InputError(f"'{command}' failed on {directory}, with status {status}")
        if keys and keys.isdisjoint(read_table(str(draft))):
            raise InputError(f"'{command}' printed no line that starts with an utterance's key")


def _units(text: str, options: TuningOptions) -> list[str]:
    """Words or characters, without case or the punctuation around them."""
    words = unicodedata.normalize("NFKC", text).casefold().split()
    words = [bare for word in words if (bare := _bare(word))]
    return list("".join(words)) if options.characters else words


def _bare(word: str) -> str:
    marks = "".join(c for c in word if unicodedata.category(c).startswith("P"))
    return "".join(
        c for c in word.strip(marks).replace("\u2019", "'") if c in "'-" or c not in marks
    )


def _version(source: DataDir, command: str, values: Values) -> str:
    """A digest of all that a transcript is seen to depend on."""
    entries = [*source.features.values(), *source.recordings.values(), f"{command} |"]
    tables = [
        p.read_bytes().hex()
        for p in sorted(source.path.glob("*")) + sorted(source.path.glob("conf/*"))
        if p.is_file() and p.suffix != ".ark"
    ]
    given = {
        name: value
        for name, value in values.items()
        if name not in ("nj", "cmd", "characters", "verbose")
    }
    stamps = {name: stamp(name) for name in entry_files(entries)}
    facts = [fingerprint(ModelOptions.among(values)), given, stamps, tables]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:12]
