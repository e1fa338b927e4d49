"""Takes jobs from the queue, one at a time, and takes over those of dead workers."""

import logging
import time
from pathlib import Path
from typing import Any, NoReturn
from uuid import uuid4

from dbos import DBOS, DBOSPortableJSONSerializer

from canthus.jobs import database
from canthus.jobs.database import database_errors
from canthus.jobs.job import Order, Standing
from canthus.jobs.running import run_job
from canthus.jobs.workspace import workspaces
from canthus.settings import Settings
from canthus.store.leases import Leases

logger = logging.getLogger(__name__)

_QUEUE_SECONDS = 0.25
_PATROL_SECONDS = 1
# Generous, since a job that crashes takes only its own process down, and not the worker.
_MOST_RESTARTS = 50


def work(settings: Settings) -> NoReturn:
    """Run until the process is ended. Any end is safe: the next worker goes on with the job."""
    url = database.prepare_database(settings.data_dir)
    leases, worker_id = Leases(settings.data_dir / "jobs" / "workers"), uuid4().hex
    leases.sweep()
    with leases.hold(worker_id):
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
        logger.info("The worker is waiting for jobs.")
        while True:
            try:
                with database_errors():
                    _patrol(settings.data_dir, leases)
            except OSError as error:
                logger.warning("%s", error)
            time.sleep(_PATROL_SECONDS)


def _register_workflow(settings: Settings) -> None:
    def tell(standing: Standing) -> None:
        with database_errors():  # This is also where DBOS raises once the job is cancelled.
            DBOS.set_event(database.STANDING_EVENT, standing.model_dump())

    @DBOS.step(name="run")
    def run(job_id: str, order: dict[str, Any]) -> dict[str, Any]:
        logger.info("Running the job %s.", job_id)
        earlier = Standing.model_validate(DBOS.get_event(job_id, database.STANDING_EVENT, 0) or {})
        outcome = run_job(settings, job_id, Order.model_validate(order), earlier, tell)
        logger.info("The job %s has ended: %s", job_id, outcome.model_dump_json(exclude_none=True))
        return outcome.model_dump()

    @DBOS.workflow(name=database.WORKFLOW, max_recovery_attempts=_MOST_RESTARTS)
    def train(order: dict[str, Any]) -> dict[str, Any]:
        return run(str(DBOS.workflow_id), order)


def _patrol(data_dir: Path, leases: Leases) -> None:
    """Queue dead workers' jobs again, and remove the files of jobs that ended without a worker."""
    found = workspaces(data_dir)  # Before the jobs, lest a new job's files look abandoned.
    jobs = DBOS.list_workflows(status=database.UNFINISHED, load_input=False, load_output=False)
    owners = {job.executor_id for job in jobs if job.status == "PENDING" and job.executor_id}
    if dead := [owner for owner in owners if not leases.is_held(owner)]:
        DBOS.recover_workflows(dead)
    for workspace in found:
        if workspace.job_id not in {job.workflow_id for job in jobs}:
            workspace.remove()
