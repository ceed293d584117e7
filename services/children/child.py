"""The parent's side: one child process, and the watch kept on each call to it."""

import logging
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
from setpoint.services.logs import log
from setpoint.services.settings import MEGABYTE

_LOOK_SECONDS = 0.05
# With the usual 64 kB, a large upload costs thousands of context switches.
_PIPE_BYTES = 2**18
# Linux ends a child when the *thread* that started it ends, so one lasting thread starts them all.
_launcher = ThreadPoolExecutor(1, "launcher")


class ChildDied(Exception):
    """The process ended without an answer; the same call may succeed in another."""


class Defect(Exception):
    """The function raised an error that no input should cause. The log has its traceback."""


@dataclass(frozen=True)
class Allowance:
    seconds: float
    megabytes: int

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
    def __init__(self) -> None:
        self._process = _launcher.submit(_launch).result()
        assert self._process.stdin and self._process.stdout
        self._calls, self._answers = self._process.stdin, self._process.stdout
        try:
            # On Windows the process that was started is only a launcher, so the child gives its own id.
            self._usage = psutil.Process(int(wire.receive(self._answers)[1][0]))
        except (EOFError, psutil.Error):
            self.kill()
            raise ChildDied("it did not start") from None

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def megabytes(self) -> float:
        try:
            return self._usage.memory_info().rss / MEGABYTE
        except psutil.Error:
            return 0

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in (self._calls, self._answers):
            with suppress(OSError):
                pipe.close()

    def call(
        self, function: str, arguments: Sequence[bytes], allowance: Allowance, watch: Progress = silent
    ) -> list[bytes]:
        """`watch` gets the progress many times a second; whatever it raises kills the child."""
        messages: SimpleQueue[wire.Message] = SimpleQueue()
        Thread(target=self._converse, args=(function, arguments, messages), daemon=True).start()
        try:
            tag, parts = self._supervise(messages, allowance, watch)
        except BaseException:
            self.kill()
            raise
        if tag == "refused":
            raise InputError(*(part.decode() for part in parts))
        if tag == "broken":
            log("defect", logging.ERROR, function=function, traceback=parts[0].decode())
            raise Defect
        return parts

    def _converse(
        self, function: str, arguments: Sequence[bytes], messages: SimpleQueue[wire.Message]
    ) -> None:
        """Pipes block, and Windows cannot poll them, so this has a thread of its own."""
        try:
            wire.send(self._calls, function, *arguments)
            while (message := wire.receive(self._answers))[0] == "progress":
                messages.put(message)
            messages.put(message)
        except (EOFError, OSError, ValueError):
            messages.put(("died", []))

    def _supervise(
        self, messages: SimpleQueue[wire.Message], allowance: Allowance, watch: Progress
    ) -> wire.Message:
        deadline, progress = time.monotonic() + allowance.seconds, 0.0
        while True:
            try:
                tag, parts = messages.get(timeout=_LOOK_SECONDS)
            except Empty:
                tag, parts = "silent", []
            if tag in ("done", "refused", "broken"):
                return tag, parts
            if tag == "died":
                raise ChildDied(f"exit code {self._process.wait()}")
            if tag == "exhausted" or self.megabytes > allowance.megabytes:
                raise allowance.out_of_memory()
            if time.monotonic() > deadline:
                raise allowance.out_of_time()
            if tag == "progress":
                progress = min(max(progress, float(parts[0])), 1.0)
            watch(progress)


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
