"""One job of denoise-data-dir, in a process of its own."""

import json
import logging
import os
from collections.abc import Iterator
from typing import Any

from kaldi_ns._numeric.arrays import Floats
from kaldi_ns.datadir.cmvn import stats_of, summed
from kaldi_ns.datadir.jobs import Job
from kaldi_ns.datadir.source import cut
from kaldi_ns.errors import InputError, UtteranceError
from kaldi_ns.io.audio import read_audio
from kaldi_ns.io.files import locked
from kaldi_ns.io.tables import Writer, read_matrices
from kaldi_ns.io.text_tables import Segment, format_rows
from kaldi_ns.pipeline.core import Pipeline
from kaldi_ns.pipeline.extraction import frames_of
from kaldi_ns.pipeline.loop import Loop
from kaldi_ns.pipeline.settings import Settings

log = logging.getLogger(__name__)


def work(job: Job) -> None:
    with locked(job.file("lock"), wait=True):  # A killed step may have left this job running.
        if job.is_done():
            log.info("Already done")
        else:
            job.file("done").unlink(missing_ok=True)
            _do(job, job.file("json").read_bytes())


def _do(job: Job, text: bytes) -> None:
    task = json.loads(text)
    os.chdir(task["directory"])  # Tables may hold relative paths.
    pipeline = Pipeline(Settings.of(task["options"]))
    speakers = {u[0]: u[1] for unit in task["units"] for u in unit["utterances"]}

    def denoise(key: str, item: Any) -> Floats:
        if isinstance(item, Exception):
            raise UtteranceError(str(item))
        if task["audio"]:
            audio, segment, warp = item
            audio = cut(audio, segment and Segment(*segment))
            frames = frames_of(key, audio, pipeline.settings, warp)
        else:
            frames = pipeline.reader.read(item)
        return pipeline.denoise(frames, key, speakers[key])

    loop = Loop(_audio(task["units"]) if task["audio"] else _features(task["units"], job), denoise)
    kind, lengths = "CompressedMatrix" if task["options"]["compress"] else "FloatMatrix", {}
    with (
        Writer(f"ark,scp:{job.file('ark')},{job.file('scp')}", kind) as writer,
        job.file("progress").open("wb", buffering=0) as ticks,
    ):
        for key, features in loop:
            writer.write(key, features)
            lengths[key] = len(features)
            ticks.write(b".")
    # From the archive, so that the statistics are those of the features after compression.
    stats = summed(
        (speakers[key], stats_of(m)) for key, m in read_matrices(f"ark:{job.file('ark')}")
    )
    report: dict[str, Any] = {
        "state": job.state(text),
        "lengths": lengths,
        "failures": loop.failures,
    }
    report["complete"] = len(lengths) == len(speakers)
    report["cmvn"] = {speaker: values.tolist() for speaker, values in stats.items()}
    job.file("draft").write_text(json.dumps(report))
    job.file("draft").replace(job.file("done"))
    loop.status()


def _features(units: list[Any], job: Job) -> Iterator[tuple[str, Floats]]:
    job.file("in").write_bytes(format_rows((u["utterances"][0][0], u["source"]) for u in units))
    return read_matrices(f"scp,p:{job.file('in')}")


def _audio(units: list[Any]) -> Iterator[tuple[str, Any]]:
    for unit in units:
        try:
            audio, failure = read_audio(unit["source"]), None
        except (InputError, OSError) as error:
            audio, failure = None, error
        for key, _, segment, warp in unit["utterances"]:
            yield key, failure or (audio, segment, warp)
