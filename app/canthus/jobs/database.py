"""What the queue's clients and its workers must agree on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dbos import DBOS
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from canthus.errors import InvalidInputError
from canthus.settings import Settings
from canthus.store.bucket import StorageError, storage_errors

APPLICATION = "canthus"
# DBOS would otherwise hash the code, and an upgrade would strand the unfinished jobs.
APPLICATION_VERSION = "1"
WORKFLOW = "train"
QUEUE = "training"
STANDING_EVENT = "standing"
UNFINISHED = ["ENQUEUED", "PENDING"]
# Without these, a call to a machine that has vanished would hang for a quarter of an hour.
_POSTGRES_OPTIONS = {"connect_timeout": "5", "tcp_user_timeout": "10000", "keepalives_idle": "10"}


def database_exists(settings: Settings) -> bool:
    return settings.database_url is not None or _file(settings).exists()


def database_url(settings: Settings) -> str:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(_file(settings))).render_as_string()
    try:
        url = make_url(settings.database_url.get_secret_value())
    except (ArgumentError, ValueError):
        raise InvalidInputError("CANTHUS_DATABASE_URL is not a URL.") from None
    url = url.set(drivername="postgresql+psycopg", query={**_POSTGRES_OPTIONS, **url.query})
    return url.render_as_string(hide_password=False)


def prepare_database(settings: Settings) -> str:
    """Create or upgrade the tables, and return the database's URL."""
    url = database_url(settings)
    with storage_errors("written"), database_errors():
        if settings.database_url is None:
            _file(settings).parent.mkdir(parents=True, exist_ok=True)
        DBOS.migrate(url)
    return url


@contextmanager
def database_errors() -> Iterator[None]:
    try:
        yield
    except (OperationalError, InterfaceError, PoolTimeoutError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise StorageError(f"The job database cannot be used: {cause}.") from error


def _file(settings: Settings) -> Path:
    return settings.data_dir.absolute() / "jobs" / "jobs.sqlite"
