"""Find which sounds overlap when, and write a CTM line for each stretch of each.

Usage: kaldi-ns decode-labels [options] <feats-rspecifier> <ctm-wxfilename>
 e.g.: kaldi-ns decode-labels --write-vad=ark,scp:vad.ark,vad.scp scp:feats.scp labels.ctm

The target voice is `speech`. Times count from the start of the utterance.
"""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from kaldi_ns.cli.inputs import (
    EXTRACTION,
    SPENT,
    ThreadOptions,
    over_features,
    pipeline_of,
    protect_inputs,
)
from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import Values
from kaldi_ns.errors import UtteranceError
from kaldi_ns.io.ctm import format_audacity, format_ctm
from kaldi_ns.io.specifiers import open_output
from kaldi_ns.io.tables import Writer
from kaldi_ns.io.text_tables import Segment, format_rows, parse_segments, read_table
from kaldi_ns.labels.search import SearchOptions
from kaldi_ns.labels.stretches import SPEECH, Stretch, to_frames
from kaldi_ns.pipeline.reader import Frames
from kaldi_ns.pipeline.settings import ModelOptions

_SHORTEST_SEGMENT = 0.1  # Kaldi's extract-segments skips shorter ones.


@dataclass(frozen=True)
class DecodingOptions(Options):
    n_best: int = option(1, "Answers to write; over 1, keys end in -1, -2...", within=(1, 100))
    confidences: bool = option(False, "Add each stretch's confidence, as a sixth column")
    write_vad: str | None = option(None, "Table of 1 or 0 for each frame, for select-voiced-frames")
    write_segments: str | None = option(None, "File to write the stretches of speech to")
    segments: str | None = option(None, "The source's segments, for times in its recordings")
    audacity_dir: str | None = option(None, "Directory to write Audacity label files to")


OPTIONS = [DecodingOptions, SearchOptions, ModelOptions, ThreadOptions]
OPTIONS += EXTRACTION
IGNORED = SPENT | {"correction_model"}
ARGUMENTS = 2, 2


def run(values: Values, rspecifier: str, wxfilename: str) -> int:
    protect_inputs(values, [rspecifier], [wxfilename])
    options, pipeline = DecodingOptions.among(values), pipeline_of(values, True, correction=False)
    shift = pipeline.settings.features.frame_shift / 1000
    sources = parse_segments(read_table(name), name) if (name := options.segments) else {}

    def work(key: str, frames: Frames, speaker: str | None) -> tuple[int, list[list[Stretch]]]:
        if options.segments and key not in sources:
            raise UtteranceError(f"it is not in {options.segments}")
        return len(frames.log_mel), pipeline.labels(frames, speaker, options.n_best)

    loop = over_features(rspecifier, pipeline, work, ThreadOptions.among(values).num_threads)
    segments: list[tuple[str, str]] = []
    with contextlib.ExitStack() as stack:
        ctm = stack.enter_context(open_output(wxfilename))
        vad = options.write_vad and stack.enter_context(Writer(options.write_vad, "FloatVector"))
        if options.audacity_dir:
            Path(options.audacity_dir).mkdir(parents=True, exist_ok=True)
        for key, (frames, answers) in loop:
            for rank, answer in enumerate(answers, 1):
                name = f"{key}-{rank}" if options.n_best > 1 else key
                ctm.write(format_ctm(name, answer, options.confidences))
            if vad:
                speech = [s._replace(confidence=1) for s in answers[0]]
                vad.write(key, to_frames(speech, [SPEECH], frames, shift)[:, 0])
            if options.audacity_dir:
                path = Path(options.audacity_dir, f"{quote(key, safe='')}.txt")
                path.write_bytes(format_audacity(answers[0]))
            if options.write_segments:
                segments += _segments(
                    key, answers[0], sources[key] if sources else Segment(key, 0, -1)
                )
        if options.write_segments:
            stack.enter_context(open_output(options.write_segments)).write(format_rows(segments))
    return loop.status()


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
