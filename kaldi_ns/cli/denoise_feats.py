"""Denoise a table of filter banks or MFCCs.

Usage: kaldi-ns denoise-feats [options] <feats-rspecifier> <feats-wspecifier>
 e.g.: kaldi-ns denoise-feats scp:noisy/feats.scp ark,scp:feats.ark,feats.scp
       kaldi-ns denoise-feats --feature-type=mfcc --config=conf/mfcc.conf ark:- ark:-

Denoise before CMVN, and compute its statistics from the denoised features.
"""

from kaldi_ns.cli.feature_output import FeatureOutput, TableOptions
from kaldi_ns.cli.inputs import (
    EXTRACTION,
    SPENT,
    ThreadOptions,
    over_features,
    pipeline_of,
    protect_inputs,
)
from kaldi_ns.cli.reporting import ReportOptions, conclude
from kaldi_ns.config.parser import Values
from kaldi_ns.pipeline.settings import DENOISING

OPTIONS = [*DENOISING, *EXTRACTION, TableOptions, ReportOptions, ThreadOptions]
IGNORED = SPENT
ARGUMENTS = 2, 2


def run(values: Values, rspecifier: str, wspecifier: str) -> int:
    protect_inputs(values, [rspecifier], [wspecifier])
    pipeline, threads = pipeline_of(values), ThreadOptions.among(values).num_threads
    output = FeatureOutput(pipeline, values)
    loop = over_features(rspecifier, pipeline, output.denoise, threads)
    return conclude(values, output.write_all(loop, wspecifier), loop)
