"""The alarms that a line has raised. One that a replay no longer raises stays on record, as superseded."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, func, insert, select, update

from setpoint.models_core.domain.spec import Record
from setpoint.models_core.lines.specs import Alarm
from setpoint.services.lines.order import Place
from setpoint.services.store.line_parts import is_after
from setpoint.services.store.resources import Page, PageRequest, select_fields
from setpoint.services.store.schema import line_alarms, lines

Content = dict[str, Any]


class AlarmRecord(Record):
    alarm: Alarm
    model_id: str = Field(description="The model that raised it.")
    announced: bool = Field(description="False if it was found among old parts, when the line was changed.")
    superseded: bool = Field(description="Late or corrected parts, or a change to the line, took it back.")
    created_at: datetime


class AlarmPage(Page[AlarmRecord]):
    """Alarms, the last raised first."""


def replace_after(
    connection: Connection,
    line: int,
    model_id: str,
    place: Place,
    raised: Iterable[tuple[float, int, Content]],
    announced: bool,
) -> list[Content]:
    """`raised` are all the alarms after `place`, each with its part's time and arrival. Gives the new ones."""
    query = select(line_alarms).filter_by(line=line, superseded=False).where(is_after(line_alarms, place))
    earlier = {_identity(row.model_id, row.content): row.seq for row in connection.execute(query)}
    new = []
    for time, arrival, content in raised:
        values = {"time": time, "arrival": arrival, "content": content}
        if seq := earlier.pop(_identity(model_id, content), None):
            connection.execute(update(line_alarms).filter_by(seq=seq).values(values))
        else:
            about = {"line": line, "model_id": model_id, "code": content["code"], "announced": announced}
            connection.execute(insert(line_alarms), values | about)
            new.append(content)
    for seq in earlier.values():
        connection.execute(update(line_alarms).filter_by(seq=seq).values(superseded=True))
    return new


def _identity(model_id: str, content: Content) -> tuple[Any, ...]:
    return model_id, content["code"], content["part"], content["response"]


def latest(connection: Connection, line: int, model_id: str, count: int) -> list[Content]:
    """Under this model, in the order of their parts."""
    alarm = line_alarms.c
    query = select(alarm.content).filter_by(line=line, model_id=model_id, superseded=False)
    newest_first = query.order_by(alarm.time.desc(), alarm.arrival.desc()).limit(count)
    return list(connection.scalars(newest_first.order_by(alarm.seq.desc())))[::-1]


def page(connection: Connection, line: int, wanted: PageRequest) -> AlarmPage:
    query = select_fields(line_alarms, AlarmRecord).add_columns(line_alarms.c.content.label("alarm"))
    return AlarmPage.read(connection, line_alarms, query.where(line_alarms.c.line == line), wanted)


def announced_counts(connection: Connection) -> dict[tuple[str, str], int]:
    """By the line's name and the code."""
    kind = lines.c.name, line_alarms.c.code
    query = select(*kind, func.count()).join_from(line_alarms, lines).where(line_alarms.c.announced)
    return {(name, code): count for name, code, count in connection.execute(query.group_by(*kind))}
