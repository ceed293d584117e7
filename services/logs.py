"""Logs as one JSON object a line, each with the ids of the request and job that it belongs to."""

import logging
import os
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType

from pydantic_core import to_json

_ids: ContextVar[Mapping[str, str]] = ContextVar("ids", default=MappingProxyType({}))
_logger = logging.getLogger("setpoint")
_CHATTY_LIBRARIES = ("alembic", "celery", "httpcore", "httpx", "kombu", "uvicorn")


@contextmanager
def logging_ids(**ids: str) -> Iterator[None]:
    token = _ids.set({**_ids.get(), **ids})
    try:
        yield
    finally:
        _ids.reset(token)


def log(event: str, level: int = logging.INFO, **fields: object) -> None:
    if _logger.isEnabledFor(level):
        _write(event, level, fields)


def log_exception(event: str) -> None:
    log(event, logging.ERROR, traceback=traceback.format_exc())


def _write(event: str, level: int, fields: Mapping[str, object]) -> None:
    """Straight to standard error: `logging`'s records and handlers would slow predict calls by a sixth."""
    about = {"time": datetime.now(UTC), "level": logging.getLevelName(level).lower(), "event": event}
    line = to_json({**about, **_ids.get(), **fields}, fallback=str, ensure_ascii=True)
    # A full disk or a closed pipe must not fail a request.
    with suppress(OSError):
        os.write(2, line + b"\n")


class _LibraryHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            cause = "".join(traceback.format_exception(*record.exc_info)) if record.exc_info else None
            _write(record.getMessage(), record.levelno, {"traceback": cause} if cause else {})
        except Exception:
            self.handleError(record)


def configure_logging(level: str) -> None:
    logging.basicConfig(level=level, handlers=[_LibraryHandler()], force=True)
    for library in _CHATTY_LIBRARIES:
        logging.getLogger(library).setLevel(logging.WARNING)
