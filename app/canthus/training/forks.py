"""Runs closures on all cores, in forked copies of this process.

Training's loops call many short kernels, so threads would spend their time passing the GIL around.
A copy sees all that its parent has computed, and sends its results back pickled.
"""

import ctypes
import os
import pickle
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

import cv2
from numba.core.compiler_lock import global_compiler_lock

from canthus.cores import usable_cores

# The parent collects the results alone, which limits what more cores could add.
WORKERS = min(usable_cores(), 8)

Send = Callable[[Any], None]
_SET_PARENT_DEATH_SIGNAL = 1
_in_fork = False


class ForkKilledError(MemoryError):
    """A copy ended without a word, most likely for want of memory."""


def usable_forks() -> int:
    """With 1, the caller does the work itself. Only Linux's libraries are safe to fork."""
    return WORKERS if sys.platform == "linux" and not _in_fork else 1


@contextmanager
def forked(work: Callable[[int, Send], None], count: int) -> Iterator[list[Connection]]:
    """Run `work(index, send)` in each of `count` copies, and yield their pipes for `receive`.

    A copy ends with the block, or with its parent.
    """
    pipes: list[Connection] = []
    with ExitStack() as stack:
        # A copy has none of OpenCV's threads, and would wait for them.
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        for index in range(count):
            receiver, sender = Pipe(duplex=False)
            pipes.append(stack.enter_context(receiver))
            # Were another thread compiling just now, the copy would wait for it for ever.
            with (
                global_compiler_lock,
                warnings.catch_warnings(action="ignore", category=DeprecationWarning),
            ):
                pid = os.fork()
            if pid == 0:
                _serve(work, index, sender, pipes)
            stack.callback(os.waitpid, pid, 0)
            stack.callback(os.kill, pid, signal.SIGKILL)
            sender.close()
        yield pipes


def receive(pipe: Connection) -> Any:
    """Return what a copy sent, or raise what it raised."""
    try:
        message = pipe.recv()
    except (EOFError, OSError):
        raise ForkKilledError("A training process was killed.") from None
    if isinstance(message, BaseException):
        raise message
    return message


def _serve(
    work: Callable[[int, Send], None], index: int, sender: Connection, others: list[Connection]
) -> None:
    global _in_fork
    try:
        _in_fork = True
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        for pipe in others:
            pipe.close()
        work(index, sender.send)
    except Exception as error:
        sender.send(_portable(error))
    finally:
        os._exit(0)


def _portable(error: Exception) -> Exception:
    """Keep the traceback, which pickling drops, and stand in for an error that does not pickle."""
    trace = "".join(traceback.format_exception(error))
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(trace)
    copy.add_note(trace)
    return copy
