"""Celery on Redis, from the publisher's side."""

from collections.abc import Iterator
from contextlib import contextmanager

from celery import Celery
from kombu.exceptions import KombuError
from redis import RedisError

from setpoint.services.dispatch import BrokerDown
from setpoint.services.settings import Queue

TASK = "setpoint.run_job"


def queue_name(queue: Queue) -> str:
    return f"setpoint.{queue}"


def celery_app(broker_url: str, **configuration: object) -> Celery:
    """The database holds every job's state, so Celery keeps no results and takes no remote commands."""
    app = Celery("setpoint", broker=broker_url, set_as_current=False)
    app.conf.update(task_ignore_result=True, worker_enable_remote_control=False, **configuration)
    return app


class CeleryBroker:
    def __init__(self, broker_url: str) -> None:
        # By default, a frozen Redis holds a request for over 45 s.
        impatient = {"socket_timeout": 1, "socket_connect_timeout": 1, "max_retries": 0}
        self._app = celery_app(broker_url, task_publish_retry=False, broker_transport_options=impatient)

    def publish(self, job_id: str, queue: Queue) -> None:
        with _reaching_redis():
            self._app.send_task(TASK, args=[job_id], queue=queue_name(queue), ignore_result=True)

    def is_empty(self, queue: Queue) -> bool:
        with _reaching_redis(), self._app.pool.acquire(block=True) as connection:
            return connection.default_channel.queue_declare(queue_name(queue)).message_count == 0


@contextmanager
def _reaching_redis() -> Iterator[None]:
    try:
        yield
    except (KombuError, RedisError, OSError) as error:
        raise BrokerDown(str(error)) from error
