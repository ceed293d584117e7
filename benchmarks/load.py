"""A load generator light enough to share two cores with the server, and an empty FastAPI route to compare with."""

import asyncio
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from socket import create_connection

import httpx
from fastapi import FastAPI

empty_app = FastAPI()


@empty_app.get("/")
async def empty() -> None:
    return None


def _on_the_wire(request: httpx.Request) -> bytes:
    headers = b"".join(b"%s: %s\r\n" % header for header in request.headers.raw)
    return b"%s %s HTTP/1.1\r\n%s\r\n%s" % (
        request.method.encode(),
        request.url.raw_path,
        headers,
        request.read(),
    )


def seconds_per_request(request: httpx.Request, seconds: float = 1.5, connections: int = 16) -> float:
    """The inverse of the throughput, with each connection sending as soon as it is answered."""
    message = _on_the_wire(request)

    async def converse(deadline: float) -> int:
        reader, writer = await asyncio.open_connection(request.url.host, request.url.port)
        answered = 0
        while time.perf_counter() < deadline:
            writer.write(message)
            head = await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"content-length: (\d+)", head)
            assert length and head.startswith(b"HTTP/1.1 200"), head
            await reader.readexactly(int(length[1]))
            answered += 1
        writer.close()
        return answered

    async def measure() -> float:
        start = time.perf_counter()
        counts = await asyncio.gather(*(converse(start + seconds) for _ in range(connections)))
        return (time.perf_counter() - start) / sum(counts)

    return asyncio.run(measure())


@contextmanager
def pending(requests: list[httpx.Request]) -> Iterator[None]:
    """Sends each on a connection of its own, and leaves it waiting."""
    with ExitStack() as lines:
        for request in requests:
            line = lines.enter_context(create_connection((request.url.host, request.url.port)))
            line.sendall(_on_the_wire(request))
        yield
