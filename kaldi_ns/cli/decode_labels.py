"""Find which sounds overlap when, and write a CTM line for each stretch of each.

Usage: kaldi-ns decode-labels [options] <features or audio> <ctm-wxfilename>
 e.g.: kaldi-ns decode-labels --write-vad=ark,scp:vad.ark,vad.scp scp:feats.scp labels.ctm
       kaldi-ns decode-labels meeting.flac -

The input is an rspecifier of features, an audio file, a folder or a wav.scp.
A voice is `speech`. Times count from the start of the utterance.
"""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.cli.inputs import (
    EXTRACTION,
    ThreadOptions,
    over_features_or_audio,
    pipeline_of,
    protect_inputs,
)
from kaldi_ns.config.options import Options, option, warn_of_unused
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import UtteranceError
from kaldi_ns.io.ctm import audacity_name, format_audacity, format_ctm, format_rttm
from kaldi_ns.io.specifiers import open_output
from kaldi_ns.io.text_tables import Segment, format_rows, parse_segments, read_table
from kaldi_ns.io.writer import writing
from kaldi_ns.labels.search import SearchOptions
from kaldi_ns.labels.segments import SegmentOptions, segments
from kaldi_ns.labels.stretches import SPEECH, Stretch, to_frames
from kaldi_ns.pipeline.core import Request
from kaldi_ns.pipeline.settings import ModelOptions, SuppressionOptions

_FORCED = {"method": "auto", "correction": True}


@dataclass(frozen=True)
class DecodingOptions(Options):
    n_best: int = option(1, "Answers to write; over 1, keys end in -1, -2...", within=(1, 100))
    confidences: bool = option(False, "Add each stretch's confidence, as a sixth column")
    write_vad: str | None = option(None, "Table of 1 or 0 for each frame, for select-voiced-frames")
    write_segments: str | None = option(None, "File to write segments of speech to, for decoding")
    write_rttm: str | None = option(None, "File to write the stretches of speech to, as RTTM")
    segments: str | None = option(None, "The source's segments, for times in its recordings")
    audacity_dir: str | None = option(None, "Directory to write Audacity label files to")


OPTIONS = [DecodingOptions, SegmentOptions, SuppressionOptions, SearchOptions, ModelOptions]
OPTIONS += [ThreadOptions, *EXTRACTION]
IGNORED = SuppressionOptions.names() - {"remove_talkers"} | {"write_utt2dur"}
ARGUMENTS = 2, 2


def run(values: Values, source: str, wxfilename: str) -> int:
    protect_inputs(values, [source], [wxfilename])
    options, pipeline = DecodingOptions.among(values), pipeline_of(values, True, **_FORCED)
    cutting = SegmentOptions.among(values)
    if not options.write_segments:
        warn_of_unused(values.keys(), {"without --write-segments": SegmentOptions.names()})
    shift = pipeline.settings.features.frame_shift / 1000
    sources = parse_segments(read_table(name), name) if (name := options.segments) else {}

    def work(request: Request) -> tuple[Floats, list[list[Stretch]]]:
        if options.segments and request.key not in sources:
            raise UtteranceError(f"it is not in {options.segments}")
        return request.frames.log_mel.mean(1), pipeline.labels(request, options.n_best)

    loop = over_features_or_audio(source, pipeline, work, ThreadOptions.among(values).num_threads)
    rows: list[tuple[str, str]] = []
    with contextlib.ExitStack() as stack:
        ctm = stack.enter_context(open_output(wxfilename))
        vad = options.write_vad and stack.enter_context(writing(options.write_vad, "FloatVector"))
        rttm = options.write_rttm and stack.enter_context(open_output(options.write_rttm))
        if options.audacity_dir:
            Path(options.audacity_dir).mkdir(parents=True, exist_ok=True)
        for key, (loudness, answers) in loop:
            for rank, answer in enumerate(answers, 1):
                name = f"{key}-{rank}" if options.n_best > 1 else key
                ctm.write(format_ctm(name, answer, options.confidences))
            speech = [s._replace(confidence=1) for s in answers[0] if s.label == SPEECH]
            voiced = to_frames(speech, [SPEECH], len(loudness), shift)[:, 0]
            origin = sources[key] if sources else Segment(key, 0, -1)
            if vad:
                vad(key, voiced)
            if rttm:
                moved = (
                    Stretch(origin.start + s.start, origin.start + s.end, SPEECH) for s in speech
                )
                rttm.write(format_rttm(origin.recording, max(origin.channel, 0) + 1, moved))
            if options.audacity_dir:
                path = Path(options.audacity_dir, audacity_name(key)).absolute()
                with open_output(str(path)) as stream:
                    stream.write(format_audacity(answers[0]))
            if options.write_segments:
                pieces = segments(voiced > 0, loudness, cutting, shift)
                rows += (_row(key, start * shift, stop * shift, origin) for start, stop in pieces)
        if options.write_segments:
            stack.enter_context(open_output(options.write_segments)).write(format_rows(rows))
    loop.log_counts()
    return 0


def _row(key: str, start: float, end: float, origin: Segment) -> tuple[str, str]:
    channel = f" {origin.channel}" if origin.channel >= 0 else ""
    return (
        f"{key}-{round(100 * start):07}-{round(100 * end):07}",
        f"{origin.recording} {origin.start + start:.3f} {origin.start + end:.3f}{channel}",
    )
