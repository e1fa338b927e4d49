"""Takes jobs from the queue, one at a time, and takes over those of dead workers."""

import logging
import threading
import time
from collections.abc import Callable
from itertools import count
from typing import Any
from uuid import uuid4

from dbos import DBOS, DBOSPortableJSONSerializer

from canthus.jobs import database
from canthus.jobs.database import database_errors
from canthus.jobs.job import Order, Standing
from canthus.jobs.presence import Presence, presence_of
from canthus.jobs.running import run_job
from canthus.jobs.workspace import workspaces
from canthus.logs import fields
from canthus.settings import Settings
from canthus.store.bucket import StorageError, check_home

logger = logging.getLogger(__name__)

_QUEUE_SECONDS = 0.25
_PATROL_SECONDS = 0.5
# Patrols from one look at the store to the next, since S3 charges for each.
_STORE_PATROLS = 120
# Generous, since a job that crashes takes only its own process down, and not the worker.
_MOST_RESTARTS = 50


def work(settings: Settings, stopping: threading.Event) -> None:
    """Run until `stopping`, then hand the running job back. Any other end is safe too."""
    check_home(settings.home)
    url, worker_id = database.prepare_database(settings), uuid4().hex
    presence = presence_of(settings, worker_id)
    with presence.announced():
        DBOS(
            config={
                "name": database.APPLICATION,
                "system_database_url": url,
                "application_version": database.APPLICATION_VERSION,
                "executor_id": worker_id,
                "serializer": DBOSPortableJSONSerializer(),
                "log_level": "DEBUG" if settings.log_level == "debug" else "ERROR",
            }
        )
        _register_workflow(settings)
        with database_errors():
            DBOS.launch()
            DBOS.register_queue(
                database.QUEUE, worker_concurrency=1, polling_interval_sec=_QUEUE_SECONDS
            )
        logger.info("The worker is waiting for jobs.", extra=fields(worker=worker_id))
        # Apart, so that a slow store cannot make this worker look dead.
        _repeat(lambda _: presence.beat(), stopping)
        _repeat(lambda number: _patrol(settings, presence, number % _STORE_PATROLS == 0), stopping)
        stopping.wait()
        with database_errors():
            if DBOS.recover_workflows([worker_id]):
                logger.info("The running job is back in the queue.")


def _repeat(task: Callable[[int], None], stopping: threading.Event) -> None:
    def loop() -> None:
        failing = False
        for number in count():
            try:
                with database_errors():
                    task(number)
                failing = False
            except Exception as error:
                if not failing:
                    logger.warning("%s", error, exc_info=not isinstance(error, OSError))
                failing = True
            time.sleep(_PATROL_SECONDS)
            if stopping.is_set():
                return

    threading.Thread(target=loop, name="canthus-patrol", daemon=True).start()


def _register_workflow(settings: Settings) -> None:
    def tell(standing: Standing) -> None:
        try:
            # This is also where DBOS raises once the job is cancelled, or taken over.
            with database_errors():
                DBOS.set_event(database.STANDING_EVENT, standing.model_dump())
        except StorageError:
            # Postgres comes back, so training goes on. SQLite fails when the disk is full.
            if settings.database_url is None:
                raise

    @DBOS.step(name="run")
    def run(job_id: str, order: dict[str, Any]) -> dict[str, Any]:
        logger.info("Running a job.", extra=fields(job=job_id))
        earlier = Standing.model_validate(DBOS.get_event(job_id, database.STANDING_EVENT, 0) or {})
        outcome = run_job(settings, job_id, Order.model_validate(order), earlier, tell).model_dump()
        logger.info("A job has ended.", extra=fields(job=job_id, **outcome))
        return outcome

    @DBOS.workflow(name=database.WORKFLOW, max_recovery_attempts=_MOST_RESTARTS)
    def train(order: dict[str, Any]) -> dict[str, Any]:
        return run(str(DBOS.workflow_id), order)


def _patrol(settings: Settings, presence: Presence, in_store: bool) -> None:
    """Queue dead workers' jobs again, and remove the files of jobs that have ended."""

    def unfinished() -> list[Any]:
        return DBOS.list_workflows(status=database.UNFINISHED, load_input=False, load_output=False)

    owners = {job.executor_id for job in unfinished() if job.status == "PENDING"} - {None}
    if owners and (dead := presence.dead(owners)):
        logger.warning("Taking over from a dead worker.", extra=fields(workers=dead))
        DBOS.recover_workflows(dead)
    # Listed before the jobs, lest a new job's files look abandoned.
    if found := workspaces(settings, in_store):
        wanted = {job.workflow_id for job in unfinished()}
        for workspace in found:
            if workspace.job_id not in wanted:
                workspace.remove()
