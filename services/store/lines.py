"""Lines, with their present state and the earlier ones that a late part is replayed from."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, Row, bindparam, delete, insert, select, update

from setpoint.models_core.domain.spec import Record
from setpoint.services.lines.order import Mark, oldest_checkpoint
from setpoint.services.store import audit
from setpoint.services.store.audit import Caller
from setpoint.services.store.resources import Page, PageRequest, new_id, require, select_fields
from setpoint.services.store.schema import line_checkpoints, lines

_BY_NAME = lines.c.name == bindparam("name")
_WHOLE = select(lines).where(_BY_NAME)
_REVISION = select(lines.c.revision).where(_BY_NAME)


class Overtaken(Exception):
    """Another process changed the line since it was read."""


class LineSummary(Record):
    name: str
    model_id: str
    part_count: int = Field(description="The parts stored, each id once.")
    uncounted: int = Field(description="Those that moved nothing: too late, or unfit for a later model.")
    standing: list[str] = Field(description="The codes of the alarms that stand now.")
    simulated: bool
    webhook: str | None
    created_at: datetime
    last_part_at: datetime | None = Field(description="When a new part last came.")


class LinePage(Page[LineSummary]):
    """Lines, newest first."""


def find(connection: Connection, name: str) -> Row[Any]:
    return require(connection, _WHOLE.params(name=name), "line", name)


def number_of(connection: Connection, name: str) -> int:
    """What the line's parts and alarms refer to it by."""
    return require(connection, select(lines.c.seq).filter_by(name=name), "line", name).seq


def summary(line: Row[Any]) -> LineSummary:
    return LineSummary(**{name: getattr(line, name) for name in LineSummary.model_fields})


def summaries(connection: Connection) -> list[LineSummary]:
    return [summary(line) for line in connection.execute(select_fields(lines, LineSummary))]


def page(connection: Connection, wanted: PageRequest) -> LinePage:
    return LinePage.read(connection, lines, select_fields(lines, LineSummary), wanted)


def lock(connection: Connection, name: str) -> None:
    connection.execute(_REVISION.with_for_update(), {"name": name})


def require_unchanged(connection: Connection, line: Row[Any]) -> None:
    """Several reads agree with each other only if this passes after the last."""
    if connection.scalar(_REVISION, {"name": line.name}) != line.revision:
        raise Overtaken


def add(connection: Connection, name: str, **values: Any) -> Row[Any]:
    connection.execute(insert(lines).values(name=name, revision=new_id(), **values))
    return find(connection, name)


def change(connection: Connection, line: Row[Any], **values: Any) -> None:
    """Comes first in a transaction that changes anything of the line, and locks it until the commit."""
    as_read = update(lines).filter_by(seq=line.seq, revision=line.revision)
    if not connection.execute(as_read.values(revision=new_id(), **values)).rowcount:
        raise Overtaken


def remove(connection: Connection, caller: Caller, name: str) -> None:
    lock(connection, name)
    line = find(connection, name)
    connection.execute(delete(lines).filter_by(seq=line.seq))
    audit.record(connection, caller, "line.deleted", name, f"{line.part_count} parts")


def checkpoint_marks(connection: Connection, line: int) -> list[Mark]:
    """Oldest first. The oldest is the horizon."""
    query = select(*line_checkpoints.c[Mark._fields]).filter_by(line=line).order_by("counted")
    return [Mark(*row) for row in connection.execute(query)]


def checkpoint_state(connection: Connection, line: int, mark: Mark) -> bytes:
    state = connection.scalar(select(line_checkpoints.c.state).filter_by(line=line, counted=mark.counted))
    if state is None:
        raise Overtaken
    return state


def replace_checkpoints(
    connection: Connection, line: int, after: int, counted: int, new: Iterable[tuple[Mark, bytes]]
) -> None:
    """Those past the count `after` give way to the new ones, and those behind the horizon of `counted` go."""
    count = line_checkpoints.c.counted
    stale = (count > after) | (count < oldest_checkpoint(counted))
    connection.execute(delete(line_checkpoints).filter_by(line=line).where(stale))
    for mark, state in new:
        connection.execute(insert(line_checkpoints), mark._asdict() | {"line": line, "state": state})
