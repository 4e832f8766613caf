"""The tables of a denoised copy, from the source's and from what the jobs wrote."""

import re
import shlex
from collections.abc import Collection

import numpy as np

from kaldi_ns.config.parser import Values, spell
from kaldi_ns.datadir import cmvn
from kaldi_ns.datadir.config import KINDS, FeatureConfig
from kaldi_ns.datadir.jobs import Outcome
from kaldi_ns.datadir.launch import KALDI_NS
from kaldi_ns.datadir.source import DataDir
from kaldi_ns.datadir.target import Target
from kaldi_ns.errors import InputError
from kaldi_ns.features.options import FeatureOptions
from kaldi_ns.io.specifiers import is_command, parse_rows
from kaldi_ns.io.text_tables import format_rows, read_table
from kaldi_ns.io.writer import writing
from kaldi_ns.pipeline.models import fingerprint
from kaldi_ns.pipeline.settings import ModelOptions

# What Kaldi's volume perturbation appends. It looks for this at a line's end, so as to do it once.
_VOLUME = re.compile(r"(.*\|)?\s*sox --vol (\S+) -t wav (\S+) -t wav - \|")


def feature_tables(
    source: DataDir, target: Target, done: Outcome, kept: Collection[str]
) -> dict[str, bytes]:
    folder = target.work_file("").parent
    features = {key: f"{folder}/{done.features[key][0]}" for key in kept}
    lengths = {key: done.features[key][1] for key in kept}
    stats = cmvn.summed((speaker, np.array(values)) for speaker, values in done.cmvn)
    if not stats:
        raise InputError(f"None of the features in {source.path / 'feats.scp'} can be used")
    stats = cmvn.like_the_source(stats, source, features, lengths)
    # A speaker with no usable frame gets the statistics that change nothing.
    neutral = cmvn.stats_of(
        np.array([[1], [-1]]).repeat(next(iter(stats.values())).shape[1] - 1, 1)
    )
    archive, index = target.work_file("cmvn.ark"), target.work_file("cmvn.scp")
    with writing(f"ark,scp:{archive},{index}", "DoubleMatrix") as write:
        for speaker in sorted({source.speakers[key] for key in kept}):
            write(speaker, stats.get(speaker, neutral))
    return {
        "feats.scp": format_rows((key, target.published(at)) for key, at in features.items()),
        "utt2num_frames": format_rows(lengths.items()),
        "cmvn.scp": format_rows(
            (s, target.published(at)) for s, at in read_table(str(index)).items()
        ),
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


def written_audio(target: Target, done: Outcome, wav_scp: bytes) -> bytes:
    """A wav.scp of the audio that the jobs wrote. Kaldi reads FLAC through its own program."""

    def entry(name: str) -> str:
        path = target.published(target.work_file("").with_name(name))
        return f"flac -cds {shlex.quote(path)} |" if name.endswith(".flac") else path

    return format_rows((key, entry(done.audio[key])) for key, _ in parse_rows(wav_scp))


def staged_audio(source: DataDir, wav_scp: bytes, options: Values) -> bytes:
    """A wav.scp with a stage in each entry, because chain recipes make features from it anew."""
    options = options | {"fingerprint": fingerprint(ModelOptions.among(options))}
    command = [
        *KALDI_NS,
        "denoise-wav",
        "--print-args=false",
        *(spell(*o) for o in options.items()),
    ]
    utterances = source.by_recording()

    def staged(key: str, entry: str) -> str:
        if volume := _VOLUME.fullmatch(entry):
            before = volume[1] or ("" if volume[3] == "-" else f"sox -t wav {volume[3]} -t wav - |")
            return f"{staged(key, before)} sox --vol {volume[2]} -t wav - -t wav - |"
        cuts = ",".join(
            f"{cut:.4f}".rstrip("0").rstrip(".") for cut in source.cuts(utterances.get(key, ()))
        )
        stage = shlex.join([*command, *([f"--cut-at={cuts}"] if cuts else []), "--"])
        if not is_command(entry):
            return f"{stage} {shlex.quote(entry)} - |"
        entry = entry.rstrip()[:-1].strip()
        entry = f"( {entry} )" if re.search(r"[;&]|\|\|", entry) else entry
        return f"{entry} | {stage} - - |"

    return format_rows((key, staged(key, entry)) for key, entry in parse_rows(wav_scp))
