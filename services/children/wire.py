"""Messages between a child and its parent: a tag and some byte strings, each led by its length."""

from collections.abc import Callable
from struct import Struct
from typing import IO, TypeVar

from setpoint.services.spool import CHUNK_BYTES, Payload, Spool

Part = TypeVar("Part")

_LENGTH = Struct("<Q")


def send(pipe: IO[bytes], tag: str, *parts: Payload) -> None:
    pipe.write(_LENGTH.pack(len(parts) + 1))
    for part in (tag.encode(), *parts):
        pipe.write(_LENGTH.pack(len(part)))
        pipe.writelines(part.chunks() if isinstance(part, Spool) else [part])
    pipe.flush()


def receive(pipe: IO[bytes], read: Callable[[IO[bytes], int], Part]) -> tuple[str, list[Part]]:
    """`read` is `whole` or `spooled`. Raises EOFError once the other side has gone."""
    count = _length(pipe) - 1
    tag = whole(pipe, _length(pipe)).decode()
    return tag, [read(pipe, _length(pipe)) for _ in range(count)]


def whole(pipe: IO[bytes], size: int) -> bytes:
    if len(data := pipe.read(size)) < size:
        raise EOFError
    return data


def spooled(pipe: IO[bytes], size: int) -> Payload:
    if size <= CHUNK_BYTES:
        return whole(pipe, size)
    return Spool(whole(pipe, min(CHUNK_BYTES, size - start)) for start in range(0, size, CHUNK_BYTES))


def _length(pipe: IO[bytes]) -> int:
    return _LENGTH.unpack(whole(pipe, _LENGTH.size))[0]
