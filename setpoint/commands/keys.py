"""The commands that manage API keys."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from setpoint.commands.common import configured, data_dir_option

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from setpoint.services.store.audit import Caller


@click.group()
def keys() -> None:
    """Create, list and revoke API keys. Once a key has been created, every caller needs one."""


@keys.command()
@click.argument("name")
@click.option("--read-only", is_flag=True, help="The key may only read, predict and get recipes.")
@data_dir_option
def create(name: str, read_only: bool, data_dir: Path | None) -> None:
    """Print a new key. It cannot be shown again."""
    from setpoint.services.store import keys as store

    with _transaction(data_dir) as (connection, caller):
        secret = store.create(connection, caller, name, read_only)
    click.echo(secret)


@keys.command("list")
@data_dir_option
def list_keys(data_dir: Path | None) -> None:
    """List the keys' names, rights and dates (UTC)."""
    from setpoint.services.store import keys as store

    with _transaction(data_dir) as (connection, _):
        found = store.all_keys(connection)
    for key in found:
        rights = "read-only" if key.read_only else "read-write"
        state = f"revoked {key.revoked_at:%Y-%m-%d %H:%M}" if key.revoked_at else "active"
        click.echo(f"{key.name}\t{rights}\tcreated {key.created_at:%Y-%m-%d %H:%M}\t{state}")


@keys.command()
@click.argument("name")
@data_dir_option
def revoke(name: str, data_dir: Path | None) -> None:
    """Revoke the key of this name. Running services refuse it within a second."""
    from setpoint.services.store import keys as store

    with _transaction(data_dir) as (connection, caller):
        store.revoke(connection, caller, name)
    click.echo(f"Revoked '{name}'.")


@contextmanager
def _transaction(data_dir: Path | None) -> Iterator[tuple["Connection", "Caller"]]:
    from setpoint.services.store.audit import Caller
    from setpoint.services.store.upgrade import open_as_it_is

    # Every release has the same tables of keys and of the audit log.
    with configured(data_dir) as settings, open_as_it_is(settings).writing() as connection:
        yield connection, Caller("(command line)")
