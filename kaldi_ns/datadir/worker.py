"""One job of denoise-data-dir, in a process of its own."""

import contextlib
import itertools
import json
import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns._numeric.locks import locked
from kaldi_ns.datadir.cmvn import stats_of, summed
from kaldi_ns.datadir.jobs import Item, Job, Outcome, Task
from kaldi_ns.datadir.segments import segments_of
from kaldi_ns.errors import InputError, UtteranceError
from kaldi_ns.io.audio import open_audio, write_audio
from kaldi_ns.io.files import replacing
from kaldi_ns.io.reports import Report
from kaldi_ns.io.sound import Audio, Sound
from kaldi_ns.io.tables import read_entries, read_matrices
from kaldi_ns.io.text_tables import Segment, format_rows, read_table
from kaldi_ns.io.writer import Write, writing
from kaldi_ns.pipeline.audio import Denoised
from kaldi_ns.pipeline.core import Pipeline, Request
from kaldi_ns.pipeline.extraction import frames_of
from kaldi_ns.pipeline.report import Tally
from kaldi_ns.pipeline.settings import Settings

log = logging.getLogger(__name__)

_UNREADABLE = InputError, OSError  # These lose a recording, and do not stop the job.


def work(job: Job) -> None:
    with locked(job.file("lock")):  # A killed step may have left this job running.
        if job.outcome():
            log.info("Already done")
            return
        for path in (job.file("done"), *job.outputs()):
            path.unlink(missing_ok=True)
        text = job.file("json").read_bytes()
        with job.file("progress").open("wb", buffering=0) as ticks:

            def tick() -> None:
                # A queue's jobs get no signal when the step is stopped, but it takes their tasks.
                if not job.file("json").exists():
                    raise InputError("The step was stopped")
                ticks.write(b".")

            outcome = _Worker(job, Task.parse(text), tick).run()
        with replacing(job.file("done")) as draft:
            draft.write_text(json.dumps(outcome._replace(state=job.state(text))))


class _Worker:
    def __init__(self, job: Job, task: Task, tick: Callable[[], None]) -> None:
        os.chdir(task.directory)  # Tables may hold relative paths.
        self._job, self._task, self._tick = job, task, tick
        self._pipeline, self._outcome = Pipeline(Settings.of(task.options)), Outcome.joined([])

    def run(self) -> Outcome:
        outcome = self._outcome
        self._write_audio()
        if self._task.items:
            outcome.reports.clear()  # They are to be of the utterances.
            self._write_features()
        log.info(f"Done {len(outcome.features or outcome.audio)}, and lost {len(outcome.lost)}")
        return outcome

    def _write_features(self) -> None:
        job, task, lengths = self._job, self._task, {}
        kind = "CompressedMatrix" if task.options["compress"] else "FloatMatrix"
        with self._writer("", kind) as write, self._writer("kept.", "FloatMatrix") as keep:
            for item, given in zip(task.items, self._inputs(), strict=True):
                with self._attempt(item.key):
                    features, denoised = self._denoise(item, given)
                    # What passes through may hold NaN, which cannot be compressed.
                    (write if denoised else keep)(item.key, features)
                    lengths[item.key] = len(features)
        speakers, parts = {item.key: item.speaker for item in task.items}, []
        for name in ("", "kept."):
            for key, entry in read_table(str(job.file(f"{name}scp"))).items():
                self._outcome.features[key] = entry.rpartition("/")[2], lengths[key]
            # From the archive, so that the statistics are those of the features after compression.
            parts.append(read_matrices(f"ark:{job.file(f'{name}ark')}"))
        usable = ((k, m) for part in parts for k, m in part if m.size and np.isfinite(m).all())
        stats = summed((speakers[key], stats_of(matrix)) for key, matrix in usable)
        self._outcome.cmvn.extend((speaker, values.tolist()) for speaker, values in stats.items())

    def _writer(self, name: str, kind: str) -> contextlib.AbstractContextManager[Write]:
        return writing(
            f"ark,scp:{self._job.file(f'{name}ark')},{self._job.file(f'{name}scp')}", kind
        )

    def _inputs(self) -> Iterator[Floats | Audio | UtteranceError]:
        items, script = self._task.items, self._job.file("in")
        if self._task.from_audio:
            for source, group in itertools.groupby(items, lambda item: item.source):
                segments = [Segment(*item.segment) if item.segment else None for item in group]
                yield from segments_of(source, segments, _UNREADABLE)
            return
        script.write_bytes(format_rows(((item.key, item.source) for item in items), sort=False))
        yield from (entry for _, entry in read_entries(f"scp,p:{script}"))

    def _denoise(self, item: Item, given: Floats | Audio | UtteranceError) -> tuple[Floats, bool]:
        """The features, and whether they could be denoised."""
        pipeline, tally = self._pipeline, Tally()
        if isinstance(given, UtteranceError):
            raise given
        if isinstance(given, Audio):
            frames = frames_of(item.key, given, pipeline.settings, item.warp)
        else:
            try:
                frames = pipeline.reader.read(given, item.warp)
            except UtteranceError as error:
                self._outcome.reports[item.key] = Report(note=f"unchanged: {error}")
                return given, False
        features = pipeline.denoise(Request(frames, item.key, item.speaker), tally)
        self._outcome.reports[item.key] = tally.report()
        return features, True

    def _write_audio(self) -> None:
        for number, track in enumerate(self._task.tracks):
            # Files are numbered, since a key may be no possible file name.
            path = self._job.file(f"{number:06}.{self._task.audio_format}")
            with self._attempt(track.key), contextlib.ExitStack() as stack:
                try:
                    sound = stack.enter_context(open_audio(track.source))
                except _UNREADABLE as error:
                    raise UtteranceError(str(error)) from None
                report = self._write_denoised(sound, track.cuts, path)
                self._outcome.audio[track.key], self._outcome.reports[track.key] = path.name, report

    def _write_denoised(self, sound: Sound, cuts: list[float], path: Path) -> Report:
        try:
            denoised = Denoised(self._pipeline, sound, cuts)
        except UtteranceError as error:
            write_audio(path, sound)
            return Report(sound.length / sound.rate, note=f"unchanged: {error}")
        write_audio(path, denoised.sound)
        return denoised.report()

    @contextlib.contextmanager
    def _attempt(self, key: str) -> Iterator[None]:
        try:
            yield
        except UtteranceError as error:
            log.warning(f"Lost {key}: {error}")
            self._outcome.lost[key] = str(error)
        except InputError as error:
            raise InputError(f"At {key}: {error}") from None
        self._tick()
