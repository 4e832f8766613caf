"""Compute denoised features from audio, in place of compute-fbank-feats or compute-mfcc-feats.

Usage: kaldi-ns compute-feats [options] <wav-rspecifier> <feats-wspecifier>
 e.g.: kaldi-ns compute-feats scp:wav.scp ark,scp:feats.ark,feats.scp
       kaldi-ns compute-feats --feature-type=mfcc --config=conf/mfcc.conf scp:wav.scp ark:-

Compute CMVN statistics from these features, not from earlier ones.
"""

from dataclasses import dataclass

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.cli.feature_output import FeatureOutput, TableOptions
from kaldi_ns.cli.inputs import (
    DENOISING,
    EXTRACTION,
    Speakers,
    ThreadOptions,
    pipeline_of,
    protect_inputs,
)
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import InputError
from kaldi_ns.io.audio import Audio, read_audio_table
from kaldi_ns.io.tables import Writer
from kaldi_ns.pipeline.core import Result
from kaldi_ns.pipeline.extraction import frames_of
from kaldi_ns.pipeline.loop import Loop, started


@dataclass(frozen=True)
class ComputeOptions(Options):
    denoise: bool = option(True, "Remove noise; false gives Kaldi's own features")


OPTIONS = [ComputeOptions, *DENOISING, *EXTRACTION, TableOptions, ThreadOptions]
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

    def work(key: str, audio: Audio) -> tuple[Floats | Result, float]:
        frames = frames_of(key, audio, pipeline.settings, speakers.warp(key))
        result = output.denoise(key, frames, speakers.of.get(key)) if denoises else frames.features
        if rules.subtract_mean:
            features = result.features if isinstance(result, Result) else result
            features -= features.mean(0)
        return result, audio.seconds

    loop = Loop(
        started(read_audio_table(rspecifier)), work, ThreadOptions.among(values).num_threads
    )
    with output.open(wspecifier, htk=rules.output_format == "htk"):
        durations = rules.write_utt2dur and output.enter_context(
            Writer(rules.write_utt2dur, "Double")
        )
        for key, (result, seconds) in loop:
            output.write(key, result)
            if durations:
                durations.write(key, seconds)
    return loop.status()
