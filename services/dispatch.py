"""Tells workers of waiting jobs. The database owns the job; a message is only its id, and may be lost."""

import logging
import time
from collections.abc import Sequence
from typing import Protocol

from setpoint.services.background import surviving
from setpoint.services.logs import log
from setpoint.services.settings import QUEUES, Queue
from setpoint.services.store import idempotency, jobs
from setpoint.services.store.database import Database

SWEEP_SECONDS = 1.0
# How long a published job may wait before its message can be taken for lost.
_GRACE_SECONDS = 3.0
# After a failure, requests leave publishing to the sweeper for this long.
_REST_SECONDS = 3.0


class BrokerDown(Exception):
    pass


class Broker(Protocol):
    """Both methods answer quickly or raise BrokerDown."""

    def publish(self, job_id: str, queue: Queue) -> None: ...

    def is_empty(self, queue: Queue) -> bool: ...


class Dispatcher:
    def __init__(self, database: Database, broker: Broker) -> None:
        self._database = database
        self._broker = broker
        self._resting_until = 0.0

    @property
    def broker_up(self) -> bool:
        return time.monotonic() >= self._resting_until

    def publish(self, job_id: str, queue: Queue) -> None:
        """Never fails: the job is committed, and the sweeper will see to it."""
        with surviving("publish"):
            if not (self.broker_up and self._sent([job_id], queue)):
                self._mark([job_id], published=False)

    def sweep(self) -> None:
        with self._database.writing() as connection:
            if recovered := jobs.recover_expired(connection):
                log("leases_expired", logging.WARNING, count=recovered)
            idempotency.forget_old_keys(connection)
        try:
            for queue in QUEUES:
                self._republish(queue)
        except BrokerDown as error:
            self._rest(error)

    def _republish(self, queue: Queue) -> None:
        empty = self._broker.is_empty(queue)
        with self._database.reading() as connection:
            ids = jobs.unpublished(connection, queue, empty, _GRACE_SECONDS)
        if ids:
            # Marked first: a job that comes back at once must not be taken for published.
            self._mark(ids, published=True)
            if self._sent(ids, queue):
                log("jobs_republished", queue=queue, count=len(ids))
            else:
                self._mark(ids, published=False)

    def _sent(self, ids: Sequence[str], queue: Queue) -> bool:
        try:
            for id in ids:
                self._broker.publish(id, queue)
        except BrokerDown as error:
            self._rest(error)
            return False
        return True

    def _rest(self, error: BrokerDown) -> None:
        log("broker_unavailable", logging.WARNING, cause=str(error))
        self._resting_until = time.monotonic() + _REST_SECONDS

    def _mark(self, ids: Sequence[str], published: bool) -> None:
        with self._database.writing() as connection:
            jobs.mark_published(connection, ids, published)
