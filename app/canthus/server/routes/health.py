"""The probes of a load balancer or an orchestrator."""

from typing import Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

from canthus.server.services import Shared

router = APIRouter(tags=["health"])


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
        raise HTTPException(503, cause, {"Retry-After": "1"})
    return Health(status="ready")
