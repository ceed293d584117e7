"""A line's parts. Each statement follows an index, so none slows as the parts grow."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain, islice
from typing import Any, TypeVar

from pydantic_core import to_json
from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Table,
    bindparam,
    delete,
    insert,
    literal,
    select,
    tuple_,
    update,
)

from setpoint.services.lines.order import START, PartRow, Place
from setpoint.services.spool import Spool
from setpoint.services.store.schema import line_parts

Item = TypeVar("Item")

# An older SQLite takes 999 parameters at most.
_AT_ONCE = 500
_ROWS = select(*line_parts.c[PartRow._fields])
_IN_ORDER = line_parts.c.time, line_parts.c.arrival
_NEWEST_FIRST = line_parts.c.time.desc(), line_parts.c.arrival.desc()
_REWRITE = update(line_parts).filter_by(line=bindparam("of_line"), id=bindparam("of_id"))


def is_after(table: Table, place: Place) -> ColumnElement[bool]:
    return tuple_(table.c.time, table.c.arrival) > tuple_(*map(literal, place))


def _is_before(place: Place) -> ColumnElement[bool]:
    return tuple_(*_IN_ORDER) < tuple_(*map(literal, place))


def with_ids(connection: Connection, line: int, ids: Iterable[str]) -> Iterator[PartRow]:
    for some in batches(ids):
        query = _ROWS.filter_by(line=line).where(line_parts.c.id.in_(some))
        yield from map(PartRow._make, connection.execute(query))


def after(connection: Connection, line: int, place: Place) -> Iterator[PartRow]:
    """In order, a few in memory at a time."""
    query = _ROWS.filter_by(line=line).order_by(*_IN_ORDER).limit(_AT_ONCE)
    while rows := [PartRow(*row) for row in connection.execute(query.where(is_after(line_parts, place)))]:
        yield from rows
        place = rows[-1].place


def before_latest(connection: Connection, line: int, count: int) -> Place:
    """The place that just `count` parts come after, or the start."""
    query = select(*_IN_ORDER).filter_by(line=line).order_by(*_NEWEST_FIRST)
    row = connection.execute(query.offset(count).limit(1)).first()
    return Place(*row) if row else START


def add(connection: Connection, line: int, rows: Iterable[PartRow]) -> None:
    for some in batches(rows):
        connection.execute(insert(line_parts), [row._asdict() | {"line": line} for row in some])


def rewrite(connection: Connection, line: int, rows: Iterable[PartRow]) -> None:
    for some in batches(rows):
        changes = [
            {
                "of_line": line,
                "of_id": row.id,
                "time": row.time,
                "content": row.content,
                "reading": row.reading,
            }
            for row in some
        ]
        connection.execute(_REWRITE, changes)


def remove_oldest(connection: Connection, line: int, count: int, spared: int) -> bool:
    """False, and none go, unless that would leave `spared` parts."""
    query = select(*_IN_ORDER).filter_by(line=line).order_by(*_IN_ORDER).limit(1)
    if connection.execute(query.offset(count + spared - 1)).first() is None:
        return False
    first_kept = Place(*connection.execute(query.offset(count)).one())
    connection.execute(delete(line_parts).filter_by(line=line).where(_is_before(first_kept)))
    return True


def page(connection: Connection, line: int, limit: int, before: Place | None) -> Spool:
    """As JSON, the latest first. The stored texts are joined, not parsed."""
    query = select(line_parts).filter_by(line=line).order_by(*_NEWEST_FIRST).limit(limit + 1)
    if before is not None:
        query = query.where(_is_before(before))
    rows = connection.execute(query).all()
    following = _cursor(rows[limit - 1]) if len(rows) > limit else None
    items = (b"," * bool(at) + _shown(row) for at, row in enumerate(rows[:limit]))
    return Spool(chain([b'{"items":['], items, [b'],"next":%s}' % to_json(following)]))


def _cursor(row: Row[Any]) -> str:
    """With no plus sign, which in a query is a space."""
    return f"{row.time!r}_{row.arrival}".replace("+", "")


def _shown(row: Row[Any]) -> bytes:
    about = {"received_at": datetime.fromtimestamp(row.created_at, UTC), "counted": row.reading is not None}
    return f'{row.content[:-1]},"readings":{row.reading or "[]"},'.encode() + to_json(about)[1:]


def batches(items: Iterable[Item]) -> Iterator[Sequence[Item]]:
    rest = iter(items)
    while some := list(islice(rest, _AT_ONCE)):
        yield some
