"""Compiling loops with Numba: once for all jobs, and cached wherever the user may write.

`inner` and `_guard` use parts of Numba that are not public, which is why its version is capped.
"""

import contextlib
import functools
import hashlib
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import llvmlite.binding
import numba
from numba.core.runtime import rtsys

from kaldi_ns._numeric.locks import locked

# Two things would change the last bits from run to run. A loop that stores runs as vector code only
# if its arrays lie far enough apart in memory, so both of its versions must round alike: there is
# no licence to reorder. And a helper that is not inlined is optimised apart in the run that
# compiles it, but together with its caller in the cache.
_SETTINGS = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy", "forceinline": True}
_ROOT = Path(__file__).parents[2]


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as a part of them."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_SETTINGS)(function))


def inner[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper for inner loops. It cannot allocate, and so need not count references to arrays."""
    settings = {"no_cpython_wrapper": True, "_nrt": False, **_SETTINGS}
    return cast(Function, numba.njit(**settings)(function))


def in_any_order[Function: Callable[..., Any]](function: Function) -> Function:
    """An `inner` operation that may be reordered, which lets a running total become vector code."""
    settings = _SETTINGS | {"no_cpython_wrapper": True, "fastmath": {"reassoc", "nsz"}}
    return cast(Function, numba.njit(**settings)(function))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, on first use."""
    # Numba names a cache after its function, and watches only that function's file. With these in
    # the name, a change in a helper's file starts a new cache, and each processor has its own.
    function.__qualname__ += f".{_sources(function.__module__)}.{_processor()}"
    dispatcher = numba.njit(**_SETTINGS)(function)
    with contextlib.suppress(RuntimeError):  # Nowhere to write: compile in every process.
        dispatcher.enable_caching()
        _guard(dispatcher, f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}")
    return cast(Function, dispatcher)


def _guard(dispatcher: Any, name: str) -> None:
    """Of many jobs on a cold cache, let one compile while the rest wait. Mend a damaged cache."""
    compile_or_load, cache = dispatcher.compile, Path(dispatcher.stats.cache_path)

    def compile_once(signature: Any) -> Any:
        if any(cache.glob(f"{name}-*.nbc")):
            with contextlib.suppress(Exception):  # Damage can raise any kind.
                return compile_or_load(signature)
            for path in cache.glob(f"{name}-*.nb?"):
                path.unlink(missing_ok=True)
        _announce()
        with locked(cache / f"{name}.lock"):
            return compile_or_load(signature)

    def load(signature: Any, context: Any) -> Any:
        """Numba would first import its whole compiler and SciPy: half of the time to start."""
        rtsys.initialize(context)
        return dispatcher._cache._load_overload(signature, context)

    dispatcher.compile, dispatcher._cache.load_overload = compile_once, load


@functools.cache
def _sources(module: str) -> str:
    """A digest of one of our modules, and of all that it imports from the others."""
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    text = path.read_text(encoding="utf-8") if path.is_file() else ""
    imported = re.findall(r"^from (kaldi_ns\S*) import", text, re.MULTILINE)
    return _digest(text, *map(_sources, imported))


@functools.cache
def _processor() -> str:
    own = llvmlite.binding.get_host_cpu_name(), llvmlite.binding.get_host_cpu_features().flatten()
    return _digest(*own, numba.config.CPU_NAME, numba.config.CPU_FEATURES, numba.__version__)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]


@functools.cache
def _announce() -> None:
    logging.getLogger(__name__).info("Compiling for this machine; later runs start at once")
