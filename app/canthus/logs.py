"""The log of a server or a worker: JSON lines, or plain text on a terminal."""

import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import orjson

from canthus.settings import Settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def fields(**values: Any) -> dict[str, Any]:
    """The `extra` of a log call that has more to say than its message."""
    return {"fields": values}


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        facts = dict(getattr(record, "fields", ()))
        if request := request_id.get():
            facts["request_id"] = request
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        if self._as_json:
            line = {"time": time, "level": record.levelname, "message": record.getMessage()}
            line |= facts | ({"exception": trace} if trace else {})
            return orjson.dumps({name: _encodable(value) for name, value in line.items()}).decode()
        details = "".join(f" {name}={value!r}" for name, value in facts.items())
        return f"{time} {record.levelname} {record.getMessage()}{details}\n{trace}".rstrip()


def _encodable(value: object) -> object:
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def configure_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    form = settings.log_format or ("text" if sys.stderr.isatty() else "json")
    handler.setFormatter(_Formatter(form == "json"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("canthus").setLevel(settings.log_level.upper())
    # DBOS would otherwise add a handler with a format of its own.
    logging.getLogger("dbos").addHandler(handler)
    logging.getLogger("dbos").propagate = False
