"""The few operations on objects that behave the same in a folder and on S3."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import LocalStore


class StorageError(OSError):
    """The disk is full, or the store cannot be reached. Not the caller's fault."""


class Bucket:
    """Objects under keys such as `wings/3.safetensors`. Only a write creates the folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def folders(self) -> list[str]:
        if not os.access(self.folder, os.F_OK):
            return []
        with self._open("read") as store:
            return list(store.list_with_delimiter()["common_prefixes"])

    def files(self, folder: str) -> list[str]:
        if not os.access(self.folder, os.F_OK):
            return []
        with self._open("read") as store:
            found = store.list_with_delimiter(folder)["objects"]
        return [entry["path"].rpartition("/")[2] for entry in found]

    def read(self, key: str, limit: int | None = None) -> bytes:
        """Return the object, or at most its first `limit` bytes. Raises FileNotFoundError."""
        with self._open("read") as store:
            if limit is None:
                return bytes(store.get(key).bytes())
            end = min(limit, store.head(key)["size"])
            return bytes(store.get_range(key, start=0, end=end)) if end else b""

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
        with storage_errors("written"):
            (self.folder / key).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(file, self.folder / key)

    def local_file(self, key: str) -> Path:
        """Where an object of any size can be read at random."""
        return self.folder / key

    def delete_folder(self, folder: str) -> None:
        with storage_errors("written"), suppress(FileNotFoundError):
            shutil.rmtree(self.folder / folder)

    @contextmanager
    def _open(self, verb: str, mkdir: bool = False) -> Iterator[LocalStore]:
        with storage_errors(verb):
            yield LocalStore(self.folder, mkdir=mkdir)


@contextmanager
def storage_errors(verb: str) -> Iterator[None]:
    """Raise a StorageError for any failure of the disk but a missing file."""
    try:
        yield
    except (FileNotFoundError, StorageError):
        raise
    except (BaseError, OSError) as error:
        # After its first line, obstore's message is a dump of Rust structures.
        cause = str(error).partition("\n")[0]
        raise StorageError(f"The store cannot be {verb}: {cause}.") from error
