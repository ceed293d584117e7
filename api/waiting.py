"""Long polls. One poller asks the database about them all; a waiting request holds no connection."""

import asyncio
import time
from contextlib import suppress

from starlette.concurrency import run_in_threadpool

from setpoint.services.background import surviving
from setpoint.services.service import Service
from setpoint.services.store import analyses

# The poller rests a tenth of the newest wait's age: quick jobs are seen at once, and long ones cost little.
_SHORTEST_REST, _LONGEST_REST = 0.004, 0.2


class Waiting:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._waits: dict[asyncio.Event, str] = {}
        self._newest_at = 0.0
        self._arrival = asyncio.Event()
        self._poller: asyncio.Task[None] | None = None

    async def until_ended(self, id: str, seconds: float) -> None:
        """Returns early when the service is stopping."""
        ended = asyncio.Event()
        self._waits[ended] = id
        self._newest_at = time.monotonic()
        self._arrival.set()
        if self._poller is None or self._poller.done():
            self._poller = asyncio.create_task(self._poll())
        try:
            await _wait(ended, seconds)
        finally:
            del self._waits[ended]

    async def _poll(self) -> None:
        while self._waits:
            self._arrival.clear()
            await asyncio.sleep(_SHORTEST_REST)
            waits = dict(self._waits)
            unfinished = await run_in_threadpool(self._unfinished, set(waits.values()))
            for ended, id in waits.items():
                if id not in unfinished or self._service.stopping.is_set():
                    ended.set()
            await _wait(self._arrival, min((time.monotonic() - self._newest_at) / 10, _LONGEST_REST))

    def _unfinished(self, ids: set[str]) -> set[str]:
        with surviving("long_poll"), self._service.database.reading() as connection:
            return analyses.unfinished_among(connection, ids)
        return ids


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
