"""Tells work in progress from work that a killed process left behind."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


class Leases:
    """Names that live processes of this machine hold. A process's end frees its names."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def hold(self, name: str, seconds: float = -1) -> Iterator[None]:
        """Wait for the name, by default for as long as it takes."""
        path = self._folder / f"{name}.lock"
        with FileLock(path, timeout=seconds, thread_local=False):
            try:
                yield
            finally:
                path.unlink(missing_ok=True)

    def is_held(self, name: str) -> bool:
        try:
            with self.hold(name, seconds=0):
                return False
        except Timeout:
            return True

    def sweep(self) -> None:
        for path in self._folder.glob("*.lock"):
            self.is_held(path.stem)  # Taking a free name and letting it go removes its file.
