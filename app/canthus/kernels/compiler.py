"""The one place that says how kernels are compiled."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_COMPILING = "numba:run_pass"
_EDITED = max(file.stat().st_mtime for file in Path(__file__).parent.glob("*.py"))


def _cached(function: _Function, **options: Any) -> _Function:
    compiled = numba.njit(**_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # No folder can be written, so each process compiles.
        compiled.enable_caching()
        # A kernel holds copies of those that it calls, but numba watches only its own file.
        index = compiled._cache._cache_file
        index._source_stamp = (index._source_stamp, _EDITED)
    return cast(_Function, compiled)


def kernel(function: _Function) -> _Function:
    """Compile on first use, keep the result on disk, and release the GIL while running."""
    return _cached(function, nogil=True)


def brief_kernel(function: _Function) -> _Function:
    """A kernel that ends sooner than the GIL could change hands. It may reorder sums."""
    return _cached(function, fastmath={"reassoc", "contract"})


def helper(function: _Function) -> _Function:
    """A function that only kernels call, which spares compiling an entry from Python."""
    return cast(_Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True)(function))


def small(function: _Function) -> _Function:
    """A helper that LLVM pastes into its callers, which compiles sooner than `inlined`."""
    options = {"no_cpython_wrapper": True, "forceinline": True}
    return cast(_Function, numba.njit(**_OPTIONS, **options)(function))


def inlined(function: _Function) -> _Function:
    """Paste into the calling kernel, so that a constant argument can set a vector's width."""
    return cast(_Function, numba.njit(**_OPTIONS, inline="always")(function))


class NotCachedError(BaseException):
    """Not an Exception, which numba would take for a fault in the kernel."""


class _Listener(event.Listener):  # type: ignore[misc]
    """Calls a function before each step of compiling."""

    def __init__(self, call: Callable[[], None]) -> None:
        self._call = call

    def on_start(self, _: object) -> None:
        self._call()

    def on_end(self, _: object) -> None:
        pass


def on_first_compilation(tell: Callable[[], None]) -> None:
    """Call `tell` once, if some kernel is not in the cache."""
    event.register(_COMPILING, _Listener(cache(tell)))


@contextmanager
def only_from_cache() -> Iterator[None]:
    """Raise NotCachedError where this thread would compile a kernel."""
    thread = threading.current_thread()

    def refuse() -> None:
        if threading.current_thread() is thread:
            raise NotCachedError

    with event.install_listener(_COMPILING, _Listener(refuse)):
        yield
