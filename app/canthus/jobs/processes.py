"""Child processes that share their parent's settings and never outlive it."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping

from canthus.settings import Settings


def start_child(
    settings: Settings,
    *module_and_arguments: str,
    stdout: int | None = None,
    environment: Mapping[str, str] | None = None,
) -> subprocess.Popen[bytes]:
    """The module must call `follow_parent`."""
    # With -P and this path, it imports what this process would, wherever it was started.
    variables = {"PYTHONPATH": os.pathsep.join(sys.path), **settings.as_environment()}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", *module_and_arguments],
        stdin=subprocess.PIPE,
        stdout=stdout,
        env={**os.environ, **variables, **(environment or {})},
    )


def follow_parent() -> None:
    """End when stdin does, which happens however the parent dies. Ctrl-C is the parent's."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, name="canthus-follow-parent", daemon=True).start()


def lower_priority(pid: int) -> None:
    """Call at once after the start: on Linux only the threads made afterwards inherit it."""
    if sys.platform == "linux":
        # Unlike a merely nice one, an idle process gives way the moment that another wakes.
        os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))
    elif sys.platform != "win32":
        os.setpriority(os.PRIO_PROCESS, pid, 19)
