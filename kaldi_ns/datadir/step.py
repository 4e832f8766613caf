"""Making a denoised copy of a data directory."""

import os
from dataclasses import dataclass
from pathlib import Path

from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import OptionParser, Values
from kaldi_ns.datadir import tables
from kaldi_ns.datadir.config import FeatureConfig, find_config
from kaldi_ns.datadir.jobs import Outcome, Task, Track, items_of, plan
from kaldi_ns.datadir.launch import run_jobs
from kaldi_ns.datadir.losses import LossOptions
from kaldi_ns.datadir.source import DataDir
from kaldi_ns.datadir.target import LOGS, claimed
from kaldi_ns.errors import InputError
from kaldi_ns.features.options import ExtractorOptions, FeatureOptions
from kaldi_ns.io.reports import Report, format_reports
from kaldi_ns.io.specifiers import entry_files
from kaldi_ns.io.tables import read_entries, read_matrices
from kaldi_ns.pipeline.core import Pipeline
from kaldi_ns.pipeline.models import model_paths
from kaldi_ns.pipeline.settings import DENOISING, ModelOptions, Settings


@dataclass(frozen=True)
class JobOptions(Options):
    nj: int = option(1, "Number of jobs", within=(1, 10_000))
    cmd: str | None = option(None, "Kaldi's run.pl, slurm.pl or queue.pl; local processes")
    mfcc_config: str | None = option(None, "Config of the MFCCs; the source's conf/mfcc.conf")
    fbank_config: str | None = option(None, "Config of the filter banks; its conf/fbank.conf")


@dataclass(frozen=True)
class CopyOptions(Options):
    audio: str = option(
        "pipe", "Denoise audio at each read, or write it", choices=("pipe", "wav", "flac")
    )
    compress: bool = option(True, "Write compressed features")
    keep_vad: bool = option(False, "Keep vad.scp, although it was made from the noisy features")


def denoise_data_dir(
    source: DataDir, directory: str, values: Values, with_features: bool = True
) -> dict[str, Report]:
    """Write the copy, and return its reports. Without features, `--audio` must not be a pipe."""
    step, copy = JobOptions.among(values), CopyOptions.among(values)
    denoising = {n: values[n] for n in OptionParser(DENOISING).fields if values.get(n) is not None}
    denoising |= {n: os.path.abspath(v) for n, v in denoising.items() if n.endswith("_model")}  # noqa: PTH100
    stated = {
        n: values[n] for n in (FeatureOptions.names() | ExtractorOptions.names()) & values.keys()
    }
    config = _config(source, step, stated)
    options = denoising | (config.values if config else {}) | stated | {"compress": copy.compress}
    _try_out(source, options)
    recordings = source.by_recording() if copy.audio != "pipe" else {}
    tracks = [
        Track(name, source.recordings[name], source.cuts(keys)) for name, keys in recordings.items()
    ]
    items = items_of(source) if with_features else []
    if not (items or tracks):
        raise InputError(f"No utterance of {source.path / 'utt2spk'} has features or audio")
    task = Task(options, str(Path.cwd()), not source.features, items, copy.audio, tracks, [])

    inputs = entry_files([*source.features.values(), *source.recordings.values()])
    inputs |= {*map(str, model_paths(ModelOptions.among(options))), *values.get("config", ())}
    with claimed(directory, "denoise-data-dir", source.path, inputs) as target:
        (target.draft / LOGS).mkdir(exist_ok=True)
        target.borrow("*.*")
        done = run_jobs(plan(task, target, step.nj), step.cmd, target, len(items) + len(tracks))
        lost = LossOptions.among(values).check(source.speakers, *_fates(source, task, done))
        kept = source.speakers.keys() - lost.keys()
        reports = done.reports | {key: Report(note=f"lost: {why}") for key, why in lost.items()}
        stale = ["feats.scp", "cmvn.scp"] + ([] if copy.keep_vad else ["vad.scp"])
        files = dict(source.carried_over(kept, stale)) | {"report.tsv": format_reports(reports)}
        if items:
            files |= tables.config_files(source, config, FeatureOptions.among(options))
            files |= tables.feature_tables(source, target, done, kept)
        if "wav.scp" in files:
            files["wav.scp"] = (
                tables.written_audio(target, done, files["wav.scp"])
                if tracks
                else tables.staged_audio(source, files["wav.scp"], denoising)
            )
        target.publish(files)
    return reports


def _fates(source: DataDir, task: Task, done: Outcome) -> tuple[set[str], dict[str, str]]:
    """The utterances that have all that was asked for, and the known reasons for the others."""
    kept, reasons = set(), {}
    for key in source.speakers:
        recording = source.recording_of(key)
        if (key in done.features or not task.items) and (
            recording in done.audio or not task.tracks
        ):
            kept.add(key)
        elif reason := done.lost.get(key) or done.lost.get(recording):
            reasons[key] = reason
    return kept, reasons


def _config(source: DataDir, step: JobOptions, stated: Values) -> FeatureConfig | None:
    table, columns = f"scp,p:{source.path / 'feats.scp'}", None
    if source.features:
        columns = next((m.shape[1] for _, m in read_matrices(table) if m.size), None)
        if columns is None:
            raise InputError(f"None of the features in {source.path / 'feats.scp'} can be read")
    given = {"mfcc": step.mfcc_config, "fbank": step.fbank_config}
    return find_config(source, given, stated, columns)


def _try_out(source: DataDir, options: Values) -> None:
    """Try the models, the options and the features, before any job starts."""
    pipeline = Pipeline(Settings.of(options))
    pipeline.warn_of_unused(options.keys())
    if source.features:
        pipeline.reader.previewed(read_entries(f"scp,p:{source.path / 'feats.scp'}"))
    elif pipeline.settings.extractor.subtract_mean:
        raise InputError("The config subtracts the mean. Leave that to CMVN, after this step")
