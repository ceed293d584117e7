"""The commands that look after stored data."""

from pathlib import Path

import click

from setpoint.commands.common import BadInput, configured, data_dir_option

_DAY_SECONDS = 24 * 3600


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@data_dir_option
def backup(file: Path, data_dir: Path | None) -> None:
    """Copy the embedded database to the new FILE, which only you can read. The server may be running."""
    with configured(data_dir) as settings:
        from setpoint.services.store.database import back_up

        if settings.database_url:
            raise BadInput("SETPOINT_DATABASE_URL is set. Back Postgres up with pg_dump.")
        back_up(settings.data_dir, file)


@click.command()
@click.option(
    "--older-than",
    "days",
    type=click.IntRange(0, 100_000),
    required=True,
    metavar="DAYS",
    help="Keep whatever was made or used in so many days.",
)
@click.option("--dry-run", is_flag=True, help="List what would be deleted, and delete nothing.")
@data_dir_option
def prune(days: int, dry_run: bool, data_dir: Path | None) -> None:
    """Delete old analyses, models and datasets that nothing uses. The server may be running.

    A model stays if it has a name or has predicted lately, and so does all that it came from.
    """
    with configured(data_dir) as settings:
        from setpoint.services.settings import MEGABYTE
        from setpoint.services.store.audit import Caller
        from setpoint.services.store.database import existing_file
        from setpoint.services.store.prune import find_unused, remove_unused
        from setpoint.services.store.upgrade import current_database

        if not settings.database_url:
            existing_file(settings.data_dir)
        seconds, sizes = days * _DAY_SECONDS, []
        with current_database(settings, or_copy=dry_run) as database:
            if dry_run:
                with database.reading() as connection:
                    found = iter(find_unused(connection, seconds))
            else:
                found = remove_unused(database, Caller("(command line)"), seconds)
            for unused in found:
                click.echo(f"{unused.what}\t{unused.id}\t{unused.title!a}")
                sizes.append(unused.size)
    click.echo(f"{'Would delete' if dry_run else 'Deleted'} {len(sizes)}, of {sum(sizes) / MEGABYTE:.1f} MB.")
