"""The embedded runner: queues in memory, and threads that call the same `run_job` as a Celery worker."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue
from threading import Thread

from setpoint.services.settings import QUEUES, Queue, Settings
from setpoint.services.store import jobs
from setpoint.services.store.database import Database
from setpoint.workers.supervisor import Supervisor


class EmbeddedRunner:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._database = database
        self._waiting: dict[Queue, SimpleQueue[str | None]] = {queue: SimpleQueue() for queue in QUEUES}
        self.supervisors = [Supervisor(settings, database, queue) for queue in QUEUES]
        self._slots = [each for each in self.supervisors for _ in range(settings.slots(each.queue))]

    def publish(self, job_id: str, queue: Queue) -> None:
        self._waiting[queue].put(job_id)

    def is_empty(self, queue: Queue) -> bool:
        return self._waiting[queue].empty()

    @contextmanager
    def running(self) -> Iterator[None]:
        if self._database.embedded:
            with self._database.writing() as connection:
                jobs.recover_all(connection)
        threads = [Thread(target=self._work, args=(slot,), daemon=True) for slot in self._slots]
        with ExitStack() as presence:
            for supervisor in self.supervisors:
                presence.enter_context(supervisor.present())
            for thread in threads:
                thread.start()
            try:
                yield
            finally:
                for slot in self._slots:
                    slot.stop()
                    self._waiting[slot.queue].put(None)
                for thread in threads:
                    thread.join(timeout=10)

    def _work(self, supervisor: Supervisor) -> None:
        while id := self._waiting[supervisor.queue].get():
            supervisor.run_job(id)
