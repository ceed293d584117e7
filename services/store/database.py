"""One interface to Postgres and SQLite."""

import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from threading import Lock
from typing import Any

from sqlalchemy import URL, Connection, Double, Engine, create_engine, event, exc
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from setpoint.services.errors import Outage, SetupError
from setpoint.services.settings import Settings

SQLITE_FILE = "setpoint.db"

_POOL = {"pool_size": 10, "max_overflow": 15, "pool_timeout": 4, "hide_parameters": True}
# The first with window functions.
_OLDEST_SQLITE = (3, 25)
_UNAVAILABLE = "database_unavailable", "The database does not answer, or refuses the connection."
_READ_ONLY = "database_read_only", "The database is read-only, so nothing can be stored."
_DISK_FULL = "disk_full", "The database's disk is full or failing, so nothing can be stored."
_LOCKED = "database_locked", "Another program keeps the database locked, so nothing can be stored."
_DAMAGED = "database_damaged", "The database's file is damaged. Restore a backup."
# By Postgres's SQLSTATE, or SQLite's primary result code.
_FAULTS = {
    "25006": _READ_ONLY,
    "53100": _DISK_FULL,
    "58030": _DISK_FULL,
    "25P03": _UNAVAILABLE,
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_FULL: _DISK_FULL,
    sqlite3.SQLITE_IOERR: _DISK_FULL,
    sqlite3.SQLITE_BUSY: _LOCKED,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}
OUTAGE_CODES = sorted({code for code, _ in _FAULTS.values()})


class Now(FunctionElement[float]):
    """Seconds since 1970 on the database's clock, the one clock that all processes agree on."""

    type = Double()
    inherit_cache = True


@compiles(Now, "postgresql")
def _postgres_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


class Database:
    """Whatever is the database's fault is raised as an Outage.

    A `prompt` one is for a process that others wait on: it gives up soon on a lock or a stuck statement.
    """

    def __init__(self, settings: Settings, prompt: bool = False) -> None:
        url = settings.database_url
        self.embedded = url is None
        if url:
            # Embedded mode must work where there is no libpq.
            from setpoint.services.store.postgres import postgres_engine

            self.engine = postgres_engine(url.get_secret_value(), prompt, **_POOL)
        else:
            self.engine = _sqlite(settings.data_dir, 3 if prompt else 60)
        # Why a database that answers last refused a write. It stands until a trial write clears it.
        self.write_fault: Outage | None = None
        self.failed_writes: Counter[str] = Counter()
        self._locked_at = float("-inf")
        # A read needs no transaction, which on Postgres costs two more round trips.
        self._reader = self.engine.execution_options(isolation_level="AUTOCOMMIT") if url else self.engine
        # SQLite's own writers wait by sleeping; a lock hands over at once.
        self._write_turn: AbstractContextManager[object] = Lock() if self.embedded else nullcontext()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with _naming_outages(), self._reader.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, committed on leaving."""
        with self._write_turn:
            try:
                with _naming_outages(), self.engine.begin() as connection:
                    self._begin(connection)
                    yield connection
            except Outage as outage:
                self.failed_writes[outage.code] += 1
                if outage.code != _UNAVAILABLE[0]:
                    self.write_fault = outage.again()
                raise

    def _begin(self, connection: Connection) -> None:
        if not self.embedded:
            # A frozen worker must not keep a job's row locked. PgBouncer allows no setting for the session.
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '30s'")
            return
        # Those who queued behind a writer that found it locked do not each wait as long again.
        if time.monotonic() - self._locked_at < 1:
            raise Outage(*_LOCKED)
        try:
            # A transaction that reads first could otherwise fail to become a writer.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        except exc.OperationalError as error:
            if _fault(error) == _LOCKED:
                self._locked_at = time.monotonic()
            raise


@contextmanager
def _naming_outages() -> Iterator[None]:
    try:
        yield
    except (exc.DBAPIError, exc.TimeoutError) as error:
        if fault := _fault(error):
            raise Outage(*fault, getattr(error, "orig", error)) from error
        raise


def _fault(error: Exception) -> tuple[str, str] | None:
    cause = getattr(error, "orig", None)
    code = getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorcode", 0) & 0xFF
    away = isinstance(error, exc.OperationalError | exc.InterfaceError | exc.TimeoutError)
    return _FAULTS.get(code, _UNAVAILABLE if away else None)


def _sqlite(folder: Path, lock_seconds: float) -> Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise SetupError(f"This Python has SQLite {sqlite3.sqlite_version}; Setpoint needs 3.25 or later.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder.resolve() / SQLITE_FILE
    if not path.exists():
        # The folder may have been there already, open to all.
        path.touch(mode=0o600)
    options = {"timeout": lock_seconds, "isolation_level": None}
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args=options, **_POOL)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON;")

    return engine


@contextmanager
def sole_server(folder: Path) -> Iterator[None]:
    """Holds a lock that the system drops when the process dies. SQLite takes one on every platform."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as held:
        try:
            lock = held.enter_context(closing(sqlite3.connect(folder / "serve.lock", timeout=0.5)))
            lock.executescript("PRAGMA journal_mode=OFF; BEGIN EXCLUSIVE;")
        except sqlite3.Error as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise SetupError(f"The folder {folder} is read-only or its disk is full: {error}.") from None
            raise SetupError(
                f"Another `setpoint serve` is using {folder}. Stop it, or give this one another --data-dir."
            ) from None
        yield


def existing_file(folder: Path) -> Path:
    """For commands that must not take a mistyped folder for an empty database."""
    if not (path := folder / SQLITE_FILE).exists():
        raise SetupError(f"There is no database in {folder}. Give --data-dir.")
    return path


def back_up(folder: Path, target: Path) -> None:
    """Copies the embedded database, even while it is in use, to a new file that only its owner can read."""
    source = existing_file(folder)
    target.touch(mode=0o600, exist_ok=False)
    try:
        with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(target)) as copy:
            original.backup(copy)
    except sqlite3.Error as error:
        target.unlink()
        raise SetupError(f"No backup was made: {error}.") from None
