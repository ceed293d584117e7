"""Finds and deletes old data that nothing uses."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, Table, func, select

from setpoint.services.errors import Conflict, NotFound
from setpoint.services.store import analyses, datasets, models, schema
from setpoint.services.store.audit import Caller
from setpoint.services.store.database import Database, Now

# A list of what is unused is trusted for this long, or for as long again as it took to make.
_FRESH_SECONDS = 1.0


@dataclass(frozen=True)
class Unused:
    """`title` is an analysis's kind, a model's type or a dataset's name."""

    what: str
    id: str
    title: str
    size: int


def find_unused(connection: Connection, seconds: float) -> list[Unused]:
    """What is older than this, and is not needed to use, explain or repeat anything that stays."""
    cutoff = connection.execute(select(Now() - seconds)).scalar_one()
    kept = _with_sources(connection, set(_in_use(connection, cutoff)))
    return [
        *_others(connection, "analysis", schema.analyses, "kind", cutoff, kept),
        *_others(connection, "model", schema.models, "type", cutoff, kept),
        *_others(connection, "dataset", schema.datasets, "name", cutoff, kept),
    ]


def remove_unused(database: Database, caller: Caller, seconds: float) -> Iterator[Unused]:
    """Gives each thing once it is deleted. What comes into use meanwhile stays, with all that it came from."""
    began = time.monotonic()
    while True:
        looked_at = time.monotonic()
        with database.reading() as connection:
            found = find_unused(connection, seconds + looked_at - began)
        stale_at = time.monotonic() + max(_FRESH_SECONDS, time.monotonic() - looked_at)
        for unused in found:
            if _remove(database, caller, unused):
                yield unused
                if time.monotonic() > stale_at:
                    break
        else:
            return


def _remove(database: Database, caller: Caller, unused: Unused) -> bool:
    """False if it has been named, is waited for, or has gone."""
    try:
        with database.writing() as connection:
            if unused.what == "analysis":
                analyses.remove(connection, caller, unused.title, unused.id)
            else:
                {"model": models.remove, "dataset": datasets.remove}[unused.what](
                    connection, caller, unused.id
                )
    except (Conflict, NotFound):
        return False
    return True


def _in_use(connection: Connection, cutoff: float) -> Iterator[str]:
    job, model, webhook = schema.analyses.c, schema.models.c, schema.webhooks.c
    for query in (
        select(job.id).where(job.finished_at.is_(None) | (job.finished_at >= cutoff)),
        select(webhook.analysis_id).where(webhook.status == "pending"),
        select(model.id).where((model.created_at >= cutoff) | (model.used_at >= cutoff)),
        select(schema.model_names.c.model_id),
        select(schema.study_datasets.c.member_id),
        select(schema.study_analyses.c.member_id),
        select(schema.lines.c.model_id),
    ):
        yield from connection.scalars(query)


def _with_sources(connection: Connection, kept: set[str]) -> set[str]:
    """An analysis keeps its dataset and the models that it read and made; a model keeps its analysis."""
    job, model = schema.analyses.c, schema.models.c
    needs = {id: sources for id, *sources in connection.execute(select(job.id, job.dataset_id, job.model_id))}
    for id, analysis_id in connection.execute(select(model.id, model.analysis_id)):
        needs[id] = [analysis_id]
        needs.setdefault(analysis_id, []).append(id)
    newly_kept = kept
    while newly_kept := {source for id in newly_kept for source in needs.get(id, ())} - kept:
        kept = kept | newly_kept
    return kept


def _others(
    connection: Connection, what: str, table: Table, title: str, cutoff: float, kept: set[str]
) -> list[Unused]:
    pieces = schema.pieces.c
    size = select(func.coalesce(func.sum(func.length(pieces.data)), 0)).where(pieces.owner_id == table.c.id)
    query = select(table.c.id, table.c[title], size.scalar_subquery()).where(table.c.created_at < cutoff)
    return [
        Unused(what, *row) for row in connection.execute(query.order_by(table.c.seq)) if row.id not in kept
    ]
