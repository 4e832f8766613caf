"""Make a copy of a data directory whose features, CMVN statistics and audio are denoised.

Usage: kaldi-ns denoise-data-dir [options] <src-data-dir> <dst-data-dir>
 e.g.: kaldi-ns denoise-data-dir --nj 8 --cmd run.pl data/test data/test_denoised

It works from feats.scp, or else from wav.scp and segments. Run it again to finish a stopped run.
"""

import logging
import re
from dataclasses import dataclass

from kaldi_ns.cli.inputs import (
    DENOISING,
    pipeline_of,
)
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import OptionParser, Values
from kaldi_ns.datadir.config import FeatureConfig, find_config
from kaldi_ns.datadir.jobs import Job, absolute_paths, plan, run_locally, run_through
from kaldi_ns.datadir.source import DataDir
from kaldi_ns.datadir.tables import config_files, denoised_audio, feature_tables
from kaldi_ns.datadir.target import LOGS, Target, claimed
from kaldi_ns.errors import InputError
from kaldi_ns.features.options import ExtractorOptions, FeatureOptions
from kaldi_ns.io.specifiers import entry_files
from kaldi_ns.io.tables import read_matrices

log = logging.getLogger(__name__)

_MOST_LOST = 0.05


@dataclass(frozen=True)
class StepOptions(Options):
    nj: int = option(1, "Number of jobs", within=(1, 10_000))
    cmd: str | None = option(None, "Kaldi's run.pl, slurm.pl or queue.pl; local processes")
    mfcc_config: str | None = option(None, "Config of the MFCCs; the source's conf/mfcc.conf")
    fbank_config: str | None = option(None, "Config of the filter banks; its conf/fbank.conf")
    compress: bool = option(True, "Write compressed features")
    keep_vad: bool = option(False, "Keep vad.scp, although it was made from the noisy features")


OPTIONS = [StepOptions, *DENOISING, FeatureOptions, ExtractorOptions]
IGNORED = {"output_format", "write_utt2dur", "debug_mel", "max_feature_vectors"}
ARGUMENTS = 2, 2
SHELL_STYLE = True


def run(values: Values, source_name: str, target_name: str) -> int:
    step, source = StepOptions.among(values), DataDir.read(source_name)
    names = OptionParser(DENOISING).fields
    denoising = absolute_paths({n: values[n] for n in names if values.get(n) is not None})
    stated = {
        n: values[n] for n in (FeatureOptions.names() | ExtractorOptions.names()) & values.keys()
    }
    config = _config(source, step, stated)
    options = denoising | (config.values if config else {}) | stated | {"compress": step.compress}
    _try_out(source, options)
    inputs = entry_files([*source.features.values(), *source.recordings.values()])
    with claimed(target_name, "denoise-data-dir", source.path, inputs) as target:
        (target.path / LOGS).mkdir(exist_ok=True)
        jobs = plan(source, target, options, step.nj)
        _run_jobs(jobs, step, target, len(source.speakers))
        lengths = {key: size for job in jobs for key, size in job.report()["lengths"].items()}
        _report_losses(source, lengths, jobs)
        stale = ["feats.scp", "cmvn.scp"] + ([] if step.keep_vad else ["vad.scp"])
        files = dict(source.carried_over(lengths, stale))
        files |= config_files(source, config, FeatureOptions.among(options)) | feature_tables(
            source, target, jobs, lengths
        )
        if "wav.scp" in files:
            files["wav.scp"] = denoised_audio(files["wav.scp"], denoising)
        target.publish(files)
    if (source.path / "vad.scp").exists() and not step.keep_vad:
        log.info(f"Left out vad.scp: remake it with steps/compute_vad_decision.sh {target_name}")
    log.info(f"Done {len(lengths)} utterances, failed for {len(source.speakers) - len(lengths)}")
    return 0


def _config(source: DataDir, step: StepOptions, stated: Values) -> FeatureConfig | None:
    table, columns = f"scp,p:{source.path / 'feats.scp'}", None
    if source.features:
        columns = next((m.shape[1] for _, m in read_matrices(table) if m.size), None)
        if columns is None:
            raise InputError(f"None of the features in {source.path / 'feats.scp'} can be read")
    given = {"mfcc": step.mfcc_config, "fbank": step.fbank_config}
    return find_config(source, given, stated, columns)


def _try_out(source: DataDir, options: Values) -> None:
    """Try the models, the options and the features, before any job starts."""
    pipeline = pipeline_of(options)
    if source.features:
        pipeline.reader.previewed(read_matrices(f"scp,p:{source.path / 'feats.scp'}"))
    elif pipeline.settings.extractor.subtract_mean:
        raise InputError("Leave --subtract-mean to CMVN: this step computes its statistics")


def _run_jobs(jobs: list[Job], step: StepOptions, target: Target, utterances: int) -> None:
    # A job that lost utterances may have met a passing fault, so it gets another try.
    for job in jobs:
        if job.is_done() and not job.report()["complete"]:
            job.file("done").unlink()
    waiting = [job for job in jobs if not job.is_done()]
    log.info(f"Running {len(waiting)} of {len(jobs)} jobs; logs are in {target.path / LOGS}")
    if step.cmd and waiting:
        run_through(step.cmd, jobs, target)
    elif waiting:
        run_locally(waiting, utterances * len(waiting) // len(jobs))
    if failed := [job for job in waiting if not job.is_done()]:
        text = failed[0].log.read_text(errors="replace") if failed[0].log.exists() else ""
        cause = "".join(f": {line}" for line in re.findall(r"^ERROR \(.*?\) (.*)", text, re.M)[-1:])
        numbers = ", ".join(job.stem.suffix[1:] for job in failed)
        raise InputError(f"Job {numbers} of {len(jobs)} failed; see {failed[0].log}{cause}")


def _report_losses(source: DataDir, lengths: dict[str, int], jobs: list[Job]) -> None:
    reasons = {key: why for job in jobs for key, why in job.report()["failures"].items()}
    lost, total = sorted(source.speakers.keys() - lengths.keys()), len(source.speakers)
    for key in lost:
        log.warning(f"Lost {key}: {reasons.get(key, 'its input is missing or unreadable')}")
    if len(lost) > _MOST_LOST * total:
        raise InputError(f"Lost {len(lost)} of {total} utterances, which is over 5 %")
