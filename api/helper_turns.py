"""Requests wait for a helper child on the event loop, so that they use up none of the shared threads."""

from collections.abc import Callable
from typing import TypeVar

from anyio import CapacityLimiter, to_thread

from setpoint.services.service import Service

Value = TypeVar("Value")


class HelperTurns:
    def __init__(self, service: Service) -> None:
        self._helpers = service.helpers
        self._turns = CapacityLimiter(service.settings.helpers)

    async def run(self, work: Callable[[], Value]) -> Value:
        return await to_thread.run_sync(work, limiter=self._turns)

    async def call(self, function: str, *arguments: bytes) -> list[bytes]:
        return await self.run(lambda: self._helpers.call(function, *arguments))
