"""One attempt at a job, in a process of its own: `python -m canthus.jobs.attempt ID`.

So it can run at low priority, be stopped in the middle of any computation, and give all of its
memory back. It prints JSON lines: updates as arrays, and last its outcome as an object.
"""

import logging
import os
import sys
import time
from collections.abc import Callable
from functools import partial

import orjson

from canthus.jobs.failures import explain
from canthus.jobs.job import PUBLISHING, WAITING, JobRequest, Outcome, Published
from canthus.jobs.processes import follow_parent
from canthus.jobs.stores import dataset_store
from canthus.jobs.verdicts import claim
from canthus.jobs.workspace import Workspace
from canthus.logs import configure_logging
from canthus.settings import Settings, read_settings
from canthus.store.bucket import UnreachableError
from canthus.store.models import ModelStore
from canthus.training.forks import ForkKilledError
from canthus.training.progress import Progress, Update

_UPDATE_SECONDS = 0.1
_OUTAGE_SECONDS = 2


class _CancelledError(Exception):
    pass


def main(job_id: str) -> None:
    follow_parent()
    settings = read_settings()
    configure_logging(settings)
    # A library that prints must not garble the messages.
    messages = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def send(message: object) -> None:
        options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
        messages.write(orjson.dumps(message, option=options))
        messages.flush()

    try:
        workspace = Workspace(settings, job_id)
        with workspace.occupied():
            outcome = Outcome(result=_despite_outages(settings, workspace, send))
    except _CancelledError:
        outcome = Outcome()
    except ForkKilledError:
        return  # With no outcome, the worker starts another attempt, as if this one were killed.
    except Exception as error:
        outcome = Outcome(error=explain(error))
    send(outcome.model_dump())


def _despite_outages(
    settings: Settings, workspace: Workspace, send: Callable[[object], None]
) -> Published:
    """Each try goes on from the checkpoints, and publishing twice adds no second version."""
    while True:
        try:
            workspace.fetch_checkpoints()
            return _publish(settings, workspace, Progress(_listener(settings, workspace, send)))
        except UnreachableError as error:
            logging.getLogger("canthus.jobs").warning("%s", error)
            send(list(Update(WAITING, 0, None)))
            time.sleep(_OUTAGE_SECONDS)


def _publish(settings: Settings, workspace: Workspace, progress: Progress) -> Published:
    # These take a second to load, in which the parent may already die.
    from canthus.jobs.lending import lender_of
    from canthus.jobs.publishing import train_and_publish
    from canthus.training.trainer import Run

    request = JobRequest.model_validate_json(workspace.request.read_bytes())
    job_id, models = workspace.job_id, ModelStore(settings.home)
    datasets = dataset_store(settings)
    version = models.published_with(request.model, job_id) or train_and_publish(
        models,
        request.model,
        datasets.open(request.dataset),
        request,
        Run(lender_of(models), progress, workspace.checkpoints),
        keep=partial(datasets.add_drawing, request.dataset),
        key=job_id,
    )
    return Published(model=request.model, version=version)


def _listener(
    settings: Settings, workspace: Workspace, send: Callable[[object], None]
) -> Callable[[Update], None]:
    stage, due = "", 0.0

    def listen(update: Update) -> None:
        nonlocal stage, due
        if update.stage == PUBLISHING and not claim(settings.home, workspace.job_id, "publish"):
            raise _CancelledError
        if update.stage != stage:
            workspace.share_checkpoints()
        now = time.monotonic()
        if now >= due or update.stage != stage or update.validation_error is not None:
            stage, due = update.stage, now + _UPDATE_SECONDS
            send(list(update))

    return listen


if __name__ == "__main__":
    main(sys.argv[1])
