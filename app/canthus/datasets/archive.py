"""The files of a zip or a folder, read in place. Nothing is unpacked and no link is followed."""

import os
import posixpath
import re
import stat
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from canthus.datasets.dataset import Problem
from canthus.datasets.limits import Limits, check_limit
from canthus.errors import InvalidInputError, NotFoundError

_LITTER = re.compile(
    r"(^|/)(__MACOSX|\._[^/]*|\.DS_Store|Thumbs\.db|desktop\.ini|\.git|\.ipynb_checkpoints)(/|$)",
    re.IGNORECASE,
)
_OUTSIDE = re.compile(r"/|[A-Za-z]:/|\.\.(/|$)")
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_LINK = "is a link or a special file, which is not followed"
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OSError)


@dataclass(frozen=True)
class Archive:
    files: dict[str, Callable[[], bytes]]
    """A reader for each path, sorted. Readers are safe to call from several threads."""
    problems: list[Problem]


class _Entry(NamedTuple):
    name: str
    size: int
    read: Callable[[], bytes]
    fault: str | None


def open_archive(path: Path, limits: Limits) -> Archive:
    if not path.exists():
        raise NotFoundError(f"There is no dataset at {path}.")
    files: dict[str, Callable[[], bytes]] = {}
    problems = []
    unpacked = 0
    for count, entry in enumerate(_folder_entries(path) if path.is_dir() else _zip_entries(path)):
        check_limit(count + 1, limits.files, "files or more")
        name = clean_path(entry.name)
        if _LITTER.search(name):
            continue
        unpacked += entry.size
        check_limit(unpacked, limits.unpacked_bytes, "unpacked bytes or more")
        fault = entry.fault
        if leads_outside(name):
            fault = "has a path that leads outside the dataset"
        elif entry.size > limits.file_bytes:
            fault = f"has {entry.size:,} bytes; the limit for one file is {limits.file_bytes:,}"
        elif name in files:
            raise InvalidInputError(f"The dataset holds two files named {name}. Keep one.")
        if fault:
            problems.append(Problem(name, f"Left out: it {fault}."))
        else:
            files[name] = entry.read
    return Archive(dict(sorted(files.items())), problems)


def clean_path(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def extension(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def leads_outside(cleaned: str) -> bool:
    return _OUTSIDE.match(cleaned) is not None


def _folder_entries(root: Path) -> Iterator[_Entry]:
    root = root.resolve()
    pending = [root]
    while pending:
        folder = pending.pop()
        try:
            paths = sorted(folder.iterdir())
        except OSError as error:
            raise InvalidInputError(f"{folder} cannot be listed: {error.strerror}.") from error
        for path in paths:
            status = path.lstat()
            if stat.S_ISDIR(status.st_mode):
                pending.append(path)
                continue
            fault = None if stat.S_ISREG(status.st_mode) else _LINK
            name = _decode_name(os.fsencode(path.relative_to(root)))
            yield _Entry(name, status.st_size, partial(_read_file, path), fault)


def _read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InvalidInputError(f"{path.name} cannot be read: {error.strerror}.") from error


def _zip_entries(path: Path) -> Iterator[_Entry]:
    try:
        # Stays open for as long as any reader refers to it.
        archive = zipfile.ZipFile(path)
    except _ZIP_ERRORS as error:
        raise InvalidInputError(
            "The dataset is not a zip archive or a folder, or the archive is cut short."
        ) from error
    lock = threading.Lock()

    def read(member: zipfile.ZipInfo) -> bytes:
        try:
            with lock, archive.open(member) as stream:
                # The bound holds even where the header understates the size.
                return stream.read(member.file_size + 1)
        except _ZIP_ERRORS as error:
            raise InvalidInputError(f"The archive's copy is damaged ({error}).") from error

    for member in archive.infolist():
        name = member.filename
        if not member.flag_bits & _UTF8_NAME:
            # macOS and Linux write UTF-8 without saying so, and zipfile then assumes CP437.
            name = _decode_name(member.orig_filename.encode("cp437"))
        if not name.endswith(("/", "\\")):
            yield _Entry(name, member.file_size, partial(read, member), _member_fault(member))


def _decode_name(name: bytes) -> str:
    return name.decode(errors="replace")


def _member_fault(member: zipfile.ZipInfo) -> str | None:
    if stat.S_ISLNK(member.external_attr >> 16):
        return _LINK
    if member.flag_bits & _ENCRYPTED:
        return "is protected by a password"
    # zipfile cannot bound what the other methods unpack to.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "is packed by a method other than Deflate"
    return None
