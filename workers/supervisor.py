"""`run_job`: claims a job, has a child compute it, and records how it ended."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event

from pydantic_core import from_json, to_json
from sqlalchemy import Connection

from setpoint.models_core.domain.notices import InputError
from setpoint.services.background import repeating, surviving
from setpoint.services.children.child import Allowance, Child, ChildDied, Defect
from setpoint.services.children.pool import ChildPool, PoolClosed
from setpoint.services.errors import Outage
from setpoint.services.logs import log, log_exception, logging_ids
from setpoint.services.records import Failure
from setpoint.services.settings import Queue, Settings
from setpoint.services.spool import Payload
from setpoint.services.store import documents, heartbeats, jobs, models
from setpoint.services.store.database import Database
from setpoint.services.store.jobs import Claim
from setpoint.services.store.resources import new_id
from setpoint.services.store.sources import read_sources
from setpoint.workers.watch import HandBack, Lost, Watch

# Writes a job's ending, and says whether the job was still this worker's to end.
Ending = Callable[[Connection], int]


class Supervisor:
    """Serves one queue. Any number of threads may call `run_job`."""

    def __init__(self, settings: Settings, database: Database, queue: Queue) -> None:
        self.queue = queue
        # A quick job that yields its slot takes its child with it, and the next must not wait for a new one.
        warm_up = f"setpoint.services.warm_up:for_{queue}_jobs"
        self.pool = ChildPool(settings.slots(queue), warm_up, spare=queue == "quick")
        self._id = new_id()
        self._settings = settings
        self._database = database
        self._stopping = Event()

    @contextmanager
    def present(self) -> Iterator[None]:
        """Meanwhile the database knows that this worker lives."""
        with surviving("worker_heartbeat"):
            self._worker_heartbeat()
        try:
            with repeating(
                self._worker_heartbeat, min(heartbeats.BEAT_SECONDS, self._settings.lease_seconds / 4)
            ):
                yield
        finally:
            with surviving("worker_heartbeat"), self._database.writing() as connection:
                heartbeats.leave(connection, self._id)

    def _worker_heartbeat(self) -> None:
        with self._database.writing() as connection:
            heartbeats.beat(connection, self._id, self.queue)

    def stop(self) -> None:
        """Running jobs go back to the queue, without using up an attempt."""
        self._stopping.set()
        self.pool.close()

    def run_job(self, _announced_id: str) -> None:
        """Runs the job whose turn it is. If this fails, the API finds it still queued, or its lease expired."""
        with surviving("run_job"), suppress(PoolClosed), self.pool.borrow() as child:
            with self._database.writing() as connection:
                job = jobs.claim(connection, self.queue, self._id, self._settings.lease_seconds)
            if job:
                with logging_ids(job_id=job.id):
                    log("job_started", kind=job.kind, attempt=job.attempts)
                    started = time.monotonic()
                    outcome = self._run(job, child)
                    log("job_ended", outcome=outcome, seconds=round(time.monotonic() - started, 3))

    def _run(self, job: Claim, child: Child) -> str:
        try:
            outcome, ending = self._attempt(job, child)
            recorded = self._record(job, ending)
        except Outage:
            raise
        except Exception:
            # Left to its lease, the job would count no crash while this worker lives, and would restart for ever.
            log_exception("run_job_failed")
            outcome, recorded = "crashed", self._record(job, partial(jobs.crash, which=job.held))
        return outcome if recorded else "discarded"

    def _attempt(self, job: Claim, child: Child) -> tuple[str, Ending]:
        try:
            return "succeeded", partial(_store, job, self._compute(job, child))
        except InputError as error:
            return "failed", partial(jobs.fail, which=job.held, failure=Failure.of(error))
        except Defect:
            return "failed", partial(jobs.fail, which=job.held, failure=Failure.defect())
        except Lost:
            return "discarded", lambda _: False
        except HandBack as handed:
            return "requeued", partial(jobs.release, job=job, queue=handed.queue)
        except Outage as outage:
            log(outage.code, logging.WARNING, cause=outage.cause)
            return "requeued", partial(jobs.release, job=job, queue=self.queue)
        except ChildDied as error:
            if self._stopping.is_set():
                return "requeued", partial(jobs.release, job=job, queue=self.queue)
            log("child_died", logging.WARNING, cause=str(error))
            return "crashed", partial(jobs.crash, which=job.held)

    def _compute(self, job: Claim, child: Child) -> list[Payload]:
        with self._database.reading() as connection:
            request = documents.spooled(connection, job.id, "request")
            sources = read_sources(connection, job.dataset_id, job.model_id)
        about = {"kind": job.kind, "model_id": job.model_id, "checked": job.checked}
        return child.call(
            "setpoint.services.tasks:run_analysis",
            [to_json(about | {"cores": self._settings.job_cores}), request, *sources],
            Allowance(self._settings.max_job_seconds, self._settings.max_memory_mb),
            Watch(self._settings, self._database, job, self.queue, self.pool, self._stopping),
        )

    def _record(self, job: Claim, ending: Ending) -> bool:
        """Waits out a database outage of any length, so that the result is not lost. False if it came too late."""
        while True:
            try:
                with self._database.writing() as connection:
                    if not (recorded := bool(ending(connection))):
                        jobs.acquit(connection, job)
                    return recorded
            except Outage:
                if self._stopping.wait(0.5):
                    raise


def _store(job: Claim, answer: list[Payload], connection: Connection) -> bool:
    summary, outcome, types, *new_models = answer
    if not jobs.succeed(connection, job, bytes(summary).decode(), outcome):
        return False
    for (id, type), document in zip(from_json(bytes(types)).items(), new_models, strict=True):
        models.add(connection, id, job.labels, job.id, type, document)
    return True
