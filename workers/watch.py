"""The watch kept on a running job: heartbeats, progress, and the reasons to stop it."""

import time
from threading import Event

from setpoint.services.background import surviving
from setpoint.services.settings import Queue, Settings
from setpoint.services.store import jobs
from setpoint.services.store.database import Database
from setpoint.services.store.jobs import Claim

_HEARTBEAT_SECONDS = 0.4


class Lost(Exception):
    """The job was cancelled, or given to another worker."""


class HandBack(Exception):
    """The job is sound, but should start again from this queue."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue


class Watch:
    def __init__(
        self, settings: Settings, database: Database, job: Claim, queue: Queue, stopping: Event
    ) -> None:
        self._settings = settings
        self._database = database
        self._job = job
        self._queue = queue
        self._stopping = stopping
        self._started = self._beaten = time.monotonic()

    def __call__(self, progress: float) -> None:
        if self._stopping.is_set():
            raise HandBack(self._queue)
        if time.monotonic() - self._beaten >= _HEARTBEAT_SECONDS:
            reason = self._beat(progress)
            self._beaten = time.monotonic()
            if reason:
                raise reason

    def _beat(self, progress: float) -> Exception | None:
        """While the database is away, the child computes on."""
        overdue = self._queue == "quick" and time.monotonic() - self._started > self._settings.quick_seconds
        with surviving("heartbeat"), self._database.writing() as connection:
            if not jobs.heartbeat(connection, self._job, progress, self._settings.lease_seconds):
                return Lost()
            # A job that was taken for quick, and is not, must not hold up those that are.
            if overdue and jobs.backlog(connection, "quick").oldest_seconds > 1:
                return HandBack("long")
        return None
