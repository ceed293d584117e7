"""Request bodies. A large one waits its turn on disk; past a few for each key, the rest wait in their sockets."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message

from setpoint.api.lanes import Turns
from setpoint.models_core.domain.notices import InputError
from setpoint.services.spool import CHUNK_BYTES, Payload, Spool, no_temporary_space

# A sender that stalls must not keep its turn.
_PATIENCE_SECONDS = 60


class Bodies:
    def __init__(self, helpers: int) -> None:
        # One with each helper, and the next one ready.
        self._disk_turns = Turns(2 * helpers)

    @asynccontextmanager
    async def received(self, request: Request) -> AsyncIterator[Payload]:
        chunks = _impatient(request).stream()
        start = await _some(chunks)
        if len(start) <= CHUNK_BYTES:
            yield start
            return
        async with self._disk_turns.taken(request):
            body, more = Spool(), start
            while more:
                await run_in_threadpool(body.extend, [more])
                more = await _some(chunks)
            yield body

    @asynccontextmanager
    async def received_file(self, request: Request) -> AsyncIterator[tuple[Payload, str | None]]:
        """The body, or the one file of a form with its name."""
        if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            async with self.received(request) as body:
                yield body, None
            return
        async with self._disk_turns.taken(request), AsyncExitStack() as open_files:
            try:
                form = await open_files.enter_async_context(
                    _impatient(request).form(max_files=8, max_fields=8)
                )
            except OSError as error:
                raise no_temporary_space(error) from error
            match form.multi_items():
                case [(_, UploadFile() as file)]:
                    yield Spool(file=file.file), (file.filename or "").replace("\0", "")[:200]
                case _:
                    raise InputError(
                        "invalid_form",
                        "The form must hold one file and nothing else. Put options in the query.",
                    )


async def _some(chunks: AsyncIterator[bytes]) -> bytes:
    """More than a spool's chunk, unless the body ends first."""
    some = bytearray()
    async for chunk in chunks:
        some += chunk
        if len(some) > CHUNK_BYTES:
            break
    return bytes(some)


def _impatient(request: Request) -> Request:
    async def receive() -> Message:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return await request.receive()
        except TimeoutError:
            raise ClientDisconnect from None

    return Request(request.scope, receive)
