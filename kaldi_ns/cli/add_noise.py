"""Make a noisy data directory from a clean one, with backgrounds and overlapping events.

Usage: kaldi-ns add-noise [options] <src-data-dir> <dst-data-dir>
 e.g.: kaldi-ns add-noise --backgrounds noise/steady --snrs 15,10,5,0 data/test data/test_noisy
       kaldi-ns add-noise --backgrounds noise/steady --events noise/events data/test data/scenes

Each folder of noise holds audio files, or a folder of them for each kind. An event's label is
its kind. The result has labels.ctm, utt2snr, and clean_wav.scp for the speech without the noise.
"""

import functools
import logging
from collections import Counter
from dataclasses import dataclass

from kaldi_ns._numeric.arrays import float32, generator
from kaldi_ns.cli.inputs import (
    ChannelOptions,
)
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import Values
from kaldi_ns.datadir.losses import LossOptions
from kaldi_ns.datadir.noisy_copy import NoisyCopy
from kaldi_ns.datadir.source import DataDir
from kaldi_ns.datadir.target import claimed
from kaldi_ns.errors import InputError
from kaldi_ns.features.checks import check_samples
from kaldi_ns.io.clips import read_clips
from kaldi_ns.io.sound import Audio
from kaldi_ns.io.specifiers import entry_files
from kaldi_ns.io.text_tables import number
from kaldi_ns.labels.lexicon import check_label
from kaldi_ns.pipeline.extraction import channel_of
from kaldi_ns.pipeline.loop import Loop
from kaldi_ns.simulate.mixing import Clips, Mixer, MixingOptions, Scene

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NoiseSourceOptions(Options):
    backgrounds: str | None = option(None, "Folder of noises that last the whole utterance")
    events: str | None = option(None, "Folder of short sounds")
    snrs: str = option("10", "Background SNRs in dB, with commas; each makes a copy of the data")
    seed: int = option(0, "Seed")


OPTIONS = [NoiseSourceOptions, MixingOptions, ChannelOptions, LossOptions]
ARGUMENTS = 2, 2
SHELL_STYLE = True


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

    def work(key: str, audio: Audio) -> tuple[int, dict[str, Scene]]:
        speech, rate = (
            float32(channel_of(key, audio, ChannelOptions.among(values).channel)),
            audio.rate,
        )
        check_samples(speech)
        if not (len(speech) and speech.std()):
            log.warning(f"{key} is silent, so no level of noise gives the SNR. It is left as it is")
            return rate, dict.fromkeys(snrs, Scene(speech, 0 * speech, []))
        mixers = {name: Mixer(mixing, rate, generator(options.seed, name + key)) for name in snrs}
        return rate, {name: mixers[name].scene(speech, snrs[name], *noises(rate)) for name in snrs}

    loop, kept = Loop(source.utterances(), work), set()
    inputs = entry_files(source.recordings.values()) | {options.backgrounds, options.events}
    with claimed(target_name, "add-noise", source.path, filter(None, inputs)) as target:
        copy = NoisyCopy(source, target)
        for key, (rate, scenes) in loop:
            kept.add(key)
            for prefix, scene in scenes.items():
                copy.add(key, prefix, snrs[prefix], scene, rate)
        LossOptions.among(values).check(source.speakers, kept, loop.failures)
        copy.publish()
    loop.log_counts()
    return 0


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
