"""Messages between a child and its parent: a tag and some byte strings, each led by its length."""

from struct import Struct
from typing import IO

Message = tuple[str, list[bytes]]

_LENGTH = Struct("<Q")


def send(pipe: IO[bytes], tag: str, *parts: bytes) -> None:
    pipe.write(_LENGTH.pack(len(parts) + 1))
    for part in (tag.encode(), *parts):
        pipe.write(_LENGTH.pack(len(part)))
        pipe.write(part)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Message:
    """Raises EOFError once the other side has gone."""
    tag, *parts = (_read(pipe, _length(pipe)) for _ in range(_length(pipe)))
    return tag.decode(), parts


def _length(pipe: IO[bytes]) -> int:
    return _LENGTH.unpack(_read(pipe, _LENGTH.size))[0]


def _read(pipe: IO[bytes], size: int) -> bytes:
    if len(data := pipe.read(size)) < size:
        raise EOFError
    return data
