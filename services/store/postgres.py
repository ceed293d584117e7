"""Connections to Postgres that work through PgBouncer, and give up on a server that has fallen silent."""

import re
import time
from collections.abc import Callable
from threading import Lock
from typing import Any

import psycopg
from psycopg.abc import RV, PQGen
from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError

from setpoint.services.errors import SetupError

# Two seconds is the least that libpq allows.
_CONNECT_SECONDS = 2
_DEFAULTS = {"connect_timeout": str(_CONNECT_SECONDS), "keepalives_idle": "10", "tcp_user_timeout": "30000"}
# After this long without a byte, a second connection asks whether the server is busy or gone.
_SILENCE_SECONDS, _LONGEST_SILENCE_SECONDS = 0.7, 30
# What was found holds for this long, so that those who wait do not each find it out again.
_VERDICT_SECONDS = 1.0
_SEVERAL_HOSTS = re.compile(r"(\w[\w+]*://(?:[^@]*@)?)([^/?@]*,[^/?@]*)([^@]*)")
_SILENT = "The server has fallen silent."


def postgres_engine(address: str, prompt: bool, **pool: Any) -> Engine:
    """A slow statement is waited for while the server answers others: without end, unless `prompt`."""
    engine = create_engine(_url(address), pool_pre_ping=True, **pool)
    event.listen(engine, "do_connect", _Server(prompt).connect)
    event.listen(engine, "handle_error", _leave_a_read_only_server)
    return engine


def _url(address: str) -> URL:
    hosts: list[str] = []
    # SQLAlchemy takes libpq's list of hosts only in the query.
    if several := _SEVERAL_HOSTS.fullmatch(address):
        address, hosts = several[1] + several[3], several[2].split(",")
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    if url is None or not url.drivername.startswith("postgres"):
        raise SetupError("SETPOINT_DATABASE_URL must look like postgresql://user:password@host/database.")
    query: dict[str, Any] = {**_DEFAULTS, **url.query, "client_encoding": "utf8"}
    if hosts:
        places = [re.fullmatch(r"\[?(.*?)\]?(?::(\d+))?", host) for host in hosts]
        query["host"] = ",".join(place[1] for place in places if place)
        query["port"] = ",".join(place[2] or "5432" for place in places if place)
    if not isinstance(host := query.get("host", ""), str) or "," in host:
        query.setdefault("target_session_attrs", "read-write")
    return url.set(drivername="postgresql+psycopg", query=query)


def _leave_a_read_only_server(context: ExceptionContext) -> None:
    """After a failover or a change of settings, only a new connection may write."""
    if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction):
        context.is_disconnect = True


class _WatchedConnection(psycopg.Connection[Any]):
    """A frozen server's kernel still acknowledges packets, so no TCP timeout ever ends the wait."""

    # Given the seconds of silence so far, raises if the wait is hopeless.
    on_silence: Callable[[float], None]

    def wait(self, gen: PQGen[RV], *arguments: Any, **options: Any) -> RV:
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, exchange: PQGen[RV]) -> PQGen[RV]:
        heard_at = time.monotonic()
        try:
            awaited = next(exchange)
            while True:
                # Psycopg resumes this ten times a second, with nothing ready.
                if ready := (yield awaited):
                    heard_at = time.monotonic()
                elif (silence := time.monotonic() - heard_at) > _SILENCE_SECONDS:
                    self.on_silence(silence)
                awaited = exchange.send(ready)
        except StopIteration as end:
            return end.value


class _Server:
    def __init__(self, prompt: bool) -> None:
        self._prompt = prompt
        self._asking = Lock()
        self._answered_at = self._silent_at = float("-inf")

    def connect(self, _: object, __: object, ___: object, options: dict[str, Any]) -> _WatchedConnection:
        if _is_recent(self._silent_at):
            raise psycopg.OperationalError(_SILENT)
        try:
            # In transaction mode, PgBouncer sends each statement to any of its connections.
            connection = _WatchedConnection.connect(**options, prepare_threshold=None)
        except psycopg.errors.ConnectionTimeout:
            self._silent_at = time.monotonic()
            raise
        about = connection.info
        if (encoding := about.parameter_status("server_encoding")) != "UTF8":
            connection.close()
            raise SetupError(
                f"The database's encoding is {encoding}, which cannot hold every name and label. "
                "Make one with `createdb -E UTF8 -T template0`, and restore a dump of this one into it."
            )
        same_server = options | {"host": about.host, "hostaddr": about.hostaddr, "port": about.port}

        def on_silence(seconds: float) -> None:
            if (self._prompt and seconds > _LONGEST_SILENCE_SECONDS) or not self._answers(same_server):
                connection.close()
                raise psycopg.OperationalError(_SILENT)

        connection.on_silence = on_silence
        return connection

    def _answers(self, options: dict[str, Any]) -> bool:
        with self._asking:
            if not (_is_recent(self._answered_at) or _is_recent(self._silent_at)):
                try:
                    _ask(options)
                except psycopg.Error as error:
                    # PgBouncer refuses newcomers while Postgres is down, and lets the others wait on.
                    if self._prompt or isinstance(error, psycopg.errors.ConnectionTimeout):
                        self._silent_at = time.monotonic()
                        return False
                self._answered_at = time.monotonic()
            return self._answered_at > self._silent_at


def _is_recent(moment: float) -> bool:
    return time.monotonic() - moment < _VERDICT_SECONDS


def _ask(options: dict[str, Any]) -> None:
    """Raises ConnectionTimeout if the server is silent, and another error if it refuses."""
    with _WatchedConnection.connect(**options, autocommit=True) as probe:

        def on_silence(seconds: float) -> None:
            if seconds > _CONNECT_SECONDS:
                probe.close()
                raise psycopg.errors.ConnectionTimeout

        probe.on_silence = on_silence
        # PgBouncer greets by itself, so only a statement shows that Postgres is there.
        probe.execute("SELECT 1")
