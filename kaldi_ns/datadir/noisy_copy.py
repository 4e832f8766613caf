"""Writing mixed scenes as a data directory."""

import logging
from collections import defaultdict

import numpy as np

from kaldi_ns.datadir.source import DataDir, spk2utt
from kaldi_ns.datadir.target import Target
from kaldi_ns.io.audio import write_wav
from kaldi_ns.io.ctm import format_ctm
from kaldi_ns.io.sound import Audio
from kaldi_ns.io.text_tables import format_rows, read_table
from kaldi_ns.simulate.mixing import Scene

log = logging.getLogger(__name__)

_REMADE = {"utt2spk", "spk2utt", "utt2dur", "utt2num_frames", "utt2snr"}
_ALWAYS_TRUE = ("glm", "frame_shift")
_TIMED = ("stm", "ctm", "reco2file_and_channel")  # True only of recordings that were left whole.


class NoisyCopy:
    def __init__(self, source: DataDir, target: Target) -> None:
        self._source, self._target = source, target
        self._tables: dict[str, dict[str, str]] = defaultdict(dict)
        self._labels: dict[str, bytes] = {}
        self._keeps_times = not source.segments
        paths = (
            path for pattern in ("text", "utt2*", "spk2*") for path in source.path.glob(pattern)
        )
        self._carried = {
            p.name: read_table(str(p)) for p in paths if p.name not in _REMADE and p.is_file()
        }
        for path in target.work_file("").parent.glob("kaldi-ns.*"):
            path.unlink()

    def add(self, key: str, prefix: str, snr: float, scene: Scene, rate: int) -> None:
        """Write a scene of the source's utterance `key`. The prefix also goes on its speaker."""
        tables, name, speaker = self._tables, prefix + key, self._source.speakers[key]
        mixed = scene.speech + scene.noise
        gain = min(1.0, 32767 / max(float(np.abs(mixed).max()), 1.0))  # For both: clip neither.
        for table, samples in (("wav", mixed), ("clean_wav", scene.speech)):
            # Files are numbered, since a key may be no possible file name.
            path = self._target.work_file(f"{len(self._labels):06}.{table.replace('_', '.')}")
            with path.open("wb") as file:
                write_wav(file, Audio(gain * samples[None], rate).in_blocks())
            tables[f"{table}.scp"][name] = self._target.published(path)
        self._labels[name] = format_ctm(name, scene.labels)
        self._keeps_times &= not (prefix or scene.padding)
        tables["utt2dur"][name] = tables["reco2dur"][name] = f"{len(mixed) / rate:.6g}"
        tables["utt2spk"][name], tables["utt2uniq"][name] = prefix + speaker, key
        tables["utt2snr"][name] = f"{snr:g}"
        for table, rows in self._carried.items():
            if (owner := speaker if table.startswith("spk2") else key) in rows:
                tables[table][prefix + owner] = rows[owner]

    def publish(self) -> None:
        files = {name: format_rows(rows.items()) for name, rows in self._tables.items()}
        files["spk2utt"] = spk2utt(self._tables["utt2spk"])
        files["labels.ctm"] = b"".join(lines for _, lines in sorted(self._labels.items()))
        whole = self._keeps_times and self._labels.keys() == self._source.speakers.keys()
        for name in (*_ALWAYS_TRUE, *_TIMED, "feats.scp", "cmvn.scp", "vad.scp"):
            if (path := self._source.path / name).is_file():
                if name in _ALWAYS_TRUE or (whole and name in _TIMED):
                    files[name] = path.read_bytes()
                else:
                    log.info(f"Leaving out {name}, which is not true of the new audio")
        self._target.publish(files)
