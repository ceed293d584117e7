"""A few warm children. The first starts at once, the others when there is work for them."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition, Thread

from setpoint.models_core.domain.notices import InputError
from setpoint.services.children.child import Allowance, Child, ChildDied, Defect
from setpoint.services.logs import log

_WARM_UP = Allowance(seconds=600, megabytes=4096)
# A process starts to serve after this long, even if its first child is not ready.
_PATIENCE_SECONDS = 120
# A child that keeps this much more memory than it started with is replaced.
_BLOAT_MEGABYTES = 500


class PoolClosed(Exception):
    pass


class ChildPool:
    """`warm_up` names the function that each new child calls before it is lent out.

    With `spare`, one more is warmed once all are lent, to stand in at once for one that is killed.
    """

    def __init__(self, size: int, warm_up: str, spare: bool = False, urgent: bool = False) -> None:
        self._size = size
        self._spare = spare
        self._urgent = urgent
        self._warm_up = warm_up
        self._change = Condition()
        self._idle: list[Child] = []
        self._warm_megabytes = 0.0
        self._count = self._starting = self._waiting = 0
        self._closed = False
        with self._change:
            self._add_child()

    @property
    def awaited(self) -> bool:
        """Someone waits for a child to start."""
        return self._waiting > 0

    def wait_until_warm(self) -> None:
        with self._change:
            self._change.wait_for(lambda: self._count > self._starting, _PATIENCE_SECONDS)

    @contextmanager
    def borrow(self) -> Iterator[Child]:
        """Waits for whichever child is free first, be it an old one or a new one."""
        child = self._take()
        try:
            yield child
        finally:
            self._put_back(child)

    def close(self) -> None:
        with self._change:
            self._closed = True
            while self._idle:
                self._idle.pop().kill()
            self._change.notify_all()

    def _take(self) -> Child:
        with self._change:
            while not self._closed:
                if self._idle:
                    if (child := self._idle.pop()).alive:
                        if self._spare and self._count == self._size and not (self._idle or self._starting):
                            self._add_child()
                        return child
                    self._replace(child)
                    continue
                self._waiting += 1
                if self._count < self._size and self._starting < self._waiting:
                    self._add_child()
                self._change.wait()
                self._waiting -= 1
        raise PoolClosed

    def _put_back(self, child: Child) -> None:
        with self._change:
            if child.alive and not self._closed and child.megabytes < self._warm_megabytes + _BLOAT_MEGABYTES:
                self._idle.append(child)
                self._change.notify_all()
            else:
                self._replace(child)

    def _replace(self, child: Child) -> None:
        child.kill()
        self._count -= 1
        if not self._closed:
            self._add_child()

    def _add_child(self) -> None:
        self._count += 1
        self._starting += 1
        Thread(target=self._start_child, daemon=True).start()

    def _start_child(self) -> None:
        while not self._closed:
            if child := self._warm_child():
                with self._change:
                    self._starting -= 1
                    self._warm_megabytes = child.megabytes
                    self._put_back(child)
                return
            time.sleep(1)

    def _warm_child(self) -> Child | None:
        try:
            child = Child(self._urgent)
            child.call(self._warm_up, [], _WARM_UP)
        except (ChildDied, OSError) as error:
            log("child_not_started", logging.ERROR, cause=str(error))
            return None
        except (Defect, InputError):
            # A cold child can still serve every job that does not share the fault.
            log("child_not_warmed", logging.ERROR)
        return child
