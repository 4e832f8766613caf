"""The tables of a denoised copy, from the source's and from what the jobs wrote."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

import numpy as np

from kaldi_ns.config.parser import spell
from kaldi_ns.datadir import cmvn
from kaldi_ns.datadir.config import KINDS, FeatureConfig
from kaldi_ns.datadir.jobs import KALDI_NS, Job
from kaldi_ns.datadir.source import DataDir
from kaldi_ns.datadir.target import Target
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.specifiers import is_command
from kaldi_ns.io.tables import Writer
from kaldi_ns.io.text_tables import format_rows, parse_rows, read_table


def feature_tables(
    source: DataDir, target: Target, jobs: list[Job], lengths: Mapping[str, int]
) -> dict[str, bytes]:
    features = {key: at for job in jobs for key, at in read_table(str(job.file("scp"))).items()}
    parts = (item for job in jobs for item in job.report()["cmvn"].items())
    stats = cmvn.summed((speaker, np.array(values)) for speaker, values in parts)
    archive, index = target.work_file("cmvn.ark"), target.work_file("cmvn.scp")
    with Writer(f"ark,scp:{archive},{index}", "DoubleMatrix") as writer:
        for speaker, values in cmvn.like_the_source(stats, source, features, lengths).items():
            writer.write(speaker, values)
    return {
        "feats.scp": format_rows(features.items()),
        "utt2num_frames": format_rows(lengths.items()),
        "cmvn.scp": format_rows(parse_rows(index.read_bytes())),
    }


def config_files(
    source: DataDir, config: FeatureConfig | None, options: FeatureOptions
) -> dict[str, bytes]:
    """The source's `conf/`, with the feature config that was used and no other."""
    paths = (path for path in source.path.glob("conf/**/*") if path.is_file())
    files = {str(path.relative_to(source.path)): path.read_bytes() for path in paths}
    if config:
        for kind in KINDS:
            files.pop(f"conf/{kind}.conf", None)
        files[f"conf/{options.feature_type}.conf"] = config.path.read_bytes()
    if not source.features:
        files["frame_shift"] = f"{options.frame_shift / 1000:g}\n".encode()
    return files


def denoised_audio(wav_scp: bytes, options: Mapping[str, Any]) -> bytes:
    """A wav.scp with a stage in each entry, because chain recipes make features from it anew."""
    flags = (spell(name, value) for name, value in options.items())
    stage = shlex.join([*KALDI_NS, "denoise-wav", "--print-args=false", *flags, "--"])

    def staged(entry: str) -> str:
        if not is_command(entry):
            return f"{stage} {shlex.quote(entry)} - |"
        command = entry.rstrip()[:-1].strip()
        command = f"( {command} )" if re.search(r"[;&]|\|\|", command) else command
        return f"{command} | {stage} - - |"

    return format_rows((key, staged(entry)) for key, entry in parse_rows(wav_scp))
