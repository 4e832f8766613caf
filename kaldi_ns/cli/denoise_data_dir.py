"""Make a copy of a data directory whose features, CMVN statistics and audio are denoised.

Usage: kaldi-ns denoise-data-dir [options] <src-data-dir> <dst-data-dir>
 e.g.: kaldi-ns denoise-data-dir --nj 8 --cmd run.pl data/test data/test_denoised

It works from feats.scp, or else from wav.scp and segments. Run it again to finish a stopped run.
"""

import logging

from kaldi_ns.cli.reporting import conclude
from kaldi_ns.config.parser import Values
from kaldi_ns.datadir.losses import LossOptions
from kaldi_ns.datadir.source import DataDir
from kaldi_ns.datadir.step import CopyOptions, JobOptions, denoise_data_dir
from kaldi_ns.features.options import ExtractorOptions, FeatureOptions
from kaldi_ns.pipeline.settings import DENOISING

log = logging.getLogger(__name__)

OPTIONS = [JobOptions, CopyOptions, LossOptions, *DENOISING, FeatureOptions, ExtractorOptions]
IGNORED = {"write_utt2dur", "debug_mel", "max_feature_vectors"}
ARGUMENTS = 2, 2
SHELL_STYLE = True


def run(values: Values, source_name: str, target_name: str) -> int:
    source = DataDir.read(source_name)
    reports = denoise_data_dir(source, target_name, values)
    if (source.path / "vad.scp").exists() and not CopyOptions.among(values).keep_vad:
        log.info(f"Left out vad.scp: remake it with steps/compute_vad_decision.sh {target_name}")
    notes = {key: report.note for key, report in reports.items() if report.note}
    lost = sum(note.startswith("lost") for note in notes.values())
    for key, note in notes.items():
        if not note.startswith("lost"):
            log.warning(f"{key} is {note}")
    conclude({}, reports, None)
    log.info(f"Done {len(reports) - lost} utterances, failed for {lost}")
    return 0
