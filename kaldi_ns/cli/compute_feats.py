"""Compute denoised features from audio, in place of compute-fbank-feats or compute-mfcc-feats.

Usage: kaldi-ns compute-feats [options] <wav-rspecifier> <feats-wspecifier>
 e.g.: kaldi-ns compute-feats scp:wav.scp ark,scp:feats.ark,feats.scp
       kaldi-ns compute-feats --feature-type=mfcc --config=conf/mfcc.conf scp:wav.scp ark:-

Compute CMVN statistics from these features, not from earlier ones.
"""

from dataclasses import dataclass

from kaldi_ns.cli.feature_output import Done, FeatureOutput, TableOptions
from kaldi_ns.cli.inputs import (
    EXTRACTION,
    Speakers,
    ThreadOptions,
    pipeline_of,
    protect_inputs,
)
from kaldi_ns.cli.reporting import ReportOptions, conclude
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import InputError
from kaldi_ns.io.audio import read_audio_entries
from kaldi_ns.io.reports import Report
from kaldi_ns.io.sound import Audio
from kaldi_ns.pipeline.core import Request
from kaldi_ns.pipeline.extraction import frames_of
from kaldi_ns.pipeline.loop import Loop
from kaldi_ns.pipeline.settings import DENOISING


@dataclass(frozen=True)
class ComputeOptions(Options):
    denoise: bool = option(True, "Remove noise; false gives Kaldi's own features")


OPTIONS = [ComputeOptions, *DENOISING, *EXTRACTION, TableOptions, ReportOptions, ThreadOptions]
IGNORED = {"debug_mel", "max_feature_vectors"}
ARGUMENTS = 2, 2


def run(values: Values, rspecifier: str, wspecifier: str) -> int:
    protect_inputs(values, [rspecifier], [wspecifier])
    pipeline, denoises = pipeline_of(values), ComputeOptions.among(values).denoise
    rules, asked = pipeline.settings.extractor, TableOptions.among(values).changed().keys()
    if not denoises and asked - {"compress", "write_num_frames"}:
        raise InputError("With --denoise=false there are no labels, noise or variances")
    output = FeatureOutput(pipeline, values)
    speakers = Speakers(pipeline)

    def work(key: str, audio: Audio) -> Done:
        frames = frames_of(key, audio, pipeline.settings, speakers.warp(key))
        done = Done(frames.features, Report(note="not denoised"))
        if denoises:
            done = output.denoise(Request(frames, key, speakers.of.get(key)))
        features = done.features - done.features.mean(0) if rules.subtract_mean else done.features
        return Done(features, done.report._replace(seconds=audio.seconds), done.result)

    loop = Loop(read_audio_entries(rspecifier), work, ThreadOptions.among(values).num_threads)
    return conclude(values, output.write_all(loop, wspecifier, rules.write_utt2dur), loop)
