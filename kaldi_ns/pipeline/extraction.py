"""From a recording to features, with the extractors' rules on channels, rates and lengths."""

import logging
from dataclasses import replace

from kaldi_ns._numeric.arrays import Floats, generator
from kaldi_ns.errors import InputError, UtteranceError
from kaldi_ns.features.checks import check_length, check_samples
from kaldi_ns.features.extract import count_frames, extract
from kaldi_ns.features.resampling import resampled
from kaldi_ns.io.sound import Audio
from kaldi_ns.pipeline.reader import Frames
from kaldi_ns.pipeline.settings import Settings

log = logging.getLogger(__name__)


def channel_of(key: str, audio: Audio, channel: int) -> Floats:
    if channel < 0 and len(audio.samples) > 1:
        log.warning(f"{key} has {len(audio.samples)} channels; taking the first. See --channel")
    samples: Floats = audio.channel(max(channel, 0)).samples[0]
    return samples


def frames_of(key: str, audio: Audio, settings: Settings, warp: float | None = None) -> Frames:
    options, rules = settings.features, settings.extractor
    if options.preset:
        raise InputError(
            f"--preset={options.preset} describes that toolkit's features, and cannot make them"
        )
    if audio.seconds < rules.min_duration:
        raise UtteranceError(f"it lasts {audio.seconds:g} s, less than --min-duration")
    samples = channel_of(key, audio, rules.channel)
    check_length(count_frames(int(audio.seconds * options.rate), options))
    check_samples(samples)
    if audio.rate != options.rate:
        down = audio.rate > options.rate
        if not (rules.allow_downsample if down else rules.allow_upsample):
            raise UtteranceError(
                f"its sample rate is {audio.rate} Hz, not {options.rate:g}: give "
                f"--sample-frequency={audio.rate} or --allow-{'down' if down else 'up'}sample"
            )
        samples = resampled(samples, audio.rate, int(options.rate))
    options = replace(options, num_mel_bins=options.bins, vtln_warp=warp or options.vtln_warp)
    features = extract(samples, options, generator(settings.suppression.seed, key))
    if not len(features):
        raise UtteranceError("it is shorter than one frame")
    return Frames.of(features, options)
