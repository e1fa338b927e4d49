"""/v1/datasets: upload, list, inspect and delete."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import contextmanager_in_threadpool, run_in_threadpool
from pydantic import BaseModel

from canthus.server.services import Shared
from canthus.server.uploads import stream_upload, upload_schema
from canthus.store.datasets import DatasetRecord, DatasetSummary

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])


class DatasetList(BaseModel):
    datasets: list[DatasetSummary]


@router.post("", status_code=201, openapi_extra=upload_schema("file"))
async def add_dataset(
    request: Request,
    services: Shared,
    name: Annotated[str | None, Query(max_length=200, description="By default its id.")] = None,
) -> DatasetRecord:
    """Add a zip of annotated images, sent as the body or as the multipart field `file`."""
    chunks = stream_upload(request, "file", services.settings.max_dataset_bytes)
    async with contextmanager_in_threadpool(services.datasets.upload()) as upload:
        async with contextmanager_in_threadpool(upload.open("wb")) as file:
            async for chunk in chunks:
                await run_in_threadpool(file.write, chunk)
        return await run_in_threadpool(services.datasets.accept, upload, name)


@router.get("")
def list_datasets(services: Shared) -> DatasetList:
    """Every dataset, newest first, without its problems."""
    return DatasetList(datasets=[*services.datasets.records()])


@router.get("/{dataset_id}")
def get_dataset(dataset_id: str, services: Shared) -> DatasetRecord:
    """One dataset, as its upload was answered."""
    return services.datasets.record(dataset_id)


@router.get(
    "/{dataset_id}/drawings/{name}",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}},
)
def get_drawing(dataset_id: str, name: str, services: Shared) -> Response:
    """A drawn sample, or one of the worst validation images that a version's report lists."""
    return Response(services.datasets.drawing(dataset_id, name), media_type="image/jpeg")


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(dataset_id: str, services: Shared) -> None:
    """Delete a dataset and its drawings, unless a queued or running job needs it."""
    services.jobs.delete_dataset(dataset_id)
