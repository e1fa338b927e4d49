"""/v1/models: list, promote, export, import and delete."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from canthus.errors import DamagedModelError, InvalidInputError
from canthus.server.bodies import LimitedJsonRoute
from canthus.server.services import Shared
from canthus.server.uploads import read_upload, upload_schema

router = APIRouter(prefix="/v1/models", tags=["models"], route_class=LimitedJsonRoute)

Reference = Annotated[str, Path(description="`name`, or `name@3` for one version.")]


class ModelCard(BaseModel):
    """One version. Training adds fields such as `data`, `terms`, `recipe` and `accuracy`."""

    model_config = ConfigDict(extra="allow")

    name: str
    version: int
    format_version: int
    checksum: str = Field(description="The SHA-256 of all that shapes the version's answers.")
    created: str
    landmarks: list[str]


class ModelInfo(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    name: str
    current: int = Field(description="The version that the bare name stands for.")
    bundled: bool
    versions: list[ModelCard] = Field(description="Oldest first.")
    damaged: dict[int, str] = Field(description="The cause, by version, if a card is unreadable.")


class ModelList(BaseModel):
    default: str = Field(description="The model of a request that names none.")
    models: list[ModelInfo]


class Promotion(BaseModel):
    version: int = Field(ge=1, strict=True)


@router.get("")
def list_models(services: Shared) -> ModelList:
    """Every model, with its versions' cards."""
    models = [get_model(name, services) for name in services.store.names()]
    return ModelList(default=services.settings.model, models=models)


@router.get("/{name}")
def get_model(name: Reference, services: Shared) -> ModelInfo:
    """One model, with its versions' cards."""
    return ModelInfo.model_validate(services.store.summary(name))


@router.put("/{name}/current")
def promote_version(name: str, promotion: Promotion, services: Shared) -> ModelInfo:
    """Make a version current. Naming an older one rolls back."""
    services.store.promote(name, promotion.version)
    services.models.refresh()
    return get_model(name, services)


@router.get(
    "/{name}/export",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
def export_version(name: Reference, services: Shared) -> Response:
    """Download a version as one file, its finder and card included."""
    name, version = services.store.resolve(name)
    return Response(
        services.store.export_file(f"{name}@{version}"),
        media_type="application/octet-stream",
        headers={"Content-Disposition": f'attachment; filename="{name}-{version}.safetensors"'},
    )


@router.post("/import", status_code=201, openapi_extra=upload_schema("file"))
async def import_version(
    request: Request,
    services: Shared,
    name: Annotated[str | None, Query(description="By default the name on its card.")] = None,
) -> ModelCard:
    """Add an exported file, sent as the body or as the multipart field `file`, as a new version."""
    with services.capacity.buffer() as hold:
        data = await read_upload(request, "file", services.settings.max_model_bytes, hold)
        try:
            card = await run_in_threadpool(services.store.import_file, data, name)
        except DamagedModelError as error:  # Here the fault is the caller's, not the store's.
            raise InvalidInputError(str(error)) from error
    return ModelCard.model_validate(card)


@router.delete("/{name}", status_code=204)
def delete_model(name: Reference, services: Shared) -> None:
    """Delete one version, or with a bare name all of them. Their numbers are never used again."""
    services.store.delete(name)
    services.models.refresh()
