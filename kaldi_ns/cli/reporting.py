"""The end of a denoising command: its report, its summary and its counts."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kaldi_ns.config.options import Options, option
from kaldi_ns.config.parser import Values
from kaldi_ns.io.reports import Report, format_reports, summary
from kaldi_ns.io.specifiers import open_output
from kaldi_ns.pipeline.loop import Loop

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReportOptions(Options):
    write_report: str | None = option(None, "TSV file of what was done to each utterance")


def conclude(values: Values, reports: Mapping[str, Report], loop: Loop[Any, Any] | None) -> int:
    skipped = {
        key: Report(note=f"skipped: {why}") for key, why in (loop.failures if loop else {}).items()
    }
    if name := ReportOptions.among(values).write_report:
        with open_output(name) as stream:
            stream.write(format_reports({**reports, **skipped}))
    for line in summary(reports):
        log.info(line)
    if loop:
        loop.log_counts()
    return 0
