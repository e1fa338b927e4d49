"""The dataset store. Any number of threads and processes may share one.

ID/dataset.zip      the archive as it came; it is read in place
ID/photos.json      the images that passed the check, so that no job decodes them all again
ID/record.json      its description; creating this object is what adds the dataset
ID/HASH.jpg         a drawn sample, or an image that a version's report drew
"""

import hashlib
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import orjson
from pydantic import BaseModel, Field

from canthus.datasets.archive import open_archive
from canthus.datasets.dataset import Dataset, Problem
from canthus.datasets.limits import Limits
from canthus.datasets.reading import read_dataset
from canthus.datasets.samples import drawn_samples
from canthus.errors import ConflictError, NotFoundError
from canthus.store.bucket import Bucket, storage_errors
from canthus.store.leases import Leases

FORMAT_VERSION = 1

_LONGEST_UPLOAD = timedelta(days=1)
_ID = re.compile(r"[0-9a-f]{16}")
_DRAWING = re.compile(r"[0-9a-f]{32}\.jpg")
_ARCHIVE, _PHOTOS, _RECORD = "dataset.zip", "photos.json", "record.json"


class DatasetSummary(BaseModel):
    id: str
    format_version: int
    name: str
    created: datetime
    bytes: int
    images: int
    objects: int
    landmarks: list[str] = Field(description="The points' names; none in a set of boxes.")


class Sample(BaseModel):
    photo: str
    drawing: str = Field(description="The address of a JPEG that shows its labels.")


class DatasetRecord(DatasetSummary):
    samples: list[Sample] = []
    problems: list[Problem] = Field(description="All that was left out or mended.")


def is_dataset_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


class DatasetStore:
    def __init__(self, data_dir: Path, limits: Limits, store_url: str | None = None) -> None:
        self._bucket = Bucket(store_url or data_dir, "datasets")
        self._uploads = data_dir / "uploads"
        self._leases = Leases(self._uploads)
        self._limits = limits

    @contextmanager
    def upload(self) -> Iterator[Path]:
        """Yield the path to write a zip to and pass to `accept`. Nothing else of it remains."""
        file = self._uploads / f"{uuid4().hex[:16]}.zip"
        with storage_errors("written"), self._leases.hold(file.stem):
            if not self._bucket.is_remote:  # There it costs a request for each dataset.
                self.sweep()
            try:
                yield file
            finally:
                self._discard_unfinished(file.stem)

    def accept(self, upload: Path, name: str | None = None) -> DatasetRecord:
        """Check every image of an upload, and keep it."""
        return self._keep(upload, read_dataset(upload, self._limits, verify=True), name)

    def add(self, path: Path, name: str | None = None) -> DatasetRecord:
        """Check every image of a zip or a folder, and keep a copy of its files."""
        dataset = read_dataset(path, self._limits, verify=True)
        with self.upload() as upload:
            if path.is_dir():
                with zipfile.ZipFile(upload, "w") as archive:
                    for file, read in open_archive(path, self._limits).files.items():
                        archive.writestr(file, read())
            else:
                shutil.copyfile(path, upload)
            return self._keep(upload, dataset, name or dataset.name)

    def records(self) -> list[DatasetRecord]:
        """Newest first."""
        records = []
        for dataset_id in self._bucket.folders():
            with suppress(NotFoundError):  # Not yet added, or just deleted.
                records.append(self.record(dataset_id))
        return sorted(records, key=lambda record: record.created, reverse=True)

    def record(self, dataset_id: str) -> DatasetRecord:
        fields = orjson.loads(self._read(dataset_id, _RECORD))
        if fields["format_version"] != FORMAT_VERSION:
            raise ConflictError(
                f"The dataset {dataset_id} has format version {fields['format_version']}, and "
                f"this release of Canthus reads only version {FORMAT_VERSION}."
            )
        return DatasetRecord.model_validate(fields)

    def open(self, dataset_id: str) -> Dataset:
        record = self.record(dataset_id)
        passed = set(orjson.loads(self._read(dataset_id, _PHOTOS)))
        with self._bucket.local_file(f"{dataset_id}/{_ARCHIVE}") as archive:
            dataset = read_dataset(archive, self._limits)
        photos = tuple(photo for photo in dataset.photos if photo.name in passed)
        return replace(dataset, name=record.name, photos=photos, problems=tuple(record.problems))

    def delete(self, dataset_id: str) -> None:
        """Its drawn images go with it. `JobQueue.delete_dataset` first asks if a job needs it."""
        self._read(dataset_id, _RECORD)
        self._bucket.delete(f"{dataset_id}/{_RECORD}")
        self._discard_unfinished(dataset_id)

    def add_drawing(self, dataset_id: str, jpeg: bytes) -> str:
        """Keep a drawn image with its dataset, and return its address on a server."""
        address = self._keep_drawing(dataset_id, jpeg)
        self._discard_unfinished(dataset_id)  # In case it was deleted meanwhile.
        return address

    def drawing(self, dataset_id: str, name: str) -> bytes:
        self._read(dataset_id, _RECORD)
        if _DRAWING.fullmatch(name):
            with suppress(FileNotFoundError):
                return self._bucket.read(f"{dataset_id}/{name}")
        raise NotFoundError(f"The dataset {dataset_id} has no drawing {name[:80]!r}.")

    def sweep(self) -> None:
        """Remove what killed processes left of uploads and deletions."""
        spooled = {file.stem for file in self._uploads.glob("*")}
        unrecorded = (name for name in self._bucket.folders() if self._is_abandoned(name))
        for dataset_id in filter(is_dataset_id, {*spooled, *unrecorded}):
            if not self._leases.is_held(dataset_id):
                self._discard_unfinished(dataset_id)

    def _keep(self, upload: Path, dataset: Dataset, name: str | None) -> DatasetRecord:
        record = DatasetRecord(
            id=upload.stem,
            format_version=FORMAT_VERSION,
            name=name or upload.stem,
            created=datetime.now(UTC),
            bytes=upload.stat().st_size,
            images=len(dataset.photos),
            objects=sum(len(photo.annotations) for photo in dataset.photos),
            landmarks=list(dataset.landmarks),
            problems=list(dataset.problems),
            samples=[
                Sample(photo=photo, drawing=self._keep_drawing(upload.stem, jpeg))
                for photo, jpeg in drawn_samples(dataset)
            ],
        )
        self._bucket.move_in(f"{record.id}/{_ARCHIVE}", upload)
        passed = orjson.dumps([photo.name for photo in dataset.photos])
        self._bucket.create(f"{record.id}/{_PHOTOS}", passed)
        self._bucket.create(f"{record.id}/{_RECORD}", record.model_dump_json().encode())
        return record

    def _keep_drawing(self, dataset_id: str, jpeg: bytes) -> str:
        name = f"{hashlib.sha256(jpeg).hexdigest()[:32]}.jpg"
        self._bucket.create(f"{dataset_id}/{name}", jpeg)
        return f"/v1/datasets/{dataset_id}/drawings/{name}"

    def _read(self, dataset_id: str, file: str) -> bytes:
        if is_dataset_id(dataset_id):
            with suppress(FileNotFoundError):
                return self._bucket.read(f"{dataset_id}/{file}")
        raise NotFoundError(f"There is no dataset {dataset_id[:80]!r}.")

    def _discard_unfinished(self, dataset_id: str) -> None:
        (self._uploads / f"{dataset_id}.zip").unlink(missing_ok=True)
        if not self._is_recorded(dataset_id):
            self._bucket.delete_folder(dataset_id)

    def _is_abandoned(self, dataset_id: str) -> bool:
        files = self._bucket.files(dataset_id)
        # No lease shows another machine's upload, so on S3 only age tells that one has died.
        recent = any(datetime.now(UTC) - written < _LONGEST_UPLOAD for written in files.values())
        return _RECORD not in files and not (self._bucket.is_remote and recent)

    def _is_recorded(self, dataset_id: str) -> bool:
        return _RECORD in self._bucket.files(dataset_id)
