"""Submits, watches and cancels jobs. It loads no training library."""

import hashlib
import threading
from collections import Counter
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from dbos import DBOSClient, DBOSPortableJSONSerializer, WorkflowStatus

from canthus.errors import BusyError, ConflictError, InvalidInputError, NotFoundError, TooLargeError
from canthus.jobs import database
from canthus.jobs.database import database_errors
from canthus.jobs.job import Job, JobRequest, Order, Outcome, Standing, State, check_training
from canthus.jobs.verdicts import claim
from canthus.settings import Settings
from canthus.store.datasets import DatasetStore
from canthus.store.models import ModelStore
from canthus.training.options import check_options

_GIVEN_UP = "The worker was stopped too many times while it ran this job."
_BROKEN = "The worker met an error that it did not expect. Its log has the cause."


class JobQueue:
    """Safe to share between threads. The database is created when it is first needed."""

    def __init__(self, settings: Settings, models: ModelStore, datasets: DatasetStore) -> None:
        self._settings = settings
        self._models = models
        self._datasets = datasets
        self._connected: DBOSClient | None = None
        self._connecting = threading.Lock()
        # Keeps a deletion from passing between a submission's check and its write.
        self._changing = threading.Lock()

    def submit(self, request: JobRequest, key: str | None = None) -> Job:
        """Submissions with one `key` make one job in all."""
        job_id = hashlib.sha256(key.encode()).hexdigest()[:32] if key else uuid4().hex
        with self._changing, database_errors():
            # A retry must find its job even if the dataset has gone since.
            if not self._statuses(workflow_ids=[job_id]):
                check_training(self._models, request.model, request)
                self._check_limits(request)
                self._datasets.record(request.dataset)
                self._client().enqueue(
                    {
                        "workflow_name": database.WORKFLOW,
                        "queue_name": database.QUEUE,
                        "workflow_id": job_id,
                        "app_version": database.APPLICATION_VERSION,
                    },
                    Order(request=request.model_dump()).model_dump(),
                )
        job = self.get(job_id)
        if JobRequest(dataset=job.dataset, model=job.model, **job.options) != request:
            raise InvalidInputError(
                f"The Idempotency-Key was already used for another request, the job {job.id}."
            )
        return job

    def get(self, job_id: str) -> Job:
        # Postgres raises for some text, such as a NUL, that SQLite only fails to find.
        for status in self._statuses(workflow_ids=[job_id]) if job_id.isalnum() else ():
            return self._describe(status)
        raise NotFoundError(f"There is no job {job_id[:80]!r}.")

    def newest(self, limit: int, offset: int) -> list[Job]:
        return list(map(self._describe, self._statuses(limit=limit, offset=offset, sort_desc=True)))

    def counts(self) -> Counter[State]:
        return Counter(_state(status)[0] for status in self._statuses(load_input=False))

    def cancel(self, job_id: str) -> Job:
        """A job that has ended, or is writing its version, stays as it is."""
        if self.get(job_id).finished is None and claim(self._settings.home, job_id, "cancel"):
            with database_errors():
                self._client().cancel_workflow(job_id)
        return self.get(job_id)

    def delete_dataset(self, dataset_id: str) -> None:
        with self._changing:
            for status in self._statuses(status=database.UNFINISHED):
                if _order(status).request["dataset"] == dataset_id:
                    raise ConflictError(
                        f"The job {status.workflow_id} needs the dataset {dataset_id}. "
                        "Cancel the job, or wait for it to end."
                    )
            self._datasets.delete(dataset_id)

    def close(self) -> None:
        if self._connected is not None:
            self._connected.destroy()

    def _check_limits(self, request: JobRequest) -> None:
        recipe, limit = check_options(request), self._settings.max_job_samples
        if (samples := recipe.most_samples) > limit:
            raise TooLargeError(f"The recipe asks for {samples:,} samples; the limit is {limit:,}.")
        limit = self._settings.max_queued_jobs
        if len(self._statuses(status="ENQUEUED", limit=limit)) >= limit:
            raise BusyError(f"The queue is full: the limit is {limit} jobs. Wait, or cancel one.")

    def _client(self) -> DBOSClient:
        with self._connecting:
            if self._connected is None:
                self._connected = DBOSClient(
                    system_database_url=database.prepare_database(self._settings),
                    serializer=DBOSPortableJSONSerializer(),
                    application_name=database.APPLICATION,
                    retry_connection_errors=False,
                )
            return self._connected

    def _statuses(self, **filters: Any) -> list[WorkflowStatus]:
        # Reading creates nothing, so that a dataset can be deleted from a full disk.
        if not database.database_exists(self._settings):
            return []
        with database_errors():
            return self._client().list_workflows(**filters)

    def _describe(self, status: WorkflowStatus) -> Job:
        with database_errors():
            event = self._client().get_event(status.workflow_id, database.STANDING_EVENT, 0)
        standing, order = Standing.model_validate(event or {}), _order(status)
        state, outcome = _state(status)
        if state != "running":
            standing.seconds_left = None
        if state == "succeeded":
            standing.stage, standing.progress = "done", 1
        options = dict(order.request)
        ended = state not in ("queued", "running")
        return Job(
            id=status.workflow_id,
            format_version=order.format_version,
            state=state,
            dataset=options.pop("dataset"),
            model=options.pop("model"),
            options=options,
            created=_moment(status.created_at),
            finished=_moment(status.completed_at or status.updated_at) if ended else None,
            **dict(standing),
            **dict(outcome),
        )


def _order(status: WorkflowStatus) -> Order:
    assert status.input is not None
    return Order.model_validate(status.input["args"][0])


def _state(status: WorkflowStatus) -> tuple[State, Outcome]:
    match status.status:
        case "SUCCESS":
            outcome = Outcome.model_validate(status.output)
            if outcome.result is not None:
                return "succeeded", outcome
            return "failed" if outcome.error else "cancelled", outcome
        case "ERROR":
            return "failed", Outcome(error=_BROKEN)
        case "MAX_RECOVERY_ATTEMPTS_EXCEEDED":
            return "failed", Outcome(error=_GIVEN_UP)
        case "CANCELLED":
            return "cancelled", Outcome()
        case "PENDING":
            return "running", Outcome()
        case _:
            return "queued", Outcome()


def _moment(milliseconds: int | None) -> datetime:
    return datetime.fromtimestamp((milliseconds or 0) / 1000, UTC)
