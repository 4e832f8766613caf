"""Make a noisy data directory from a clean one, with backgrounds and overlapping events.

Usage: kaldi-ns add-noise [options] <src-data-dir> <dst-data-dir>
 e.g.: kaldi-ns add-noise --backgrounds noise/steady --snrs 15,10,5,0 data/test data/test_noisy
       kaldi-ns add-noise --backgrounds noise/steady --events noise/events data/test data/scenes

Each folder of noise holds WAV or FLAC files, or a folder of them for each kind. An event's label is
its kind. The result has labels.ctm, utt2snr, and clean_wav.scp for the speech without the noise.
"""

import functools
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kaldi_ns.arrays import float32, generator
from kaldi_ns.cli.extraction import channel_of
from kaldi_ns.cli.parsing import Values
from kaldi_ns.cli.utterances import Loop
from kaldi_ns.datadir.source import DataDir, cut, spk2utt
from kaldi_ns.datadir.target import Target, claimed
from kaldi_ns.errors import InputError
from kaldi_ns.io.audio import Audio, read_audio, write_wav
from kaldi_ns.io.clips import read_clips
from kaldi_ns.io.ctm import format_ctm
from kaldi_ns.io.specifiers import entry_files
from kaldi_ns.io.text_tables import format_rows, number, read_table
from kaldi_ns.labels.lexicon import check_label
from kaldi_ns.options import Options, option
from kaldi_ns.training.mixing import Clips, Mixer, MixingOptions, Scene

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NoiseSourceOptions(Options):
    backgrounds: str | None = option(None, "Folder of noises that last the whole utterance")
    events: str | None = option(None, "Folder of short sounds")
    snrs: str = option("10", "Background SNRs in dB, with commas; each makes a copy of the data")
    seed: int = option(0, "Seed")


OPTIONS = [NoiseSourceOptions, MixingOptions]
ARGUMENTS = 2, 2
SHELL_STYLE = True

Tables = dict[str, list[tuple[str, object]]]


def run(values: Values, source_name: str, target_name: str) -> int:
    options, mixing = NoiseSourceOptions.among(values), MixingOptions.among(values)
    source, snrs = DataDir.read(source_name), _conditions(options.snrs)
    if not (options.backgrounds or options.events):
        raise InputError("Give --backgrounds, --events or both")
    if not source.by_recording():
        raise InputError(f"{source_name} has no audio in wav.scp for its utterances")

    @functools.cache
    def noises(rate: int) -> tuple[Clips, Clips]:
        backgrounds, events = (
            read_clips(d, rate) if d else {} for d in (options.backgrounds, options.events)
        )
        for label in events:
            check_label(label)
        return backgrounds, events

    def work(key: str, recording: Audio) -> tuple[int, dict[str, Scene]]:
        audio = cut(recording, source.segments.get(key))
        speech, rate = float32(channel_of(key, audio, -1)), audio.rate
        mixers = {name: Mixer(mixing, rate, generator(options.seed, name + key)) for name in snrs}
        return rate, {name: mixers[name].scene(speech, snrs[name], *noises(rate)) for name in snrs}

    noises(read_audio(source.recordings[next(iter(source.by_recording()))]).rate)
    loop = Loop(_recordings(source), work)
    tables: Tables = defaultdict(list)
    carried = {
        n: read_table(str(source.path / n))
        for n in ("text", "spk2gender")
        if (source.path / n).exists()
    }
    with claimed(target_name, source.path, entry_files(source.recordings.values())) as target:
        for path in target.work_file("").parent.glob("kaldi-ns.*"):
            path.unlink()
        labels, speakers = {}, {}
        for key, (rate, scenes) in loop:
            for prefix, scene in scenes.items():
                name, speaker = prefix + key, source.speakers[key]
                labels[name], speakers[name] = format_ctm(name, scene.labels), prefix + speaker
                _write_audio(name, scene, rate, target, tables)
                tables["utt2snr"].append((name, f"{snrs[prefix]:g}"))
                tables["utt2uniq"].append((name, key))
                if key in carried.get("text", ()):
                    tables["text"].append((name, carried["text"][key]))
        if loop.done:
            files = {name: format_rows(rows) for name, rows in tables.items()}
            if genders := carried.get("spk2gender"):
                known = set(speakers.values())
                files["spk2gender"] = format_rows(
                    (p + s, g) for p in snrs for s, g in genders.items() if p + s in known
                )
            files |= {"utt2spk": format_rows(speakers.items()), "spk2utt": spk2utt(speakers)}
            target.publish(
                files | {"labels.ctm": b"".join(labels[name] for name in sorted(labels))}
            )
    return loop.status()


def _conditions(text: str) -> dict[str, float]:
    """Each SNR by its prefix for keys. A speaker counts anew in each, as in speed perturbation."""
    snrs, seen = {}, Counter[float]()
    for snr in (number(word, "--snrs") for word in text.replace(",", " ").split()):
        if abs(snr) > 200:
            raise InputError(f"--snrs: {snr:g} dB is outside the limits, -200 to 200")
        seen[snr] += 1
        take = f"take{seen[snr]}" if seen[snr] > 1 else ""
        snrs[f"snr{snr:g}{take}".replace("-", "m") + "-"] = snr
    if not snrs:
        raise InputError("--snrs is empty")
    return snrs if len(snrs) > 1 else {"": next(iter(snrs.values()))}


def _recordings(source: DataDir) -> Iterator[tuple[str, Audio]]:
    for recording, keys in source.by_recording().items():
        audio = read_audio(source.recordings[recording])
        yield from ((key, audio) for key in keys)


def _write_audio(name: str, scene: Scene, rate: int, target: Target, tables: Tables) -> None:
    """Files are numbered, since a key may be no possible file name."""
    mixed = scene.speech + scene.noise
    gain = min(1.0, 32767 / max(float(np.abs(mixed).max()), 1.0))  # Scale both, and clip neither.
    for table, samples in (("wav.scp", mixed), ("clean_wav.scp", scene.speech)):
        path = target.work_file(
            f"{len(tables[table]):06}.{table.removesuffix('.scp')}".replace("_", ".")
        )
        with path.open("wb") as file:
            write_wav(file, Audio(gain * samples[None], rate))
        tables[table].append((name, path))
    tables["utt2dur"].append((name, f"{len(mixed) / rate:.6g}"))
