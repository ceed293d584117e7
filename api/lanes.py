"""Where requests wait for a child. Small work never waits behind large work, nor one key behind another's crowd."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from contextvars import copy_context
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request

from setpoint.services.children.pool import ChildPool
from setpoint.services.errors import Busy
from setpoint.services.helpers import BRIEF_HELPERS, LINE_HELPERS, Helper
from setpoint.services.service import Service
from setpoint.services.settings import Settings

Value = TypeVar("Value")

# Each holds a connection, and up to a chunk of its body.
MOST_WAITING = 200


class Turns:
    """Each key, or each other kind of `holder`, may hold `size` turns at once."""

    def __init__(self, size: int, holder: str = "key") -> None:
        self._holder = holder
        self._turns: defaultdict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(size))
        self._present: Counter[str] = Counter()

    def taken(self, request: Request) -> AbstractAsyncContextManager[None]:
        return self.taken_by(request.scope["caller"].name)

    @asynccontextmanager
    async def taken_by(self, key: str) -> AsyncIterator[None]:
        if self._present[key] >= MOST_WAITING:
            raise Busy(
                "too_many_requests",
                f"This {self._holder} has {MOST_WAITING} requests waiting. Send fewer at once.",
            )
        self._present[key] += 1
        try:
            async with self._turns[key]:
                yield
        finally:
            self._present[key] -= 1
            if not self._present[key]:
                del self._present[key], self._turns[key]


class Lane:
    """Runs `size` pieces of work at once. A key queues no more than that, so the keys take turns."""

    def __init__(self, pool: ChildPool, size: int, settings: Settings) -> None:
        self._pool = pool
        self._settings = settings
        self._turns = Turns(size)
        self._threads = ThreadPoolExecutor(size, "lane")

    async def run(self, request: Request, work: Callable[[Helper], Value]) -> Value:
        async with self._turns.taken(request):
            return await self.run_next(work)

    async def run_next(self, work: Callable[[Helper], Value]) -> Value:
        """On no key's turn. If this is cancelled, the work never starts or its child is killed."""
        helper = Helper(self._pool, self._settings)
        try:
            return await asyncio.wrap_future(self._threads.submit(copy_context().run, work, helper))
        finally:
            helper.abandoned.set()


class Lanes:
    def __init__(self, service: Service) -> None:
        settings, helpers = service.settings, service.helpers
        self.bulk = Lane(helpers.general, settings.helpers, settings)
        self.brief = Lane(helpers.general, BRIEF_HELPERS, settings)
        self.quick_predictions = Lane(helpers.predicting, 1, settings)
        self.other_predictions = Lane(helpers.predicting, 1, settings)
        self.lines = Lane(helpers.predicting, LINE_HELPERS, settings)
        # Changes to one line wait here, in order of arrival, so that they hold no place in a lane meanwhile.
        self.line_turns = Turns(1, "line")

    def for_size(self, small: bool) -> Lane:
        return self.brief if small else self.bulk


async def while_wanted(request: Request, work: Awaitable[Value]) -> Value:
    """Cancels the work if its caller hangs up. Only for work that changes nothing, once the body has been read."""

    async def hang_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, listening = asyncio.ensure_future(work), asyncio.create_task(hang_up())
    try:
        await asyncio.wait([working, listening], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            await listening
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        listening.cancel()
