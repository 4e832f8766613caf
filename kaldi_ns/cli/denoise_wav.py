"""Denoise audio, keeping its length, rate and timing. The output is 16-bit WAV.

Usage: kaldi-ns denoise-wav [options] <wav-rxfilename> <wav-wxfilename>
       kaldi-ns denoise-wav [options] <in-dir> <out-dir>
       kaldi-ns denoise-wav [options] <wav-rspecifier> <wav-wspecifier>
 e.g.: kaldi-ns denoise-wav noisy.flac clean.wav
       kaldi-ns denoise-wav --write-report=report.tsv recordings denoised
       utt1 sph2pipe -f wav utt1.sph | kaldi-ns denoise-wav - - |     (in a wav.scp)

A folder is mirrored on every core. Run the command again to finish a stopped run.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kaldi_ns.cli.inputs import pipeline_of, protect_inputs
from kaldi_ns.cli.reporting import ReportOptions, conclude
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import OptionParser, Values
from kaldi_ns.datadir.folders import Mirror
from kaldi_ns.errors import InputError, UtteranceError, prefixed
from kaldi_ns.io.audio import SUFFIXES, open_audio, read_audio_entries, write_wav
from kaldi_ns.io.progress import progress
from kaldi_ns.io.reports import Report
from kaldi_ns.io.sound import Audio, Sound
from kaldi_ns.io.specifiers import Specifier, is_folder, open_output
from kaldi_ns.io.text_tables import number
from kaldi_ns.io.writer import writing
from kaldi_ns.pipeline.audio import Denoised
from kaldi_ns.pipeline.loop import Loop
from kaldi_ns.pipeline.models import fingerprint
from kaldi_ns.pipeline.settings import DENOISING, ModelOptions


@dataclass(frozen=True)
class AudioOptions(Options):
    COMMON = ("channel", "num_threads")

    channel: int = option(-1, "The one channel to write; -1 denoises each", within=(-1, 1023))
    num_threads: int | None = option(
        None, "Files at once; 1, or every core for a folder", within=(1, 256)
    )
    cut_at: str = option("", "Seconds at which new utterances start, with commas")
    fingerprint: str | None = option(None, "Stop unless the models are those that this stands for")


OPTIONS = [*DENOISING, AudioOptions, ReportOptions]
ARGUMENTS = 2, 2

Denoise = Callable[[Sound], Denoised]


def run(values: Values, source: str, target: str) -> int:
    options, pipeline = AudioOptions.among(values), pipeline_of(values)
    cuts = sorted(
        max(number(word, "--cut-at"), 0) for word in options.cut_at.replace(",", " ").split()
    )
    if options.fingerprint and options.fingerprint != fingerprint(pipeline.settings.models):
        raise InputError(
            "The models have changed since this wav.scp was written, so its audio would not match "
            "the features beside it. Run denoise-data-dir again"
        )

    def denoise(sound: Sound) -> Denoised:
        chosen = sound.channel(options.channel) if options.channel >= 0 else sound
        return Denoised(pipeline, chosen, cuts)

    if is_folder(source):
        return _folder(values, source, target, denoise)
    protect_inputs(values, [source], [target])
    is_table = bool(Specifier.of(source).flags)
    if is_table != bool(Specifier.of(target).flags) and (is_table or not target.endswith(".wav")):
        raise InputError("Give two files, or two specifiers such as scp:wav.scp and ark:wav.ark")
    return (_table if is_table else _file)(values, source, target, denoise)


def _file(values: Values, source: str, target: str, denoise: Denoise) -> int:
    if Path(target).suffix.lower() in SUFFIXES - {".wav"} and not target.startswith("|"):
        raise InputError(f"The output is WAV, so {target} would be misnamed")
    with open_audio(source) as sound:
        with prefixed(f"Cannot denoise {source}"):
            denoised = denoise(sound)
        with open_output(target) as stream:
            write_wav(stream, denoised.sound)
    if target == "-" and "write_report" not in values:
        return 0  # A stage of a wav.scp would fill its recipe's log.
    return conclude(values, {source: denoised.report()}, None)


def _table(values: Values, source: str, target: str, denoise: Denoise) -> int:
    def work(_: str, audio: Audio) -> tuple[Audio, Report]:
        if not audio.samples.size:
            raise UtteranceError("it has no samples")
        denoised = denoise(audio.in_blocks())
        return denoised.sound.whole(), denoised.report()

    loop, reports = Loop(read_audio_entries(source), work, values.get("num_threads", 1)), {}
    with writing(target, "Wave") as write:
        for key, (audio, reports[key]) in loop:
            write(key, audio)
    return conclude(values, reports, loop)


def _folder(values: Values, source: str, target: str, denoise: Denoise) -> int:
    names = [*OptionParser(DENOISING).fields, "channel", "cut_at"]
    settings = fingerprint(ModelOptions.among(values)), {name: values.get(name) for name in names}
    mirror, threads = (
        Mirror(source, target, settings),
        values.get("num_threads", os.process_cpu_count() or 1),
    )
    loop = Loop(
        ((name, name) for name in mirror.names),
        lambda name, _: mirror.update(name, denoise),
        threads,
    )
    with mirror.opened():
        protect_inputs(values, [source], [])
        reports = dict(progress(loop, "Denoising", len(mirror.names)))
    return conclude(values, reports, loop)
