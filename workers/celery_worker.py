"""A Celery worker. Each queue has its own process, so that long jobs cannot take the quick ones' threads."""

import multiprocessing
import os
import signal
from collections.abc import Sequence
from multiprocessing.connection import wait
from threading import Thread

from celery import signals
from celery.concurrency.thread import ApplyResult, TaskPool
from kombu.asynchronous import Hub

from setpoint.services.logs import configure_logging, log
from setpoint.services.settings import Queue, Settings
from setpoint.services.store.database import Database
from setpoint.workers.broker import TASK, celery_app, queue_name
from setpoint.workers.supervisor import Supervisor


def work(queues: Sequence[Queue]) -> bool:
    """Serves until told to stop (True), or until a queue's process fails (False)."""
    spawn = multiprocessing.get_context("spawn")
    consumers = [spawn.Process(target=_consume, args=(queue,), name=queue) for queue in queues]
    for consumer in consumers:
        consumer.start()

    def stop(*_: object) -> None:
        for consumer in consumers:
            consumer.terminate()

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    wait([consumer.sentinel for consumer in consumers])
    stop()
    for consumer in consumers:
        consumer.join()
    return all(consumer.exitcode in (0, -signal.SIGTERM) for consumer in consumers)


def _consume(queue: Queue) -> None:
    Thread(target=_die_with_parent, daemon=True).start()
    settings = Settings()
    assert settings.broker_url
    configure_logging(settings.log_level)
    supervisor = Supervisor(settings, Database(settings, prompt=True), queue)
    app = celery_app(
        settings.broker_url.get_secret_value(),
        {"socket_keepalive": True, "socket_connect_timeout": 5},
        # Early acknowledgement: with late ones, a crashing job returns without end and a long one runs twice.
        task_acks_late=False,
        worker_prefetch_multiplier=1,
        # A busy worker must not hold a job that an idle one could start.
        worker_disable_prefetch=True,
        worker_enable_prefetch_count_reduction=False,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
    )
    app.task(name=TASK)(supervisor.run_job)
    # A receiver of `setup_logging` keeps Celery from replacing our log format.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_ready.connect(lambda **_: log("worker_ready", queue=queue), weak=False)
    signals.worker_shutting_down.connect(lambda **_: supervisor.stop(), weak=False)
    supervisor.pool.wait_until_warm()
    worker = app.Worker(
        pool_cls=_PromptThreads,
        concurrency=settings.slots(queue),
        queues=[queue_name(queue)],
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    with supervisor.present():
        worker.start()


class _PromptThreads(TaskPool):  # type: ignore[misc]
    """Wakes Celery's event loop when a thread comes free, which it would otherwise notice a second later."""

    def register_with_event_loop(self, loop: Hub) -> None:
        self._loop = loop

    def on_apply(self, *args: object, **kwargs: object) -> ApplyResult:
        applied = super().on_apply(*args, **kwargs)
        applied.f.add_done_callback(lambda _: self._loop.call_soon(lambda: None))
        return applied


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
