"""Sees one job through: starts attempts at it, passes on their progress, and cleans up."""

import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait

import orjson

from canthus.errors import InvalidInputError, TooLargeError
from canthus.jobs.failures import OUT_OF_MEMORY, explain
from canthus.jobs.job import FORMAT_VERSION, JobRequest, Order, Outcome, Published, Standing
from canthus.jobs.processes import lower_priority, start_child
from canthus.jobs.tracking import Tracker
from canthus.jobs.workspace import Workspace
from canthus.settings import Settings
from canthus.store.bucket import StorageError, UnreachableError
from canthus.store.models import ModelStore
from canthus.training.progress import Update

# Also how soon a cancellation is noticed.
_TELL_SECONDS = 0.25
_DEATHS_IN_A_STAGE = 3


def run_job(
    settings: Settings,
    job_id: str,
    order: Order,
    earlier: Standing,
    tell: Callable[[Standing], None],
) -> Outcome:
    """`tell` stops the job by raising a BaseException that is no Exception.

    Its files then stay, since another worker may have taken them over.
    """
    workspace = Workspace(settings, job_id)
    try:
        if order.format_version != FORMAT_VERSION:
            raise InvalidInputError(
                f"The job has format version {order.format_version}, and this worker runs only "
                f"version {FORMAT_VERSION}."
            )
        workspace.prepare(JobRequest.model_validate(order.request))
        outcome = _persist(settings, workspace, Tracker(earlier), tell)
    except Exception as error:
        outcome = Outcome(error=explain(error))
    workspace.remove()
    # Whatever went wrong after the version was written, the job has done its work.
    model = order.request["model"]
    while outcome.error:
        try:
            version = ModelStore(settings.home).published_with(model, job_id)
            return Outcome(result=Published(model=model, version=version)) if version else outcome
        except UnreachableError:
            time.sleep(1)
        except StorageError:
            break
    return outcome


def _persist(
    settings: Settings, workspace: Workspace, tracker: Tracker, tell: Callable[[Standing], None]
) -> Outcome:
    deaths: Counter[str] = Counter()
    deadline = time.monotonic() + settings.max_job_seconds

    def tell_in_time(standing: Standing) -> None:
        if time.monotonic() > deadline:
            raise TooLargeError(
                f"The job ran past the limit of {settings.max_job_seconds:g} seconds. "
                "Try the preset fast, or raise CANTHUS_MAX_JOB_SECONDS."
            )
        tell(standing)

    while (outcome := _attempt(settings, workspace, tracker, tell_in_time)) is None:
        deaths[tracker.stage] += 1
        if deaths[tracker.stage] == _DEATHS_IN_A_STAGE:
            return Outcome(
                error=f'Training was killed {_DEATHS_IN_A_STAGE} times in "{tracker.stage}", most '
                f"likely for want of memory. {OUT_OF_MEMORY}"
            )
    return outcome


def _attempt(
    settings: Settings, workspace: Workspace, tracker: Tracker, tell: Callable[[Standing], None]
) -> Outcome | None:
    """Return None if the process died without a word."""
    process = start_child(
        settings,
        "canthus.jobs.attempt",
        workspace.job_id,
        stdout=subprocess.PIPE,
        # Training keeps its crops in a temporary file, and /tmp may be memory.
        environment={"TMPDIR": str(workspace.folder)},
    )
    assert process.stdout is not None
    with process, ThreadPoolExecutor(1) as reader:
        try:
            if settings.training_priority == "idle":
                lower_priority(process.pid)
            outcome = reader.submit(_follow, process.stdout, tracker)
            while wait([outcome], _TELL_SECONDS).not_done:
                tell(tracker.standing())
        finally:
            process.kill()
    if (ended := outcome.result()) is not None and ended.result is not None:
        tell(tracker.standing())
    return ended


def _follow(lines: Iterable[bytes], tracker: Tracker) -> Outcome | None:
    for line in lines:
        if not line.endswith(b"\n"):
            break
        message = orjson.loads(line)
        if isinstance(message, dict):
            return Outcome.model_validate(message)
        tracker.note(Update(*message))
    return None
