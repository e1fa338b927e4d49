"""What a load balancer, an orchestrator and Prometheus ask."""

from typing import Literal, get_args

from fastapi import APIRouter, HTTPException, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel

from canthus.jobs.job import State
from canthus.server.problems import RETRY_SOON
from canthus.server.services import Shared
from canthus.store.bucket import StorageError

router = APIRouter(tags=["operations"])


class Health(BaseModel):
    status: Literal["alive", "ready"]


@router.get("/healthz")
async def alive() -> Health:
    """Answers as soon as the process listens."""
    return Health(status="alive")


@router.get("/readyz")
async def ready(services: Shared) -> Health:
    """Answers 503 until the bundled models and the default one are loaded and warmed up."""
    if cause := services.not_ready:
        raise HTTPException(503, cause, RETRY_SOON)
    return Health(status="ready")


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(services: Shared) -> Response:
    """In Prometheus's text format."""
    own = services.metrics
    try:
        counts = services.jobs.counts()
    except StorageError:
        own.jobs.clear()
        own.database_up.set(0)
    else:
        own.database_up.set(1)
        for state in get_args(State):
            own.jobs.labels(state).set(counts[state])
    return Response(generate_latest(own.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
