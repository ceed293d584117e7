"""Whatever has a size that users decide is kept in small pieces: tables, requests, results and models.

No process then needs a whole one in memory to pass it on, and no row is too large for `pg_dump`.
Every piece but the last is full, so a reader can tell the end from a deletion under way.
"""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Literal

from sqlalchemy import Connection, bindparam, delete, insert, select

from setpoint.services.errors import NotFound
from setpoint.services.spool import CHUNK_BYTES, Payload, Spool, chunks_of
from setpoint.services.store.schema import pieces

Name = Literal["table", "details", "request", "outcome", "model", "trial"]

_OWNERS = {"table": "dataset", "details": "dataset", "request": "analysis", "outcome": "analysis"}
# Part of the stored format.
_PIECE_BYTES = 2**18
assert _PIECE_BYTES == CHUNK_BYTES
_AT_ONCE = 8
_SOME_PIECES = (
    select(pieces.c.data)
    .where(pieces.c.owner_id == bindparam("id"), pieces.c.name == bindparam("name"))
    .where(pieces.c.position.between(bindparam("first"), bindparam("last")))
    .order_by(pieces.c.position)
)


def add(connection: Connection, id: str, name: Name, content: Payload) -> None:
    numbered = enumerate(chain(chunks_of(content), [] if len(content) % _PIECE_BYTES else [b""]))
    while some := list(islice(numbered, _AT_ONCE)):
        rows = [{"owner_id": id, "name": name, "position": position, "data": data} for position, data in some]
        connection.execute(insert(pieces), rows)


def read(connection: Connection, id: str, name: Name, start: int = 0, stop: int = 2**48) -> Iterator[bytes]:
    """The bytes from `start` up to `stop`, a piece at a time."""
    final = (stop - 1) // _PIECE_BYTES
    for first in range(start // _PIECE_BYTES, final + 1, _AT_ONCE):
        last = min(first + _AT_ONCE - 1, final)
        found = connection.scalars(_SOME_PIECES, {"id": id, "name": name, "first": first, "last": last}).all()
        for position, data in enumerate(found, first):
            offset = position * _PIECE_BYTES
            yield data[max(start - offset, 0) : stop - offset]
            if len(data) < _PIECE_BYTES:
                return
        if len(found) <= last - first:
            raise NotFound(_OWNERS.get(name, name), id)


def spooled(connection: Connection, id: str, name: Name, *span: int) -> Spool:
    return Spool(read(connection, id, name, *span))


def remove(connection: Connection, id: str) -> None:
    connection.execute(delete(pieces).where(pieces.c.owner_id == id))
