"""Wires the API to a database and to whatever runs the jobs, and serves until told to stop."""

import socket
from collections.abc import Callable
from contextlib import ExitStack
from threading import Thread
from types import FrameType

import click
import uvicorn

from setpoint.api.http_protocol import HttpProtocol
from setpoint.services.children.pool import ChildPool
from setpoint.services.dispatch import Broker
from setpoint.services.errors import SetupError
from setpoint.services.health import require_room
from setpoint.services.helpers import HelperPools
from setpoint.services.logs import configure_logging, log
from setpoint.services.settings import Settings
from setpoint.services.store import heartbeats
from setpoint.services.store.database import Database, sole_server
from setpoint.services.store.keys import new_secret
from setpoint.services.store.upgrade import open_database
from setpoint.workers.embedded import EmbeddedRunner

# Longer than clients and proxies keep an idle connection, so that none sends on one that we are closing.
_KEEP_ALIVE_SECONDS = 130


def run_service(settings: Settings, host: str, port: int, demo: bool) -> None:
    # The demo's answer should not be lost among the log's lines.
    configure_logging(
        "WARNING" if demo and "log_level" not in settings.model_fields_set else settings.log_level
    )
    with ExitStack() as running:
        listener = running.enter_context(_bind(host, port))
        database = _open(settings, running)
        broker, pools = _broker(settings, database, running)
        helpers = HelperPools(settings)
        running.callback(helpers.close)

        # These load while the children warm up.
        from setpoint.api.access import Access
        from setpoint.api.app import create_app
        from setpoint.demo import show_demo
        from setpoint.services.service import Service

        service, secret, url = Service(settings, database, broker, helpers), new_secret(), _url(listener)
        app = create_app(service, Access(database, listener.getsockname()[0], secret))
        running.enter_context(service.doing_chores())
        for pool in (helpers.general, helpers.predicting, *pools):
            pool.wait_until_warm()

        log(
            "serving",
            url=url,
            database=database.engine.name,
            workers="celery" if settings.broker_url else "own",
        )
        click.echo(f"Setpoint is serving at {url} (API docs: {url}/docs). Ctrl-C stops it.")
        if demo:
            Thread(target=show_demo, args=(url, secret), daemon=True).start()
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            proxy_headers=False,
            http=HttpProtocol,
            ws="none",
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=10,
        )
        _Server(config, service.stopping.set).run([listener])
    log("stopped")


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, on_stop: Callable[[], None]) -> None:
        super().__init__(config)
        self._on_stop = on_stop

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn's own handler raises the signal again afterwards, which would cut the clean-up short."""
        self._on_stop()
        self.force_exit = self.should_exit
        self.should_exit = True


def _open(settings: Settings, running: ExitStack) -> Database:
    """Refuses a database that could not take a job."""
    if not settings.database_url:
        # A second server would take the first one's running jobs for crashed.
        running.enter_context(sole_server(settings.data_dir))
    require_room(settings)
    database = open_database(settings, prompt=True)
    running.callback(database.engine.dispose)
    with database.writing() as connection:
        heartbeats.check_writable(connection)
    return database


def _broker(settings: Settings, database: Database, running: ExitStack) -> tuple[Broker, list[ChildPool]]:
    if settings.broker_url:
        from setpoint.workers.broker import CeleryBroker

        broker = CeleryBroker(settings.broker_url.get_secret_value())
        broker.check_settings()
        return broker, []
    runner = EmbeddedRunner(settings, database)
    running.enter_context(runner.running())
    return runner, [supervisor.pool for supervisor in runner.supervisors]


def _bind(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address[:2], family=family)
    except OSError as error:
        raise SetupError(f"Cannot listen on {host}:{port}: {error.strerror}. Try --port or --host.") from None
    # Connections inherit this. Without uvloop, as on Windows, each answer would wait for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{reachable}]:{port}" if ":" in reachable else f"http://{reachable}:{port}"
