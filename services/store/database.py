"""One interface to Postgres and SQLite."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from sqlite3 import Connection as SqliteConnection
from threading import Lock
from typing import Any

from sqlalchemy import URL, Connection, Double, Engine, create_engine, event, exc, make_url
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from setpoint.services.errors import SetupError
from setpoint.services.settings import Settings

# The database is down or overloaded; the same statement may succeed later.
OUTAGES = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)
SQLITE_FILE = "setpoint.db"

_POOL = {"pool_size": 10, "max_overflow": 10, "pool_timeout": 10, "hide_parameters": True}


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
    def __init__(self, settings: Settings) -> None:
        url = settings.database_url
        self.embedded = url is None
        self.engine = _postgres(url.get_secret_value()) if url else _sqlite(settings.data_dir)
        # A read needs no transaction, which on Postgres costs two more round trips.
        self._reader = self.engine.execution_options(isolation_level="AUTOCOMMIT") if url else self.engine
        # SQLite's own writers wait by sleeping; a lock hands over at once.
        self._write_turn: AbstractContextManager[object] = Lock() if self.embedded else nullcontext()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._reader.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, committed on leaving."""
        with self._write_turn, self.engine.begin() as connection:
            if self.embedded:
                # A transaction that reads first could otherwise fail to become a writer.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection


def _postgres(address: str) -> Engine:
    if not address.startswith("postgres"):
        raise SetupError("SETPOINT_DATABASE_URL must look like postgresql://user:password@host/database.")
    url = make_url(address).set(drivername="postgresql+psycopg")
    # Without these, a server that vanishes would hold a request for many minutes.
    patience = {"connect_timeout": "3", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
    # Nor may a frozen worker keep a job's row locked.
    patience["options"] = "-c idle_in_transaction_session_timeout=30s"
    return create_engine(url.set(query={**patience, **url.query}), pool_pre_ping=True, **_POOL)


def _sqlite(folder: Path) -> Engine:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    url = URL.create("sqlite", database=str(folder.resolve() / SQLITE_FILE))
    engine = create_engine(url, connect_args={"timeout": 30, "isolation_level": None}, **_POOL)

    @event.listens_for(engine, "connect")
    def configure(connection: SqliteConnection, _: object) -> None:
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON;")

    return engine
