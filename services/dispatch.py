"""Tells workers of waiting jobs. The database is the queue: a message only wakes a worker, and may be lost."""

from collections.abc import Sequence
from typing import Protocol

from setpoint.services.background import surviving
from setpoint.services.errors import Outage
from setpoint.services.logs import log
from setpoint.services.settings import QUEUES, Queue
from setpoint.services.store import jobs
from setpoint.services.store.database import Database

# How long a published job may wait before its message can be taken for lost.
_GRACE_SECONDS = 3.0


class BrokerDown(Outage):
    """`lasting` if the broker was reached and refused us, which no waiting will mend."""

    def __init__(self, cause: object, refusal: str | None = None) -> None:
        self.lasting = refusal is not None
        if refusal:
            super().__init__("broker_misconfigured", f"{refusal} Check SETPOINT_BROKER_URL.", cause)
        else:
            super().__init__("broker_unavailable", "The broker does not answer, so jobs wait.", cause)


class Broker(Protocol):
    """Both methods answer quickly or raise BrokerDown."""

    def publish(self, job_id: str, queue: Queue) -> None: ...

    def is_empty(self, queue: Queue) -> bool: ...


class Dispatcher:
    def __init__(self, database: Database, broker: Broker) -> None:
        self._database = database
        self._broker = broker
        # While there is one, requests leave publishing to `republish`.
        self.fault: BrokerDown | None = None

    def publish(self, job_id: str, queue: Queue) -> None:
        """Never fails: the job is committed, and `republish` will see to it."""
        with surviving("publish"):
            if self.fault:
                self._mark([job_id], published=False)
            else:
                self._send([job_id], queue)

    def republish(self) -> None:
        try:
            empty = {queue: self._broker.is_empty(queue) for queue in QUEUES}
        except BrokerDown as fault:
            self.fault = fault
            raise
        for queue in QUEUES:
            with self._database.reading() as connection:
                ids = jobs.unpublished(connection, queue, empty[queue], _GRACE_SECONDS)
            if ids:
                # Marked first: a job that comes back at once must not be taken for published.
                self._mark(ids, published=True)
                self._send(ids, queue)
                log("jobs_republished", queue=queue, count=len(ids))
        self.fault = None

    def _send(self, ids: Sequence[str], queue: Queue) -> None:
        try:
            for id in ids:
                self._broker.publish(id, queue)
        except BrokerDown as fault:
            self.fault = fault
            self._mark(ids, published=False)
            raise

    def _mark(self, ids: Sequence[str], published: bool) -> None:
        with self._database.writing() as connection:
            jobs.mark_published(connection, ids, published)
