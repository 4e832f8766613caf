"""Compute denoised features from audio, in place of compute-fbank-feats or compute-mfcc-feats.

Usage: kaldi-ns compute-feats [options] <wav-rspecifier> <feats-wspecifier>
 e.g.: kaldi-ns compute-feats scp:wav.scp ark,scp:feats.ark,feats.scp
       kaldi-ns compute-feats --feature-type=mfcc --config=conf/mfcc.conf scp:wav.scp ark:-

Compute CMVN statistics from these features, not from earlier ones.
"""

from dataclasses import dataclass

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.cli.extraction import features_of
from kaldi_ns.cli.feature_output import FeatureOutput, TableOptions
from kaldi_ns.cli.parsing import Values
from kaldi_ns.cli.utterances import Loop, ThreadOptions, denoiser_from, protect_inputs, started
from kaldi_ns.config.options import Options, option
from kaldi_ns.errors import InputError, UtteranceError
from kaldi_ns.io.audio import Audio, read_audio_table
from kaldi_ns.io.tables import Writer
from kaldi_ns.io.text_tables import read_numbers
from kaldi_ns.pipeline.denoiser import Result
from kaldi_ns.pipeline.settings import Settings


@dataclass(frozen=True)
class ComputeOptions(Options):
    denoise: bool = option(True, "Remove noise; false gives Kaldi's own features")


OPTIONS = [ComputeOptions, TableOptions, ThreadOptions, *Settings.groups()]
ARGUMENTS = 2, 2


def run(values: Values, rspecifier: str, wspecifier: str) -> int:
    protect_inputs(values, [rspecifier], [wspecifier])
    settings, denoises = Settings.of(**values), ComputeOptions.among(values).denoise
    rules = settings.extractor
    if not denoises and TableOptions.among(values).changed().keys() - {
        "compress",
        "write_num_frames",
    }:
        raise InputError("With --denoise=false there are no labels, noise or variances")
    denoiser = denoiser_from(values, subtract_mean=False).trusting()
    output = FeatureOutput(denoiser, values)
    warps = read_numbers(rules.vtln_map) if rules.vtln_map else None

    def work(key: str, audio: Audio) -> tuple[Floats | Result, float]:
        warp = None
        if warps is not None and (warp := warps.get(output.speakers.get(key, key))) is None:
            raise UtteranceError("--vtln-map has no warp factor for it")
        features = features_of(key, audio, settings, warp)
        result = output.denoise(key, features) if denoises else features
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
