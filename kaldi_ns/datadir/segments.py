"""Cutting a recording's segments in one pass, under the rules of Kaldi's extract-segments."""

import contextlib
from collections.abc import Iterator, Sequence

from kaldi_ns.errors import UtteranceError
from kaldi_ns.io.audio import open_audio
from kaldi_ns.io.sound import Audio, Sound
from kaldi_ns.io.text_tables import Segment

_OVERSHOOT = 0.5  # Seconds that a segment may run past its recording,
_SHORTEST = 0.1  # and that it must last.


def segments_of(
    rxfilename: str,
    segments: Sequence[Segment | None],
    lost: tuple[type[Exception], ...] = (UtteranceError,),
) -> Iterator[Audio | UtteranceError]:
    """Each segment's audio, or why it cannot be used. None stands for the whole recording.

    A recording that fails to open with one of the errors `lost` loses all its segments.
    """
    with contextlib.ExitStack() as stack:
        try:
            sound = stack.enter_context(open_audio(rxfilename))
        except lost as error:
            yield from [UtteranceError(str(error))] * len(segments)
            return
        spans = [_span(sound, segment) for segment in segments]
        excerpts = sound.excerpts([span for span in spans if isinstance(span, tuple)])
        for segment, span in zip(segments, spans, strict=True):
            if isinstance(span, UtteranceError):
                yield span
                continue
            audio = next(excerpts)
            yield audio.channel(segment.channel) if segment and segment.channel >= 0 else audio


def _span(sound: Sound, segment: Segment | None) -> tuple[int, int] | UtteranceError:
    if segment is None:
        return 0, sound.length
    seconds = sound.length / sound.rate
    if segment.start > seconds or segment.end > seconds + _OVERSHOOT:
        return UtteranceError(f"its segment runs past the recording's {seconds:g} s")
    end = seconds if segment.end < 0 else min(segment.end, seconds)
    if end - segment.start < _SHORTEST - 1e-6:
        return UtteranceError(f"its segment is shorter than {_SHORTEST} s")
    if segment.channel >= sound.channels:
        return UtteranceError(f"it has no channel {segment.channel}")
    return int(segment.start * sound.rate + 0.5), int(end * sound.rate + 0.5)
