"""Compiling loops with Numba: once for all jobs, and cached wherever the user may write."""

import contextlib
import fcntl
import functools
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Two things would change the last bits from run to run. A loop that stores runs as vector code only
# if its arrays lie far enough apart in memory, so both of its versions must round alike: there is
# no licence to reorder. And a helper that is not inlined is optimised apart in the run that
# compiles it, but together with its caller in the cache.
_SETTINGS = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy", "forceinline": True}


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as a part of them."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_SETTINGS)(function))


def inner(function: Function) -> Function:
    """A helper for inner loops. It cannot allocate, and so need not count references to arrays."""
    settings = {"no_cpython_wrapper": True, "_nrt": False, **_SETTINGS}
    return cast(Function, numba.njit(**settings)(function))


def in_any_order(function: Function) -> Function:
    """An `inner` operation that may be reordered, which lets a running total become vector code."""
    settings = _SETTINGS | {"no_cpython_wrapper": True, "fastmath": {"reassoc", "nsz"}}
    return cast(Function, numba.njit(**settings)(function))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use."""
    dispatcher = numba.njit(**_SETTINGS)(function)
    with contextlib.suppress(RuntimeError):  # Nowhere to write: compile in every process.
        dispatcher.enable_caching()
    compile_or_load = dispatcher.compile

    def compile_once(signature: Any) -> Any:
        with _turn_to_compile(dispatcher.stats.cache_path, function):
            return compile_or_load(signature)

    dispatcher.compile = compile_once
    return cast(Function, dispatcher)


@contextlib.contextmanager
def _turn_to_compile(cache: str | None, function: Callable[..., Any]) -> Iterator[None]:
    """Of many jobs on a cold cache, let one compile while the rest wait to load its result."""
    name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
    with contextlib.ExitStack() as stack:
        if cache is None or not any(Path(cache).glob(f"{name}-*.nbc")):
            _announce()
            with contextlib.suppress(OSError):  # Some network file systems have no locks.
                if cache is not None:
                    lock = stack.enter_context(Path(cache, f"{name}.lock").open("a"))
                    fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@functools.cache
def _announce() -> None:
    logging.getLogger(__name__).info("Compiling for this machine; later runs start at once")
