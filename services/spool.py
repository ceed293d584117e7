"""Bytes of any size that pass through a process without filling its memory."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from tempfile import SpooledTemporaryFile
from typing import IO

from setpoint.services.errors import Outage

CHUNK_BYTES = 2**18


class Spool:
    """Kept in memory up to one chunk, and past that in a nameless temporary file. Written first, then read."""

    def __init__(self, chunks: Iterable[bytes] = (), file: IO[bytes] | None = None) -> None:
        self._file = file or SpooledTemporaryFile(CHUNK_BYTES)  # noqa: SIM115
        self._size = self._file.seek(0, 2)
        self.extend(chunks)

    def __len__(self) -> int:
        return self._size

    def __bytes__(self) -> bytes:
        self._file.seek(0)
        return self._file.read()

    def __del__(self) -> None:
        with suppress(OSError):
            self._file.close()

    def extend(self, chunks: Iterable[bytes]) -> None:
        for chunk in chunks:
            try:
                self._size += self._file.write(chunk)
                self._file.flush()
            except OSError as error:
                raise no_temporary_space(error) from error

    def chunks(self) -> Iterator[bytes]:
        """All but the last are full."""
        self._file.seek(0)
        while chunk := self._file.read(CHUNK_BYTES):
            yield chunk

    def lines(self) -> Iterator[bytes]:
        self._file.seek(0)
        return iter(self._file)


Payload = bytes | Spool


def chunks_of(payload: Payload) -> Iterator[bytes]:
    if isinstance(payload, Spool):
        return payload.chunks()
    return (payload[start : start + CHUNK_BYTES] for start in range(0, len(payload), CHUNK_BYTES))


def lines_of(payload: Payload) -> Iterator[bytes]:
    return payload.lines() if isinstance(payload, Spool) else iter(BytesIO(payload))


def is_small(*payloads: Payload) -> bool:
    return sum(map(len, payloads)) <= CHUNK_BYTES


def sha256_of(payload: Payload) -> bytes:
    digest = hashlib.sha256()
    for chunk in chunks_of(payload):
        digest.update(chunk)
    return digest.digest()


def no_temporary_space(cause: object) -> Outage:
    return Outage("disk_full", "The disk of the temporary folder is full, or cannot be written.", cause)
