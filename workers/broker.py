"""Celery on Redis, from the publisher's side."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from celery import Celery
from kombu.exceptions import KombuError
from redis import Redis
from redis.exceptions import (
    AuthenticationError,
    MasterDownError,
    OutOfMemoryError,
    ReadOnlyError,
    RedisError,
    ResponseError,
)

from setpoint.services.dispatch import BrokerDown
from setpoint.services.errors import SetupError
from setpoint.services.settings import Queue

TASK = "setpoint.run_job"
_SCHEMES = ("redis", "rediss", "sentinel", "redis+socket")
# As during a failover.
_PASSING = (ReadOnlyError, OutOfMemoryError, MasterDownError)


def queue_name(queue: Queue) -> str:
    return f"setpoint.{queue}"


def celery_app(broker_url: str, transport: dict[str, Any], **configuration: object) -> Celery:
    """The database holds every job's state, so Celery keeps no results and takes no remote commands."""
    # Celery prefers these to its configuration, and they are meant for some other program.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    addresses, options = _split(broker_url)
    tls = _tls(addresses[0], options)
    sentinel = _sentinel(addresses[0], options, tls)
    query = f"?{urlencode(options)}" if options else ""
    app = Celery("setpoint", broker=";".join(address + query for address in addresses), set_as_current=False)
    app.conf.update(
        broker_use_ssl=tls,
        broker_transport_options=transport | sentinel,
        task_ignore_result=True,
        worker_enable_remote_control=False,
        **configuration,
    )
    return app


def _split(broker_url: str) -> tuple[list[str], dict[str, str]]:
    """The addresses, of which Sentinel has several, and the options of them all."""
    addresses: list[str] = []
    options: dict[str, str] = {}
    for url in broker_url.split(";"):
        try:
            parts = urlsplit(url)
            usable = (
                parts.scheme in _SCHEMES
                and parts.port != 0
                and bool(parts.hostname or "socket" in parts.scheme)
            )
        except ValueError:
            usable = False
        if not usable:
            raise SetupError(
                "SETPOINT_BROKER_URL must look like redis://:password@host:6379/0, or start with rediss:// "
                "or sentinel://. Percent-encode any / ? # ; or @ in the password."
            )
        addresses.append(url.partition("?")[0])
        options |= dict(parse_qsl(parts.query))
    return addresses, options


def _tls(address: str, options: dict[str, str]) -> dict[str, Any]:
    """Takes its options out of `options`. Left to itself, Kombu would trust any certificate."""
    given = {name: options.pop(name) for name in list(options) if name.startswith("ssl_")}
    if not (given or address.startswith("rediss:")):
        return {}
    for name in ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"):
        if name in given and not Path(given[name]).is_file():
            raise SetupError(f"In SETPOINT_BROKER_URL, {name} names no file: {given[name]}.")
    verified = given.get("ssl_cert_reqs", "").lower() not in ("none", "cert_none")
    named = verified and given.get("ssl_check_hostname", "").lower() != "false"
    return given | {
        "ssl_cert_reqs": ssl.CERT_REQUIRED if verified else ssl.CERT_NONE,
        "ssl_check_hostname": named,
    }


def _sentinel(address: str, options: dict[str, str], tls: dict[str, Any]) -> dict[str, Any]:
    """Takes its options out of `options`."""
    if not address.startswith("sentinel:"):
        return {}
    if "master_name" not in options:
        raise SetupError("With Sentinel, end SETPOINT_BROKER_URL with ?master_name=NAME.")
    login = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    reaching = {"socket_timeout": 1, "socket_connect_timeout": 1, "retry": None, "ssl": bool(tls), **tls}
    return {"master_name": options.pop("master_name"), "sentinel_kwargs": login | reaching}


class CeleryBroker:
    def __init__(self, broker_url: str) -> None:
        # By default, a frozen Redis holds a request for over 45 s.
        impatient = {"socket_timeout": 1, "socket_connect_timeout": 1, "max_retries": 0}
        self._app = celery_app(broker_url, impatient, task_publish_retry=False)

    def check_settings(self) -> None:
        options = self._app.conf.broker_transport_options
        for address in self._app.conf.broker_url.split(";") if "master_name" in options else []:
            with _unless_merely_away():
                _ask_sentinel(address, options)
        with _unless_merely_away():
            self.is_empty("quick")

    def publish(self, job_id: str, queue: Queue) -> None:
        with _reaching_redis():
            self._app.send_task(TASK, args=[job_id], queue=queue_name(queue), ignore_result=True)

    def is_empty(self, queue: Queue) -> bool:
        with _reaching_redis(), self._app.pool.acquire(block=True) as connection:
            return connection.default_channel.queue_declare(queue_name(queue)).message_count == 0


@contextmanager
def _unless_merely_away() -> Iterator[None]:
    """A broker that refuses us is a reason not to start. One that is away may come back."""
    try:
        yield
    except BrokerDown as fault:
        if fault.lasting:
            raise SetupError(str(fault)) from None


def _ask_sentinel(address: str, options: dict[str, Any]) -> None:
    """Through Kombu, a wrong password or name would look like a failover under way."""
    place = urlsplit(address)
    with (
        _reaching_redis(),
        Redis(str(place.hostname), place.port or 26379, **options["sentinel_kwargs"]) as sentinel,
    ):
        sentinel.execute_command("SENTINEL", "MASTER", options["master_name"])


@contextmanager
def _reaching_redis() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise BrokerDown(error, _refusal(error)) from error


def _refusal(error: BaseException) -> str | None:
    """Why no waiting will help, if that is so. Kombu and Redis each wrap the first error in their own."""
    if not isinstance(error, KombuError | RedisError | OSError):
        return "The broker's address cannot be used."
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "The broker's certificate is not trusted."
        if isinstance(cause, AuthenticationError):
            return "The broker refuses the password."
        if isinstance(cause, ResponseError) and not isinstance(cause, _PASSING):
            return "The broker refuses the database's number, the master's name or a command."
        cause = cause.__cause__ or cause.__context__
    return None
