"""Where a command's results go. A file that exists may hold someone's corrections, so it stays."""

import sys
from collections.abc import Iterable
from pathlib import Path

from canthus.errors import ConflictError


def check_free(file: Path, force: bool, inputs: Iterable[Path] = ()) -> None:
    if not file.is_file():
        return
    if any(other.exists() and file.samefile(other) for other in inputs):
        raise ConflictError(f"{file} is an input, so it cannot be the output too.")
    if not force:
        raise ConflictError(f"{file} exists. Name another place, or pass --force to replace it.")


def write_file(file: Path, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)


def write_stream(file: Path | None, pieces: Iterable[bytes]) -> None:
    """To stdout, if there is no file. A run that fails leaves the file as it was."""
    if file is None:
        for piece in pieces:
            sys.stdout.buffer.write(piece)
            sys.stdout.buffer.flush()
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    is_device = file.exists() and not file.is_file()
    partial = file if is_device else file.resolve().with_name(f"{file.name}.partial")
    with partial.open("wb") as stream:
        stream.writelines(pieces)
    if not is_device:
        partial.replace(file.resolve())
