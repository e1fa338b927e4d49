"""/v1/jobs: submit, list, watch and cancel."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse
from pydantic import BaseModel

from canthus.jobs.job import Job, JobRequest
from canthus.server.bodies import LimitedJsonRoute
from canthus.server.services import Shared

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], route_class=LimitedJsonRoute)

_POLL_SECONDS = 0.25


class JobList(BaseModel):
    jobs: list[Job]


@router.post("", status_code=202)
def submit_job(
    request: JobRequest,
    response: Response,
    services: Shared,
    idempotency_key: Annotated[
        str | None, Header(max_length=255, description="Makes a retried submission one job.")
    ] = None,
) -> Job:
    """Train a model's next version on a stored dataset."""
    job = services.jobs.submit(request, idempotency_key)
    response.headers["Location"] = f"{router.prefix}/{job.id}"
    return job


@router.get("")
def list_jobs(
    services: Shared,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> JobList:
    """The jobs, newest first."""
    return JobList(jobs=services.jobs.newest(limit, offset))


@router.get("/{job_id}")
def get_job(job_id: str, services: Shared) -> Job:
    """One job, with its progress."""
    return services.jobs.get(job_id)


@router.post("/{job_id}/cancel")
def cancel_job(job_id: str, services: Shared) -> Job:
    """Stop a job. One that has ended, or is already writing its version, stays as it is."""
    return services.jobs.cancel(job_id)


@router.get("/{job_id}/events", response_class=EventSourceResponse)
async def watch_job(
    # As a dependency, so that a missing job is a 404 before the stream begins.
    job: Annotated[Job, Depends(get_job)],
    services: Shared,
) -> AsyncIterator[Job]:
    """The job as server-sent events: now, and after each change until it has ended."""
    yield job
    while job.finished is None and not services.is_stopping():
        await asyncio.sleep(_POLL_SECONDS)
        if (latest := await run_in_threadpool(get_job, job.id, services)) != job:
            job = latest
            yield job
