"""What datasets, analyses and models share: ids, labels and paged lists."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar
from uuid import uuid4

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, Select, Table, delete, func, insert, select, update

from setpoint.models_core.domain.spec import Record
from setpoint.services.errors import NotFound
from setpoint.services.store import documents
from setpoint.services.store.schema import tags

Item = TypeVar("Item", bound=BaseModel)


@dataclass(frozen=True)
class PageRequest:
    limit: int
    cursor: int | None = None
    tags: Sequence[str] = ()


class Page(Record, Generic[Item]):
    """Each list has a subclass, which gives its type a readable name in generated clients."""

    items: list[Item]
    next: str | None = Field(description="Give this as `cursor` for the next page; null on the last.")

    @classmethod
    def read(cls, connection: Connection, table: Table, query: Select[Any], wanted: PageRequest) -> Self:
        """Newest first. Rows added meanwhile never shift a later page."""
        if wanted.cursor is not None:
            query = query.where(table.c.seq < wanted.cursor)
        for tag in wanted.tags:
            query = query.where(table.c.id.in_(select(tags.c.resource_id).where(tags.c.tag == tag)))
        query = query.add_columns(table.c.seq).order_by(table.c.seq.desc()).limit(wanted.limit + 1)
        items = [row._asdict() for row in connection.execute(query)]
        positions = [item.pop("seq") for item in items]
        following = str(positions[wanted.limit - 1]) if len(items) > wanted.limit else None
        return cls.model_validate({"items": items[: wanted.limit], "next": following})


def new_id() -> str:
    return uuid4().hex


def select_fields(table: Table, record: type[BaseModel]) -> Select[Any]:
    """Selects the columns that bear the names of the record's fields."""
    return select(*(column for column in table.c if column.name in record.model_fields))


def require(connection: Connection, query: Select[Any], what: str, reference: str) -> Row[Any]:
    if (row := connection.execute(query).first()) is None:
        raise NotFound(what, reference)
    return row


def add(connection: Connection, table: Table, id: str, labels: Mapping[str, str], **values: Any) -> None:
    connection.execute(insert(table).values(id=id, labels=labels, **values))
    _add_tags(connection, id, labels)


def relabel(connection: Connection, table: Table, id: str, labels: Mapping[str, str]) -> None:
    connection.execute(update(table).where(table.c.id == id).values(labels=labels))
    connection.execute(delete(tags).where(tags.c.resource_id == id))
    _add_tags(connection, id, labels)


def _add_tags(connection: Connection, id: str, labels: Mapping[str, str]) -> None:
    if labelled := {f"{key}:{value}" for key, value in labels.items()}:
        connection.execute(insert(tags), [{"resource_id": id, "tag": tag} for tag in labelled])


def lock(connection: Connection, table: Table, what: str, id: str, shared: bool = False) -> None:
    """Until the commit. Who starts to use a resource takes a shared lock, and who deletes it a sole one."""
    query = select(table.c.id).where(table.c.id == id).with_for_update(read=shared, key_share=shared)
    require(connection, query, what, id)


def remove(connection: Connection, table: Table, what: str, id: str) -> None:
    if not connection.execute(delete(table).where(table.c.id == id)).rowcount:
        raise NotFound(what, id)
    connection.execute(delete(tags).where(tags.c.resource_id == id))
    documents.remove(connection, id)


def count_by_status(connection: Connection, table: Table) -> dict[str, int]:
    return dict(connection.execute(select(table.c.status, func.count()).group_by(table.c.status)).all())
