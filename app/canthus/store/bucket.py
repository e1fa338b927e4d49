"""The few operations on objects that behave the same in a folder and on S3."""

import os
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

    @contextmanager
    def _open(self, verb: str, mkdir: bool = False) -> Iterator[LocalStore]:
        try:
            yield LocalStore(self.folder, mkdir=mkdir)
        except FileNotFoundError:
            raise
        except (BaseError, OSError) as error:
            # After its first line, obstore's message is a dump of Rust structures.
            cause = str(error).partition("\n")[0]
            raise StorageError(f"The store cannot be {verb}: {cause}.") from error
