"""The few operations on objects that behave the same in a folder and on S3."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

from obstore.exceptions import AlreadyExistsError, BaseError, GenericError
from obstore.store import LocalStore, S3Store

Home = Path | str
"""Where everything is kept: a folder, or a URL such as s3://bucket/prefix."""

_PART_BYTES = 16 * 2**20


class StorageError(OSError):
    """The disk is full, or the store refuses. Not the caller's fault."""


class UnreachableError(StorageError):
    """A store or a database on the network does not answer, and may do so again."""


class Bucket:
    """Objects under keys such as `wings/3.safetensors`. Only a write creates the folder."""

    def __init__(self, home: Home, prefix: str = "") -> None:
        self.place = home / prefix if isinstance(home, Path) else f"{home.rstrip('/')}/{prefix}"

    @property
    def is_remote(self) -> bool:
        return isinstance(self.place, str)

    def folders(self) -> list[str]:
        if self._is_absent():
            return []
        with self._open("read") as store:
            return list(store.list_with_delimiter()["common_prefixes"])

    def files(self, folder: str) -> dict[str, datetime]:
        """The names of a folder's objects, and when each was written."""
        if self._is_absent():
            return {}
        with self._open("read") as store:
            found = store.list_with_delimiter(folder)["objects"]
        return {entry["path"].rpartition("/")[2]: entry["last_modified"] for entry in found}

    def read(self, key: str, limit: int | None = None) -> bytes:
        """Return the object, or at most its first `limit` bytes. Raises FileNotFoundError."""
        return b"".join(self._parts(key, limit))

    def create(self, key: str, data: bytes) -> bool:
        """Write the whole object or nothing. Of writers that race, exactly one gets True."""
        with self._open("written", mkdir=True) as store:
            try:
                store.put(key, data, mode="create")
            except AlreadyExistsError:
                return False
        return True

    def replace(self, key: str, data: bytes) -> None:
        with self._open("written", mkdir=True) as store:
            store.put(key, data)

    def delete(self, key: str) -> None:
        with self._open("written") as store, suppress(FileNotFoundError):
            store.delete(key)

    def move_in(self, key: str, file: Path) -> None:
        """Make a file of any size an object. The file is gone afterwards."""
        with self._open("written", mkdir=True) as store:
            if isinstance(self.place, Path):
                (self.place / key).parent.mkdir(exist_ok=True)
                shutil.move(file, self.place / key)
            else:
                store.put(key, file, chunk_size=_PART_BYTES, max_concurrency=4)
                file.unlink()

    @contextmanager
    def local_file(self, key: str) -> Iterator[Path]:
        """Yield where an object of any size can be opened. Once open, it outlasts the block."""
        if isinstance(self.place, Path):
            yield self.place / key
            return
        with tempfile.NamedTemporaryFile() as copy:
            copy.writelines(self._parts(key))
            copy.flush()
            yield Path(copy.name)

    def delete_folder(self, folder: str) -> None:
        if isinstance(self.place, Path):
            with storage_errors("written"), suppress(FileNotFoundError):
                shutil.rmtree(self.place / folder)
        else:
            for name in self.files(folder):
                self.delete(f"{folder}/{name}")

    def _is_absent(self) -> bool:
        return isinstance(self.place, Path) and not os.access(self.place, os.F_OK)

    def _parts(self, key: str, limit: int | None = None) -> Iterator[bytes]:
        """In parts, so that one time limit suits requests for objects of every size."""
        if self._is_absent():
            raise FileNotFoundError(key)
        with self._open("read") as store:
            size = store.head(key)["size"]
            size = size if limit is None else min(size, limit)
            for start in range(0, size, _PART_BYTES):
                yield bytes(store.get_range(key, start=start, end=min(start + _PART_BYTES, size)))

    @contextmanager
    def _open(self, verb: str, mkdir: bool = False) -> Iterator[LocalStore | S3Store]:
        with storage_errors(verb, self.is_remote):
            yield self._s3 if self.is_remote else LocalStore(self.place, mkdir=mkdir)

    @cached_property
    def _s3(self) -> S3Store:
        """The endpoint and the credentials come from the usual AWS_* variables."""
        return S3Store.from_url(
            str(self.place),
            client_options={"allow_http": True, "connect_timeout": "3s", "timeout": "20s"},
            retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=3)},
        )


def check_home(home: Home) -> None:
    """Refuse an S3 server that ignores create-only writes, on which every version depends."""
    if (bucket := Bucket(home)).is_remote:
        bucket.create("create-only", b"")
        if bucket.create("create-only", b""):
            raise StorageError(
                "The S3 server overwrites objects despite If-None-Match, so it could lose models."
            )


@contextmanager
def storage_errors(verb: str, remote: bool = False) -> Iterator[None]:
    """Raise a StorageError for any failure of the disk or the network but a missing file."""
    try:
        yield
    except (FileNotFoundError, StorageError):
        raise
    except (BaseError, OSError) as error:
        # After its first line, obstore's message is a dump of Rust structures.
        cause = str(error).partition("\n")[0]
        kind = UnreachableError if remote and isinstance(error, GenericError) else StorageError
        raise kind(f"The store cannot be {verb}: {cause}.") from error
