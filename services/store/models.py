"""Stored models, which never change and need nothing else, and the movable names that point at them."""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, Select, delete, insert, select, update

from setpoint.models_core.domain.notices import InputError, quoted
from setpoint.models_core.domain.spec import Record
from setpoint.services.errors import Conflict, NotFound
from setpoint.services.spool import Payload, Spool
from setpoint.services.store import analyses, audit, documents, resources, schema
from setpoint.services.store.audit import Caller
from setpoint.services.store.database import Now
from setpoint.services.store.resources import Page, PageRequest, require, select_fields
from setpoint.services.store.schema import model_names, models


class ModelSummary(Record):
    id: str
    type: str = Field(description="`process` or `risk`.")
    analysis_id: str = Field(description="The analysis that made it.")
    labels: dict[str, str] = Field(description="Those of its analysis.")
    created_at: datetime


class ModelName(Record):
    name: str
    model_id: str
    created_at: datetime = Field(description="When the name last moved.")


class ModelPage(Page[ModelSummary]):
    """Models, newest first."""


class ModelNamePage(Page[ModelName]):
    """Names, newest first."""


def add(
    connection: Connection, id: str, labels: Mapping[str, str], analysis_id: str, type: str, document: Payload
) -> None:
    resources.add(connection, models, id, labels, analysis_id=analysis_id, type=type)
    documents.add(connection, id, "model", document)


def resolve(connection: Connection, reference: str) -> str:
    """The id of the model that has this id or name."""
    by_name = select(model_names.c.model_id).where(model_names.c.name == reference)
    return connection.scalar(by_name) or _find(connection, select(models.c.id), reference).id


def document(connection: Connection, id: str) -> Spool:
    return documents.spooled(connection, id, "model")


def of_analysis(connection: Connection, analysis_id: str) -> Sequence[str]:
    """The ids of the models that it made or was given, as far as they still exist."""
    given = select(schema.analyses.c.model_id).where(schema.analyses.c.id == analysis_id)
    related = (models.c.analysis_id == analysis_id) | (models.c.id == given.scalar_subquery())
    return connection.scalars(select(models.c.id).where(related).order_by(models.c.seq)).all()


def note_use(connection: Connection, ids: Collection[str]) -> None:
    """Pruning spares a model that has predicted lately."""
    connection.execute(update(models).where(models.c.id.in_(ids)).values(used_at=Now()))


def summary(connection: Connection, id: str) -> ModelSummary:
    return ModelSummary(**_find(connection, select_fields(models, ModelSummary), id)._asdict())


def page(connection: Connection, wanted: PageRequest) -> ModelPage:
    return ModelPage.read(connection, models, select_fields(models, ModelSummary), wanted)


def remove(connection: Connection, caller: Caller, id: str) -> None:
    resources.lock(connection, models, "model", id)
    analyses.require_unused(connection, "model", id)
    if names := names_of(connection, id):
        raise Conflict("model_named", f"The model is named {quoted(names)}. Move or delete the name first.")
    if lines := connection.scalars(select(schema.lines.c.name).filter_by(model_id=id)).all():
        raise Conflict("model_in_use", f"The line {quoted(lines)} runs on it. Move or delete the line first.")
    resources.remove(connection, models, "model", id)
    audit.record(connection, caller, "model.deleted", id)


def names_of(connection: Connection, id: str) -> list[str]:
    return sorted(connection.scalars(select(model_names.c.name).where(model_names.c.model_id == id)))


def name_page(connection: Connection, wanted: PageRequest) -> ModelNamePage:
    return ModelNamePage.read(connection, model_names, select_fields(model_names, ModelName), wanted)


def find_name(connection: Connection, name: str) -> ModelName:
    query = select_fields(model_names, ModelName).where(model_names.c.name == name)
    return ModelName(**require(connection, query, "name", name)._asdict())


def move_name(connection: Connection, caller: Caller, name: str, reference: str) -> ModelName:
    if re.fullmatch("[0-9a-f]{32}", name):
        raise InputError("invalid_name", "That name could be taken for a model's id. Choose another.")
    id = resolve(connection, reference)
    resources.lock(connection, models, "model", id)
    connection.execute(delete(model_names).where(model_names.c.name == name))
    connection.execute(insert(model_names).values(name=name, model_id=id))
    audit.record(connection, caller, "name.moved", name, id)
    return find_name(connection, name)


def remove_name(connection: Connection, caller: Caller, name: str) -> None:
    if not connection.execute(delete(model_names).where(model_names.c.name == name)).rowcount:
        raise NotFound("name", name)
    audit.record(connection, caller, "name.deleted", name)


def _find(connection: Connection, query: Select[Any], id: str) -> Any:
    return require(connection, query.where(models.c.id == id), "model", id)
