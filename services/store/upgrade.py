"""Keeps the database's schema at the version that this code expects."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import func, select

from setpoint.services.errors import SetupError
from setpoint.services.settings import Settings
from setpoint.services.store.database import SQLITE_FILE, Database, back_up

_UPGRADE_LOCK = 0x5E7901
_OUT_OF_DATE = "The database's schema is out of date. Stop the service, and run `setpoint migrate`."


def open_database(settings: Settings, prompt: bool = False) -> Database:
    """For the service. The embedded database upgrades itself; a shared one waits for its operator."""
    database = Database(settings, prompt)
    if not is_current(database):
        if not database.embedded:
            raise SetupError(_OUT_OF_DATE)
        upgrade(database)
    return database


def open_as_it_is(settings: Settings) -> Database:
    """For commands, since an older service may be using the database. Only a blank one is set up."""
    database = Database(settings)
    if _revision(database) is None:
        database.engine.dispose()
        return open_database(settings)
    # Refuses a newer one.
    is_current(database)
    return database


@contextmanager
def current_database(settings: Settings, or_copy: bool) -> Iterator[Database]:
    """Never upgrades it. A command that only reads may ask for an upgraded copy of an old embedded one."""
    database = open_as_it_is(settings)
    with ExitStack() as held:
        held.callback(database.engine.dispose)
        if not is_current(database):
            if not (or_copy and database.embedded):
                raise SetupError(_OUT_OF_DATE)
            folder = Path(held.enter_context(TemporaryDirectory()))
            back_up(settings.data_dir, folder / SQLITE_FILE)
            database = open_database(settings.model_copy(update={"data_dir": folder}))
            held.callback(database.engine.dispose)
        yield database


def _revision(database: Database) -> str | None:
    with database.reading() as connection:
        return MigrationContext.configure(connection).get_current_revision()


def is_current(database: Database) -> bool:
    found = _revision(database)
    known = [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]
    if found is not None and found not in known:
        raise SetupError("A newer Setpoint wrote this database. Install that version, or restore a backup.")
    return found == known[0]


def upgrade(database: Database) -> None:
    config = _config()
    with database.writing() as connection:
        if database.embedded:
            # SQLite alters a table by dropping it, which would delete the rows that refer to it.
            # The setting can change only between transactions.
            for statement in ("COMMIT", "PRAGMA foreign_keys=OFF", "BEGIN IMMEDIATE"):
                connection.exec_driver_sql(statement)
        else:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            connection.execute(select(func.pg_advisory_xact_lock(_UPGRADE_LOCK)))
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
    database.engine.dispose()


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", "setpoint.migrations:.")
    return config
