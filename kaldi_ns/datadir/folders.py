"""Denoising a tree of audio files into another like it, so that a stopped run resumes."""

import contextlib
import json
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from kaldi_ns._numeric.locks import locked
from kaldi_ns.errors import InputError, UtteranceError
from kaldi_ns.io.audio import audio_files, open_audio, write_audio
from kaldi_ns.io.files import stamp
from kaldi_ns.io.reports import Report
from kaldi_ns.io.sound import Sound
from kaldi_ns.pipeline.audio import Denoised

_JOURNAL = ".kaldi-ns.denoise-wav"


class Mirror:
    """The output's journal has a line before each file is written, and one after."""

    def __init__(self, source: str, target: str, settings: object) -> None:
        """`settings` is all but the audio that the result depends on, in a form that JSON has."""
        self._source, self._target = Path(source).resolve(), Path(target).resolve()
        if self._source.is_relative_to(self._target) or self._target.is_relative_to(self._source):
            raise InputError(f"{target} is the source, or one is inside the other")
        self.names = [str(path.relative_to(self._source)) for path in audio_files(self._source)]
        if not self.names:
            raise InputError(f"{source} has no audio files")
        self._wavs = Counter(Path(name).with_suffix(".wav") for name in self.names)
        self._settings, self._lock = json.dumps(settings, sort_keys=True), threading.Lock()

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        self._target.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(locked(self._target / f"{_JOURNAL}.lock", wait=False))
            except TimeoutError:
                raise InputError(f"Another run is writing {self._target}") from None
            self._journal = stack.enter_context((self._target / _JOURNAL).open("a+"))
            self._journal.seek(0)
            self._earlier = {}
            for line in self._journal:
                with contextlib.suppress(ValueError):  # A killed run may have left half a line.
                    name, *entry = json.loads(line)
                    self._earlier[name] = entry
            yield

    def update(self, name: str, denoise: Callable[[Sound], Denoised]) -> Report:
        """Write the output for one of `names`, unless it is there and up to date."""
        wav = Path(name).with_suffix(".wav")
        # Of a.flac and a.wav, the first becomes a.flac.wav.
        output = str(wav) if self._wavs[wav] == 1 or name == str(wav) else f"{name}.wav"
        source, target = self._source / name, self._target / output
        with contextlib.ExitStack() as stack:
            try:
                origin = [self._settings, name, stamp(source)]
                if report := self._finished(output, origin):
                    return report
                denoised = denoise(stack.enter_context(open_audio(str(source))))
            except OSError as error:
                raise UtteranceError(error.strerror) from None
            target.parent.mkdir(parents=True, exist_ok=True)
            self._note(output, origin, None, None)
            write_audio(target, denoised.sound)
        self._note(output, origin, stamp(target), report := denoised.report())
        return report

    def _finished(self, output: str, origin: object) -> Report | None:
        """The report of an output that is there, and was made from the same origin."""
        if not (target := self._target / output).exists():
            return None
        made_from, written, report = self._earlier.get(output, (None, [], None))
        if written is not None and written[:2] != stamp(target)[:2]:
            raise UtteranceError(f"{target} is not this command's work, so it is kept")
        return Report(*report) if written and made_from == origin else None

    def _note(self, *entry: object) -> None:
        with self._lock:
            self._journal.write(f"\n{json.dumps(entry)}")
            self._journal.flush()
