"""Datasets, which never change. The table is in the database, so that API and workers share no disk."""

from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, Row, Select, select

from setpoint.models_core.domain.notices import Notice
from setpoint.models_core.domain.spec import Record
from setpoint.services.records import BlockIndex
from setpoint.services.spool import Payload, Spool
from setpoint.services.store import analyses, audit, documents, resources
from setpoint.services.store.audit import Caller
from setpoint.services.store.resources import Page, PageRequest, require, select_fields
from setpoint.services.store.schema import datasets
from setpoint.services.tables import Column, Reading
from setpoint.services.tables.plan_line import SheetPlan


class DatasetSummary(Record):
    id: str
    name: str
    row_count: int
    column_count: int
    sha256: str = Field(description="Hash of the table as it was read.")
    labels: dict[str, str]
    created_at: datetime


class Dataset(DatasetSummary):
    columns: list[Column]
    reading: Reading
    notices: list[Notice]
    plan: SheetPlan | None = Field(None, description="What the file said of itself, if it was a run sheet.")


class DatasetPage(Page[DatasetSummary]):
    """Datasets, newest first."""


def add(
    connection: Connection,
    caller: Caller,
    id: str,
    name: str,
    labels: dict[str, str],
    details: Payload,
    table: Payload,
    **about: Any,
) -> None:
    resources.add(connection, datasets, id, labels, name=name, **about)
    documents.add(connection, id, "details", details)
    documents.add(connection, id, "table", table)
    audit.record(connection, caller, "dataset.uploaded", id, name)


def summary(connection: Connection, id: str) -> DatasetSummary:
    return DatasetSummary(**_find(connection, select_fields(datasets, DatasetSummary), id)._asdict())


def details(connection: Connection, id: str) -> Spool:
    """As JSON: what a `Dataset` has beyond its summary."""
    return documents.spooled(connection, id, "details")


def table(connection: Connection, id: str) -> Spool:
    return documents.spooled(connection, id, "table")


def block_index(connection: Connection, id: str) -> BlockIndex:
    return BlockIndex(**_find(connection, select(datasets.c.blocks), id).blocks)


def blocks_around(connection: Connection, id: str, start: int, count: int) -> tuple[Spool, int]:
    """The blocks that hold these rows, and how many rows in them come first."""
    index = block_index(connection, id)
    return documents.spooled(connection, id, "table", *index.span(start, count)), start % index.rows


def page(connection: Connection, wanted: PageRequest) -> DatasetPage:
    return DatasetPage.read(connection, datasets, select_fields(datasets, DatasetSummary), wanted)


def remove(connection: Connection, caller: Caller, id: str) -> None:
    resources.lock(connection, datasets, "dataset", id)
    analyses.require_unused(connection, "dataset", id)
    resources.remove(connection, datasets, "dataset", id)
    audit.record(connection, caller, "dataset.deleted", id)


def _find(connection: Connection, query: Select[Any], id: str) -> Row[Any]:
    return require(connection, query.where(datasets.c.id == id), "dataset", id)
