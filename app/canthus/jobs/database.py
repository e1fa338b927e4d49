"""What the queue's clients and its workers must agree on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dbos import DBOS
from sqlalchemy import URL
from sqlalchemy.exc import OperationalError

from canthus.store.bucket import StorageError, storage_errors

APPLICATION = "canthus"
# DBOS would otherwise hash the code, and an upgrade would strand the unfinished jobs.
APPLICATION_VERSION = "1"
WORKFLOW = "train"
QUEUE = "training"
STANDING_EVENT = "standing"
UNFINISHED = ["ENQUEUED", "PENDING"]


def database_file(data_dir: Path) -> Path:
    return data_dir.absolute() / "jobs" / "jobs.sqlite"


def prepare_database(data_dir: Path) -> str:
    """Create or upgrade the tables, and return the database's URL."""
    file = database_file(data_dir)
    url = URL.create("sqlite", database=str(file)).render_as_string()
    with storage_errors("written"), database_errors():
        file.parent.mkdir(parents=True, exist_ok=True)
        DBOS.migrate(url)
    return url


@contextmanager
def database_errors() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        raise StorageError(f"The job database cannot be used: {error.orig}.") from error
