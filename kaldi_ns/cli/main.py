"""The `kaldi-ns` command: it picks a subcommand, and gives Kaldi's logs and exit codes."""

import atexit
import gc
import importlib
import logging
import os
import shlex
import signal
import sys

from kaldi_ns import __version__
from kaldi_ns.config.options import warn_of_unused
from kaldi_ns.errors import InputError, NothingDone

COMMANDS = {
    "denoise-feats": "Denoise a table of filter banks or MFCCs",
    "compute-feats": "Compute denoised features from audio",
    "denoise-wav": "Denoise audio",
    "denoise-data-dir": "Make a denoised copy of a data directory",
    "denoise-pcm": "Denoise live audio in a pipe",
    "tune": "Find whether denoising helps your recogniser",
    "decode-labels": "Find which sounds overlap when",
    "score-labels": "Compare labels with a reference",
    "add-noise": "Make a noisy data directory from a clean one",
    "train-speech-model": "Train a model of clean speech",
    "adapt-speech-model": "Adapt a speech model to each speaker",
    "train-label-model": "Train or extend a label model",
    "train-correction": "Train the network on your own speech and noise",
    "model-info": "Describe a model",
    "import-gmm": "Make a speech model from a Kaldi DiagGmm",
    "export-gmm": "Write a speech model as a Kaldi DiagGmm",
    "export-graph": "Write the label search's graph as OpenFst text",
    "plot": "Draw an utterance before and after",
    "demo": "Denoise a sample, and draw it",
    "run-job": "One job of denoise-data-dir, which starts it",
}
_THREAD_LIMITS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")
_FOR_TRAINING = ("torch", "hmmlearn")
_FATAL = 255

log = logging.getLogger("kaldi_ns")


def main(argv: list[str] | None = None) -> int:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or [""]
    if name == "--version":
        print(f"kaldi-ns {__version__}")
        return 0
    if name not in COMMANDS:
        asked = name in ("--help", "-h")
        if name and not asked:
            print(f"ERROR (kaldi-ns) Unknown command '{name}'", file=sys.stderr)
        lines = (f"  {command:<20}{summary}" for command, summary in COMMANDS.items())
        print("Usage: kaldi-ns <command> [options] ...", "", *lines, sep="\n", file=sys.stderr)
        return 0 if asked else 1

    # Recipes run many jobs at once, and the matrices are too small for threads to help.
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    # A handler, unlike ignoring it, is not inherited by the commands in a specifier.
    signal.signal(signal.SIGPIPE, lambda *_: None)
    for number in (signal.SIGTERM, signal.SIGHUP):  # Unwind, so that jobs stop and drafts go.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    # Numba makes many long-lived objects as it starts, and collecting among them is slow.
    gc.set_threshold(1_000_000)
    atexit.register(_skip_last_collection)
    # Having freed one large block, glibc stops giving each utterance's memory back to the system.
    bytes(30 << 20)
    _start_logging(name)
    try:
        return _run(name, arguments)
    except NothingDone:
        return 1
    except BrokenPipeError:  # The reader has had enough.
        return 128 + signal.SIGPIPE
    except ModuleNotFoundError as error:
        if error.name not in _FOR_TRAINING:
            raise
        log.error(f"This needs {error.name}: install kaldi-ns with its extra, as kaldi-ns[train]")
    except InputError as error:
        log.error(error)
    except OSError as error:
        log.error(
            f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error
        )
    except MemoryError:
        log.error("Out of memory")
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return _FATAL


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # Its compiler would print a page about objects that are left.
        gc.freeze()


def _run(name: str, arguments: list[str]) -> int:
    from kaldi_ns.cli.parsing import StandardOptions, parse, usage

    command = importlib.import_module(f"kaldi_ns.cli.{name.replace('-', '_')}")
    line = parse(command, arguments)
    standard = StandardOptions.among(line.values)
    asked = standard.help or standard.help_all
    if asked or not command.ARGUMENTS[0] <= len(line.arguments) <= command.ARGUMENTS[1]:
        print(usage(command, standard.help_all), file=sys.stderr)
        return 0 if asked else 1
    if standard.print_args:
        print(shlex.join(["kaldi-ns", name, *arguments]), file=sys.stderr)
    log.setLevel(logging.DEBUG if standard.verbose > 0 else logging.INFO)
    warn_of_unused(line.typed, {f"in {name}": getattr(command, "IGNORED", set())})
    return int(command.run(line.values, *line.arguments))


class _KaldiFormat(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        record.levelname = {"INFO": "LOG", "DEBUG": "VLOG[1]"}.get(
            record.levelname, record.levelname
        )
        return " ".join(super().format(record).splitlines())


def _start_logging(name: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_KaldiFormat(f"%(levelname)s (kaldi-ns {name}) %(message)s"))
    log.handlers, log.propagate = [handler], False
