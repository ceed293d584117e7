"""The watch kept on a running job: heartbeats, progress, and the reasons to stop it."""

import time
from threading import Event

from sqlalchemy import Connection

from setpoint.services.background import surviving
from setpoint.services.children.pool import ChildPool
from setpoint.services.settings import Queue, Settings
from setpoint.services.store import jobs
from setpoint.services.store.database import Database
from setpoint.services.store.jobs import Claim

_HEARTBEAT_SECONDS = 0.4
# A quick job may run, and another key's may wait, for this long before the first yields its slot.
_TURN_SECONDS = 1.0


class Lost(Exception):
    """The job was cancelled, or given to another worker."""


class HandBack(Exception):
    """The job is sound, but should start again from this queue."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue


class Watch:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        job: Claim,
        queue: Queue,
        pool: ChildPool,
        stopping: Event,
    ) -> None:
        self._settings = settings
        self._database = database
        self._job = job
        self._queue = queue
        self._pool = pool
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
        with surviving("heartbeat"), self._database.writing() as connection:
            if not jobs.heartbeat(connection, self._job, progress, self._settings.lease_seconds):
                return Lost()
            if self._queue == "quick":
                return self._making_way(connection)
        return None

    def _making_way(self, connection: Connection) -> HandBack | None:
        seconds = time.monotonic() - self._started
        # A job that was taken for quick, and is not, must not hold up those that are.
        if seconds > self._settings.quick_seconds and jobs.backlog(connection, "quick").oldest_seconds > 1:
            return HandBack("long")
        # While a free slot waits for its child, a second would be no sooner ready.
        if seconds < _TURN_SECONDS or self._pool.awaited:
            return None
        return HandBack("quick") if jobs.should_yield(connection, self._job, "quick", _TURN_SECONDS) else None
