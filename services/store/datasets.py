"""Datasets, which never change. The table is kept as Parquet, so that API and workers share no disk."""

from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, Row, Select, select

from setpoint.models_core.domain.notices import Notice
from setpoint.models_core.domain.spec import Record
from setpoint.services.store import analyses, audit, resources
from setpoint.services.store.audit import Caller
from setpoint.services.store.resources import Page, PageRequest, require, select_fields
from setpoint.services.store.schema import datasets
from setpoint.services.tables import Column, Reading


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


class DatasetPage(Page[DatasetSummary]):
    """Datasets, newest first."""


def add(
    connection: Connection, caller: Caller, id: str, name: str, labels: dict[str, str], **table: Any
) -> None:
    resources.add(connection, datasets, id, labels, name=name, **table)
    audit.record(connection, caller, "dataset.uploaded", id, name)


def summary(connection: Connection, id: str) -> DatasetSummary:
    return DatasetSummary(**_find(connection, select_fields(datasets, DatasetSummary), id)._asdict())


def find(connection: Connection, id: str) -> Dataset:
    details = _find(connection, select(datasets.c.details), id).details
    return Dataset(**dict(summary(connection, id)), **details)


def parquet(connection: Connection, id: str) -> bytes:
    return _find(connection, select(datasets.c.parquet), id).parquet


def page(connection: Connection, wanted: PageRequest) -> DatasetPage:
    return DatasetPage.read(connection, datasets, select_fields(datasets, DatasetSummary), wanted)


def remove(connection: Connection, caller: Caller, id: str) -> None:
    analyses.require_unused(connection, "dataset", id)
    resources.remove(connection, datasets, "dataset", id)
    audit.record(connection, caller, "dataset.deleted", id)


def _find(connection: Connection, query: Select[Any], id: str) -> Row[Any]:
    return require(connection, query.where(datasets.c.id == id), "dataset", id)
