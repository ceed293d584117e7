"""The parent's side: one child process, and the watch kept on each call to it."""

import logging
import math
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from threading import Thread

import psutil

from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.progress import Progress, silent
from setpoint.services.children import ONE_THREAD, wire
from setpoint.services.errors import Outage
from setpoint.services.logs import log
from setpoint.services.settings import MEGABYTE
from setpoint.services.spool import Payload, no_temporary_space

_Message = tuple[str, list[Payload]]

_LOOK_SECONDS = 0.05
# With the usual 64 kB, a large upload costs thousands of context switches.
_PIPE_BYTES = 2**18
# Linux ends a child when the *thread* that started it ends, so one lasting thread starts them all.
_launcher = ThreadPoolExecutor(1, "launcher")


class ChildDied(Exception):
    """The process ended without an answer; the same call may succeed in another."""


class Defect(Exception):
    """The function raised an error that no input should cause. The log has its traceback."""


class Overran(Exception):
    """The call was taken for a quick one, and is not."""


@dataclass(frozen=True)
class Allowance:
    """Past `cpu_seconds`, which a busy machine does not use up, a call raises Overran."""

    seconds: float
    megabytes: int
    cpu_seconds: float = math.inf

    def out_of_time(self) -> InputError:
        return InputError(
            "time_limit",
            f"Stopped at the time limit of {self.seconds:g} s. Ask for less, or have the limit raised.",
        )

    def out_of_memory(self) -> InputError:
        return InputError(
            "memory_limit",
            f"Stopped at the memory limit of {self.megabytes} MB. Use less data, or have the limit raised.",
        )


class Child:
    """One that is not `urgent` runs at a lower priority, so that busy cores do not slow the API's answers."""

    def __init__(self, urgent: bool) -> None:
        self._process = _launcher.submit(_launch).result()
        assert self._process.stdin and self._process.stdout
        self._calls, self._answers = self._process.stdin, self._process.stdout
        try:
            # On Windows the process that was started is only a launcher, so the child gives its own id.
            self._usage = psutil.Process(int(wire.receive(self._answers, wire.whole)[1][0]))
        except (EOFError, psutil.Error):
            self.kill()
            raise ChildDied("it did not start") from None
        if not urgent:
            with suppress(psutil.Error):
                self._usage.nice(_lower_priority())

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def megabytes(self) -> float:
        try:
            return self._usage.memory_info().rss / MEGABYTE
        except psutil.Error:
            return 0

    @property
    def _cpu_seconds(self) -> float:
        try:
            return sum(self._usage.cpu_times()[:2])
        except psutil.Error:
            return 0

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in (self._calls, self._answers):
            with suppress(OSError):
                pipe.close()

    def call(
        self, function: str, arguments: Sequence[Payload], allowance: Allowance, watch: Progress = silent
    ) -> list[Payload]:
        """`watch` gets the progress many times a second; whatever it raises kills the child."""
        messages: SimpleQueue[_Message] = SimpleQueue()
        Thread(target=self._converse, args=(function, arguments, messages), daemon=True).start()
        try:
            tag, parts = self._supervise(messages, allowance, watch)
        except BaseException:
            self.kill()
            raise
        if tag == "refused":
            raise InputError(*(bytes(part).decode() for part in parts))
        if tag == "broken":
            log("defect", logging.ERROR, function=function, traceback=bytes(parts[0]).decode())
            raise Defect
        return parts

    def _converse(self, function: str, arguments: Sequence[Payload], messages: SimpleQueue[_Message]) -> None:
        """Pipes block, and Windows cannot poll them, so this has a thread of its own."""
        try:
            wire.send(self._calls, function, *arguments)
            while (message := wire.receive(self._answers, wire.spooled))[0] == "progress":
                messages.put(message)
            messages.put(message)
        except (EOFError, OSError, ValueError):
            messages.put(("died", []))
        except Outage as outage:
            messages.put(("unspooled", [outage.cause.encode()]))

    def _supervise(self, messages: SimpleQueue[_Message], allowance: Allowance, watch: Progress) -> _Message:
        deadline, progress = time.monotonic() + allowance.seconds, 0.0
        cpu_deadline = None
        while True:
            try:
                tag, parts = messages.get(timeout=_LOOK_SECONDS)
            except Empty:
                tag, parts = "silent", []
            if tag in ("done", "refused", "broken"):
                return tag, parts
            if tag == "died":
                raise ChildDied(f"exit code {self._process.wait()}")
            if tag == "unspooled":
                raise no_temporary_space(bytes(parts[0]).decode())
            if tag == "exhausted" or self.megabytes > allowance.megabytes:
                raise allowance.out_of_memory()
            if time.monotonic() > deadline:
                raise allowance.out_of_time()
            # Counted from the first look, which most calls never reach.
            cpu_deadline = cpu_deadline or self._cpu_seconds + allowance.cpu_seconds
            if self._cpu_seconds > cpu_deadline:
                raise Overran
            if tag == "progress":
                progress = min(max(progress, float(bytes(parts[0]))), 1.0)
            watch(progress)


def _lower_priority() -> int:
    if sys.platform == "win32":
        return psutil.BELOW_NORMAL_PRIORITY_CLASS
    return min(psutil.Process().nice() + 5, 19)


def _launch() -> subprocess.Popen[bytes]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SETPOINT_")}
    return subprocess.Popen(
        # -P: a folder named `setpoint` in the working directory must not shadow ours.
        [sys.executable, "-P", "-m", "setpoint.services.children.main"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pipesize=_PIPE_BYTES,
        env=environment | ONE_THREAD,
    )
