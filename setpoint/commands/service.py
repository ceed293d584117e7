"""The commands that run the service."""

from pathlib import Path
from typing import Any

import click

from setpoint.commands.common import BadInput, configured, data_dir_option


@click.command()
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="On any but loopback, callers need a key."
)
@click.option(
    "--port", default=8000, show_default=True, type=click.IntRange(0, 65535), help="0 takes a free one."
)
@data_dir_option
@click.option("--demo", is_flag=True, help="Also optimise the polymer example through the API.")
def serve(host: str, port: int, data_dir: Path | None, demo: bool) -> None:
    """Serve the API and the workbench.

    Everything runs in this process, on SQLite, unless SETPOINT_DATABASE_URL and SETPOINT_BROKER_URL are set.
    """
    with configured(data_dir) as settings:
        from setpoint.serving import run_service

        run_service(settings, host, port, demo)


@click.command()
@click.option("--queue", type=click.Choice(["quick", "long"]), help="Serve only this queue.  [default: both]")
def worker(queue: Any) -> None:
    """Compute jobs from Postgres and Redis."""
    with configured() as settings:
        from setpoint.services.settings import QUEUES
        from setpoint.services.store import heartbeats
        from setpoint.services.store.upgrade import open_database
        from setpoint.workers.broker import CeleryBroker
        from setpoint.workers.celery_worker import work

        if not settings.broker_url:
            raise BadInput(
                "Set SETPOINT_DATABASE_URL and SETPOINT_BROKER_URL. Embedded mode needs no worker."
            )
        CeleryBroker(settings.broker_url.get_secret_value()).check_settings()
        with (database := open_database(settings, prompt=True)).writing() as connection:
            heartbeats.check_writable(connection)
        database.engine.dispose()
        raise SystemExit(0 if work([queue] if queue else QUEUES) else 1)


@click.command()
@data_dir_option
def migrate(data_dir: Path | None) -> None:
    """Create or upgrade the database's schema."""
    with configured(data_dir) as settings:
        from setpoint.services.store.database import Database
        from setpoint.services.store.upgrade import is_current, upgrade

        if not is_current(database := Database(settings)):
            upgrade(database)
    click.echo("The schema is up to date.")
