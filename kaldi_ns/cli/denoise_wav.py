"""Denoise audio, keeping its length, rate and timing. The output is 16-bit WAV.

Usage: kaldi-ns denoise-wav [options] <wav-rxfilename> <wav-wxfilename>
       kaldi-ns denoise-wav [options] <wav-rspecifier> <wav-wspecifier>
 e.g.: kaldi-ns denoise-wav noisy.flac clean.wav
       utt1 sph2pipe -f wav utt1.sph | kaldi-ns denoise-wav - - |     (in a wav.scp)
"""

from dataclasses import dataclass

from kaldi_ns.cli.inputs import (
    DENOISING,
    ThreadOptions,
    pipeline_of,
    protect_inputs,
)
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import InputError, UtteranceError
from kaldi_ns.io.audio import Audio, read_audio, read_audio_table, write_wav
from kaldi_ns.io.specifiers import Specifier, open_output
from kaldi_ns.io.tables import Writer
from kaldi_ns.pipeline.extraction import channel_of
from kaldi_ns.pipeline.loop import Loop, started


@dataclass(frozen=True)
class AudioOptions(Options):
    channel: int = option(-1, "The one channel to write; -1 denoises each", within=(-1, 1023))


OPTIONS = [*DENOISING, AudioOptions, ThreadOptions]
ARGUMENTS = 2, 2


def run(values: Values, source: str, target: str) -> int:
    protect_inputs(values, [source], [target])
    pipeline, channel = pipeline_of(values), AudioOptions.among(values).channel

    def work(key: str, audio: Audio) -> Audio:
        if channel >= 0:
            audio = Audio(channel_of(key, audio, channel)[None], audio.rate)
        for samples in audio.samples:
            pipeline.filter(samples, audio.rate)
        return audio

    tables = [bool(Specifier.of(name).flags) for name in (source, target)]
    if tables[0] != tables[1]:
        raise InputError("Give two files, or two specifiers such as scp:wav.scp and ark:wav.ark")
    if not tables[0]:
        if target.lower().endswith((".flac", ".mp3", ".ogg", ".opus")) and target[0] != "|":
            raise InputError(f"The output is WAV, so {target} would be misnamed")
        try:
            audio = work(source, read_audio(source))
        except UtteranceError as error:
            raise InputError(f"Cannot denoise {source}: {error}") from None
        with open_output(target) as stream:
            write_wav(stream, audio)
        return 0
    loop = Loop(started(read_audio_table(source)), work, ThreadOptions.among(values).num_threads)
    with Writer(target, "Wave") as writer:
        for key, audio in loop:
            writer.write(key, audio)
    return loop.status()
