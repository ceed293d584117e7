"""`run_job`: claims a job, has a child compute it, and records how it ended."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from threading import Event

from pydantic_core import from_json, to_json
from sqlalchemy import Connection

from setpoint.models_core.domain.notices import InputError
from setpoint.services.background import surviving
from setpoint.services.children.child import Allowance, Child, ChildDied, Defect
from setpoint.services.children.pool import ChildPool, PoolClosed
from setpoint.services.logs import log, logging_ids
from setpoint.services.records import Failure
from setpoint.services.settings import Queue, Settings
from setpoint.services.store import jobs, models
from setpoint.services.store.database import OUTAGES, Database
from setpoint.services.store.jobs import Claim
from setpoint.services.store.sources import read_sources
from setpoint.workers.watch import HandBack, Lost, Watch

# Writes a job's ending, and says whether the job was still this worker's to end.
Ending = Callable[[Connection], int]


class Supervisor:
    """Serves one queue. Any number of threads may call `run_job`."""

    def __init__(self, settings: Settings, database: Database, queue: Queue) -> None:
        self.queue = queue
        self.pool = ChildPool(settings.slots(queue), f"setpoint.services.warm_up:for_{queue}_jobs")
        self._settings = settings
        self._database = database
        self._stopping = Event()

    def stop(self) -> None:
        """Running jobs go back to the queue, without using up an attempt."""
        self._stopping.set()
        self.pool.close()

    def run_job(self, id: str) -> None:
        """If this fails, the sweeper finds the job still queued, or its lease expired."""
        with logging_ids(job_id=id), surviving("run_job"), suppress(PoolClosed), self.pool.borrow() as child:
            with self._database.writing() as connection:
                job = jobs.claim(connection, id, self.queue, self._settings.lease_seconds)
            if job:
                log("job_started", kind=job.kind, attempt=job.attempts)
                started = time.monotonic()
                outcome, ending = self._attempt(job, child)
                outcome = outcome if self._record(ending) else "discarded"
                log("job_ended", outcome=outcome, seconds=round(time.monotonic() - started, 3))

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
        except OUTAGES:
            return "requeued", partial(jobs.release, job=job, queue=self.queue)
        except ChildDied as error:
            if self._stopping.is_set():
                return "requeued", partial(jobs.release, job=job, queue=self.queue)
            log("child_died", logging.WARNING, cause=str(error))
            return "crashed", partial(jobs.crash, which=job.held)

    def _compute(self, job: Claim, child: Child) -> list[bytes]:
        with self._database.reading() as connection:
            sources = read_sources(connection, job.dataset_id, job.model_id)
        about = {"kind": job.kind, "model_id": job.model_id, "cores": self._settings.job_cores}
        return child.call(
            "setpoint.services.tasks:run_analysis",
            [to_json(about), job.request.encode(), *sources],
            Allowance(self._settings.max_job_seconds, self._settings.max_memory_mb),
            Watch(self._settings, self._database, job, self.queue, self._stopping),
        )

    def _record(self, ending: Ending) -> bool:
        """A result outlasts a restart of the database."""
        deadline = time.monotonic() + self._settings.lease_seconds
        while True:
            try:
                with self._database.writing() as connection:
                    return bool(ending(connection))
            except OUTAGES:
                if self._stopping.wait(0.5) or time.monotonic() > deadline:
                    raise


def _store(job: Claim, answer: list[bytes], connection: Connection) -> bool:
    summary, result, notices, types, *documents = (part.decode() for part in answer)
    if not jobs.succeed(connection, job, summary, result, notices):
        return False
    for (id, type), document in zip(from_json(types).items(), documents, strict=True):
        models.add(connection, id, job.labels, job.id, type, document)
    return True
