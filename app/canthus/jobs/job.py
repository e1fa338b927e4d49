"""A job, as its users and the database see it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from canthus.store.models import ModelStore
from canthus.store.names import check_user_name
from canthus.training.options import Options, check_options

FORMAT_VERSION = 1
PUBLISHING, WAITING = "publishing", "waiting for the store"

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class JobRequest(Options):
    dataset: str = Field(description="A stored dataset's id.")
    model: str = Field(description="The name of the model that gets a new version.")


def check_training(store: ModelStore, model: str, options: Options) -> None:
    """Raise for what can be refused before any data is read."""
    check_user_name(model)
    check_options(options)
    if options.start_from is not None:
        store.resolve(options.start_from)


class Order(BaseModel):
    """What the database keeps of a submission. Any release can read this much of it."""

    format_version: int = FORMAT_VERSION
    request: dict[str, Any]


class Published(BaseModel):
    model: str
    version: int


class Outcome(BaseModel):
    """How a job ended. With neither field, it was cancelled."""

    result: Published | None = None
    error: str | None = None


class Validation(BaseModel):
    stage: str
    error: float


class Standing(BaseModel):
    """How far a job is."""

    stage: str | None = None
    progress: float = Field(0, description="The share that is done, 0 to 1.")
    seconds_left: float | None = Field(None, description="An estimate, while it runs.")
    validation_error: float | None = Field(None, description="The latest, in % of the ruler.")
    history: list[Validation] = Field([], description="The validation error after each stage.")


class Job(Standing):
    id: str
    format_version: int
    state: State
    dataset: str
    model: str
    options: dict[str, Any]
    created: datetime
    finished: datetime | None
    error: str | None = Field(description="Why it failed.")
    result: Published | None
