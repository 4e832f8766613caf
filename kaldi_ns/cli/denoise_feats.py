"""Denoise a table of filter banks or MFCCs.

Usage: kaldi-ns denoise-feats [options] <feats-rspecifier> <feats-wspecifier>
 e.g.: kaldi-ns denoise-feats scp:noisy/feats.scp ark,scp:feats.ark,feats.scp
       kaldi-ns denoise-feats --feature-type=mfcc --config=conf/mfcc.conf ark:- ark:-

Denoise before CMVN, and compute its statistics from the denoised features.
"""

from kaldi_ns.cli.feature_output import FeatureOutput, TableOptions
from kaldi_ns.cli.parsing import Values
from kaldi_ns.cli.utterances import (
    Loop,
    ThreadOptions,
    denoiser_from,
    protect_inputs,
    read_features,
)
from kaldi_ns.pipeline.settings import Settings

OPTIONS = [TableOptions, ThreadOptions, *Settings.groups()]
ARGUMENTS = 2, 2


def run(values: Values, rspecifier: str, wspecifier: str) -> int:
    protect_inputs(values, [rspecifier], [wspecifier])
    denoiser, threads = denoiser_from(values), ThreadOptions.among(values).num_threads
    output = FeatureOutput(denoiser, values)
    loop = Loop(read_features(rspecifier, denoiser), output.denoise, threads)
    with output.open(wspecifier):
        for key, result in loop:
            output.write(key, result)
    return loop.status()
