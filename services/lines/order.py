"""The order in which a line's parts count, and the rows that pass between the store and a child."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from setpoint.services.spool import Payload, lines_of

# A part counts if no more than this many have overtaken it.
HORIZON = 1000
# The state is kept after every so many parts, back to the horizon. A late part is replayed from the last before it.
CHECKPOINT_PARTS = 200
# How many of its latest parts a line learns from again when its model or settings change.
REPLAYED_PARTS = 5000


class Place(NamedTuple):
    """`time` is in seconds since 1970; a part without one takes the latest so far. `arrival` counts from 1."""

    time: float
    arrival: float


START = Place(-1e300, 0)


class Mark(NamedTuple):
    """Where a state stands: after `counted` parts, the last of them at this time and arrival."""

    counted: int
    time: float
    arrival: float

    @property
    def place(self) -> Place:
        return Place(self.time, self.arrival)


class PartRow(NamedTuple):
    """`content` and `reading` are JSON. A part that has moved nothing has no reading."""

    id: str
    time: float
    arrival: int
    content: str
    reading: str | None = None

    @property
    def place(self) -> Place:
        return Place(self.time, self.arrival)


def oldest_checkpoint(counted: int) -> int:
    """The count of the oldest one that a line of `counted` parts needs."""
    return (counted - HORIZON) // CHECKPOINT_PARTS * CHECKPOINT_PARTS


def packed(rows: Iterable[Iterable[Any]]) -> Iterator[bytes]:
    """A line of JSON for each, so that the API holds only a few at a time."""
    return (to_json(list(row)) + b"\n" for row in rows)


def unpacked(rows: Payload) -> Iterator[Any]:
    return map(from_json, lines_of(rows))


def part_rows(rows: Payload) -> Iterator[PartRow]:
    return map(PartRow._make, unpacked(rows))
