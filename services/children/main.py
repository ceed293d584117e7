"""The child's side: calls the functions that its parent names, one at a time, and dies with its parent."""

import ctypes
import os
import signal
import sys
import time
import traceback
from pkgutil import resolve_name
from queue import SimpleQueue
from threading import Lock, Thread
from typing import IO

from setpoint.models_core.domain.notices import InputError
from setpoint.services.children import wire

_PR_SET_PDEATHSIG = 1
_PROGRESS_SECONDS = 0.05


class Parent:
    def __init__(self) -> None:
        # The pipes move off the standard streams, where a library's print would corrupt them.
        calls, self._answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.calls: SimpleQueue[tuple[str, list[bytes]]] = SimpleQueue()
        self._sending = Lock()
        self._reported_at = 0.0
        Thread(target=self._listen, args=(calls,), daemon=True).start()

    def send(self, tag: str, *parts: bytes) -> None:
        with self._sending:
            wire.send(self._answers, tag, *parts)

    def report(self, fraction: float) -> None:
        if (now := time.monotonic()) - self._reported_at >= _PROGRESS_SECONDS:
            self._reported_at = now
            self.send("progress", str(float(fraction)).encode())

    def _listen(self, calls: IO[bytes]) -> None:
        try:
            while True:
                self.calls.put(wire.receive(calls, wire.whole))
        finally:
            os._exit(0)


def answer(parent: Parent, function: str, arguments: list[bytes]) -> None:
    try:
        parent.send("done", *resolve_name(function)(parent.report, *arguments))
    except InputError as error:
        parent.send("refused", error.code.encode(), error.detail.encode(errors="replace"))
    except MemoryError:
        parent.send("exhausted")
    except Exception:
        parent.send("broken", traceback.format_exc().encode(errors="replace"))


def main() -> None:
    # Ctrl-C reaches the whole process group; the parent decides what happens to the job.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":
        # The listening thread cannot notice a dead parent while native code holds the interpreter.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    parent = Parent()
    parent.send("started", str(os.getpid()).encode())
    while True:
        answer(parent, *parent.calls.get())


if __name__ == "__main__":
    main()
