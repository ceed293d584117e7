"""Finds out whether the service can do its work, and recovers the jobs of workers that could not."""

import logging
import os
import shutil
import tempfile

from setpoint.services.dispatch import Dispatcher
from setpoint.services.errors import Outage
from setpoint.services.logs import log
from setpoint.services.settings import MEGABYTE, Settings
from setpoint.services.spool import no_temporary_space
from setpoint.services.store import documents, heartbeats, idempotency, jobs
from setpoint.services.store.database import Database

SWEEP_SECONDS = 1.0
# With no sweep for this long, the database may have been away.
_GAP_SECONDS = 2.5
# What a worker may need to get through again, once the database is back.
_RECONNECT_SECONDS = 3.0
# A full disk still takes a write that fits in a page, so a trial must need new ones.
_ROOM_BYTES = 4 * MEGABYTE
_TRIAL_ID = "trial write"


class Health:
    def __init__(self, settings: Settings, database: Database, dispatcher: Dispatcher) -> None:
        self._settings = settings
        self._database = database
        self._dispatcher = dispatcher
        self._last_sweep_failed = False

    def require_ready(self) -> None:
        """Raises the Outage that stands in the way. It writes nothing, so it waits for no writer."""
        require_room(self._settings)
        with self._database.reading() as connection:
            heartbeats.seconds_since_sweep(connection)
        if fault := self._database.write_fault:
            raise fault.again()
        if (broker_fault := self._dispatcher.fault) and broker_fault.lasting:
            raise broker_fault.again()

    def sweep(self) -> None:
        """It always writes, so a database that refuses writes is noticed with no request."""
        lease_seconds = self._settings.lease_seconds
        after_failure, self._last_sweep_failed = self._last_sweep_failed, True
        with self._database.writing() as connection:
            if after_failure or heartbeats.seconds_since_sweep(connection) > _GAP_SECONDS:
                jobs.renew_all(connection, lease_seconds + _RECONNECT_SECONDS)
            heartbeats.note_sweep(connection)
            if recovered := jobs.recover_expired(connection, lease_seconds):
                log("leases_expired", logging.WARNING, count=recovered)
            idempotency.forget_old_keys(connection)
        if self._database.write_fault:
            self._try_a_large_write()
        self._last_sweep_failed = False

    def _try_a_large_write(self) -> None:
        with self._database.writing() as connection:
            # The row that this locks makes API processes take turns.
            heartbeats.check_writable(connection)
            documents.remove(connection, _TRIAL_ID)
            documents.add(connection, _TRIAL_ID, "trial", os.urandom(_ROOM_BYTES))
        with self._database.writing() as connection:
            documents.remove(connection, _TRIAL_ID)
        self._database.write_fault = None


def require_room(settings: Settings) -> None:
    """On the disks that this machine can see."""
    if not settings.database_url and shutil.disk_usage(settings.data_dir).free < _ROOM_BYTES:
        raise Outage("disk_full", "The data folder's disk is full, so nothing can be stored.")
    try:
        free = shutil.disk_usage(tempfile.gettempdir()).free
    except OSError as error:
        raise no_temporary_space(error) from None
    if free < _ROOM_BYTES:
        raise no_temporary_space(f"{tempfile.gettempdir()} has {free} bytes free.")
