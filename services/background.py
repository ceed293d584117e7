"""Chores that repeat for as long as the service runs."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from setpoint.services.errors import Outage
from setpoint.services.logs import log, log_exception


@contextmanager
def surviving(chore: str) -> Iterator[None]:
    """Logs a failure and goes on: the chore will come round again."""
    try:
        yield
    except Outage as outage:
        log(outage.code, logging.WARNING, chore=chore, cause=outage.cause)
    except Exception:
        log_exception(f"{chore}_failed")


@contextmanager
def repeating(chore: Callable[[], object], seconds: float) -> Iterator[None]:
    stop = Event()

    def loop() -> None:
        while not stop.wait(seconds):
            with surviving(chore.__name__):
                chore()

    thread = Thread(target=loop, name=chore.__name__, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(timeout=5)
