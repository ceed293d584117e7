"""Keeps the database's schema at the version that this code expects."""

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import func, select

from setpoint.services.errors import SetupError
from setpoint.services.settings import Settings
from setpoint.services.store.database import Database

_UPGRADE_LOCK = 0x5E7901


def open_database(settings: Settings, prompt: bool = False) -> Database:
    """The embedded database upgrades itself; a shared one waits for its operator."""
    database = Database(settings, prompt)
    if not is_current(database):
        if not database.embedded:
            raise SetupError("The database's schema is out of date. Run `setpoint migrate`.")
        upgrade(database)
    return database


def is_current(database: Database) -> bool:
    with database.reading() as connection:
        found = MigrationContext.configure(connection).get_current_revision()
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
