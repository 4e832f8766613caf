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

from kaldi_ns.cli.inputs import (
    EXTRACTION,
    ThreadOptions,
    over_features_or_audio,
    pipeline_of,
    protect_inputs,
)
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import UtteranceError
from kaldi_ns.io.ctm import audacity_name, format_audacity, format_ctm
from kaldi_ns.io.specifiers import open_output
from kaldi_ns.io.text_tables import Segment, format_rows, parse_segments, read_table
from kaldi_ns.io.writer import writing
from kaldi_ns.labels.search import SearchOptions
from kaldi_ns.labels.stretches import SPEECH, Stretch, to_frames
from kaldi_ns.pipeline.core import Request
from kaldi_ns.pipeline.settings import ModelOptions, SuppressionOptions

_SHORTEST_SEGMENT = 0.1  # Kaldi's extract-segments skips shorter ones.


@dataclass(frozen=True)
class DecodingOptions(Options):
    n_best: int = option(1, "Answers to write; over 1, keys end in -1, -2...", within=(1, 100))
    confidences: bool = option(False, "Add each stretch's confidence, as a sixth column")
    write_vad: str | None = option(None, "Table of 1 or 0 for each frame, for select-voiced-frames")
    write_segments: str | None = option(None, "File to write the stretches of speech to")
    segments: str | None = option(None, "The source's segments, for times in its recordings")
    audacity_dir: str | None = option(None, "Directory to write Audacity label files to")


OPTIONS = [DecodingOptions, SuppressionOptions, SearchOptions, ModelOptions, ThreadOptions]
OPTIONS += EXTRACTION
IGNORED = SuppressionOptions.names() - {"remove_talkers"} | {"correction_model", "write_utt2dur"}
ARGUMENTS = 2, 2


def run(values: Values, source: str, wxfilename: str) -> int:
    protect_inputs(values, [source], [wxfilename])
    options, pipeline = DecodingOptions.among(values), pipeline_of(values, True, correction=False)
    shift = pipeline.settings.features.frame_shift / 1000
    sources = parse_segments(read_table(name), name) if (name := options.segments) else {}

    def work(request: Request) -> tuple[int, list[list[Stretch]]]:
        if options.segments and request.key not in sources:
            raise UtteranceError(f"it is not in {options.segments}")
        return len(request.frames.log_mel), pipeline.labels(request, options.n_best)

    loop = over_features_or_audio(source, pipeline, work, ThreadOptions.among(values).num_threads)
    segments: list[tuple[str, str]] = []
    with contextlib.ExitStack() as stack:
        ctm = stack.enter_context(open_output(wxfilename))
        vad = options.write_vad and stack.enter_context(writing(options.write_vad, "FloatVector"))
        if options.audacity_dir:
            Path(options.audacity_dir).mkdir(parents=True, exist_ok=True)
        for key, (frames, answers) in loop:
            for rank, answer in enumerate(answers, 1):
                name = f"{key}-{rank}" if options.n_best > 1 else key
                ctm.write(format_ctm(name, answer, options.confidences))
            if vad:
                speech = [s._replace(confidence=1) for s in answers[0]]
                vad(key, to_frames(speech, [SPEECH], frames, shift)[:, 0])
            if options.audacity_dir:
                path = Path(options.audacity_dir, audacity_name(key)).absolute()
                with open_output(str(path)) as stream:
                    stream.write(format_audacity(answers[0]))
            if options.write_segments:
                segments += _segments(
                    key, answers[0], sources[key] if sources else Segment(key, 0, -1)
                )
        if options.write_segments:
            stack.enter_context(open_output(options.write_segments)).write(format_rows(segments))
    loop.log_counts()
    return 0


def _segments(key: str, stretches: list[Stretch], source: Segment) -> list[tuple[str, str]]:
    channel = f" {source.channel}" if source.channel >= 0 else ""
    return [
        (
            f"{key}-{round(100 * s.start):07}-{round(100 * s.end):07}",
            f"{source.recording} {source.start + s.start:.3f} {source.start + s.end:.3f}{channel}",
        )
        for s in stretches
        if s.label == SPEECH and s.end - s.start > _SHORTEST_SEGMENT
    ]
