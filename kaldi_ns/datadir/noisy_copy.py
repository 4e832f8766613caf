"""Writing mixed scenes as a data directory."""

from collections import defaultdict

import numpy as np

from kaldi_ns.datadir.source import DataDir, spk2utt
from kaldi_ns.datadir.target import Target
from kaldi_ns.io.audio import Audio, write_wav
from kaldi_ns.io.ctm import format_ctm
from kaldi_ns.io.text_tables import format_rows, read_table
from kaldi_ns.simulate.mixing import Scene


class NoisyCopy:
    def __init__(self, source: DataDir, target: Target) -> None:
        self._source, self._target = source, target
        self._tables: dict[str, dict[str, str]] = defaultdict(dict)
        self._labels: dict[str, bytes] = {}
        self._texts, self._genders = (
            read_table(str(source.path / name)) if (source.path / name).exists() else {}
            for name in ("text", "spk2gender")
        )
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
                write_wav(file, Audio(gain * samples[None], rate))
            tables[f"{table}.scp"][name] = str(path)
        self._labels[name] = format_ctm(name, scene.labels)
        tables["utt2dur"][name], tables["utt2snr"][name] = f"{len(mixed) / rate:.6g}", f"{snr:g}"
        tables["utt2spk"][name], tables["utt2uniq"][name] = prefix + speaker, key
        if key in self._texts:
            tables["text"][name] = self._texts[key]
        if speaker in self._genders:
            tables["spk2gender"][prefix + speaker] = self._genders[speaker]

    def publish(self) -> None:
        files = {name: format_rows(rows.items()) for name, rows in self._tables.items()}
        files["spk2utt"] = spk2utt(self._tables["utt2spk"])
        files["labels.ctm"] = b"".join(lines for _, lines in sorted(self._labels.items()))
        self._target.publish(files)
