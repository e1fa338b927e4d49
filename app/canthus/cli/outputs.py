"""Where a command's results go. A file that exists may hold someone's corrections, so it stays."""

import sys
from collections.abc import Iterable
from pathlib import Path

from canthus.errors import ConflictError


def check_free(file: Path, force: bool) -> None:
    if not force and file.is_file():
        raise ConflictError(f"{file} exists. Name another place, or pass --force to replace it.")


def write_file(file: Path, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)


def write_stream(file: Path | None, pieces: Iterable[bytes]) -> None:
    """To stdout, if there is no file."""
    if file is None:
        for piece in pieces:
            sys.stdout.buffer.write(piece)
            sys.stdout.buffer.flush()
    else:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("wb") as stream:
            stream.writelines(pieces)
