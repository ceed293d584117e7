"""Analyses as their callers act on them. What workers do to them is in `jobs`."""

from collections.abc import Collection
from typing import Any

from pydantic_core import from_json
from sqlalchemy import Connection, Row, Select, func, select, update

from setpoint.models_core.analyses.kind import Request
from setpoint.services.errors import Busy, Conflict
from setpoint.services.records import UNFINISHED, Analysis, AnalysisSummary, Provenance, Status
from setpoint.services.settings import Queue
from setpoint.services.store import audit, resources, webhooks
from setpoint.services.store.audit import Caller
from setpoint.services.store.database import Now
from setpoint.services.store.resources import Page, PageRequest, require, select_fields
from setpoint.services.store.schema import analyses


class AnalysisPage(Page[AnalysisSummary]):
    """Analyses, newest first."""


def add(
    connection: Connection,
    caller: Caller,
    id: str,
    kind: str,
    request: Request,
    queue: Queue,
    provenance: Provenance,
) -> None:
    resources.add(
        connection,
        analyses,
        id,
        request.labels,
        kind=kind,
        caller=caller.name,
        dataset_id=request.sources()[0],
        model_id=provenance.model_id,
        queue=queue,
        # The caller publishes straight after the commit, and takes this back if it cannot.
        published_at=Now(),
        provenance=provenance.model_dump(),
        request=request.model_dump_json(exclude_unset=True),
    )
    audit.record(connection, caller, "analysis.submitted", id, kind)


def require_room(connection: Connection, caller: Caller, most: int) -> None:
    waiting = select(func.count()).where(analyses.c.status == "queued", analyses.c.caller == caller.name)
    if connection.execute(waiting).scalar_one() >= most:
        raise Busy("too_many_jobs", f"This key has {most} jobs waiting. Let some finish, or cancel them.")


def require_unused(connection: Connection, what: str, id: str) -> None:
    """Refuses while an unfinished analysis still has to read this dataset or model."""
    reading = (analyses.c.dataset_id == id) | (analyses.c.model_id == id)
    if user := connection.scalar(select(analyses.c.id).where(analyses.c.status.in_(UNFINISHED), reading)):
        raise Conflict(f"{what}_in_use", f"Analysis {user} needs this {what}. Wait for it, or cancel it.")


def find(connection: Connection, kind: str, id: str) -> Analysis:
    fields = _find(connection, select_fields(analyses, Analysis), kind, id)._asdict()
    documents = {
        name: from_json(text) for name in ("request", "result", "notices") if (text := fields.pop(name))
    }
    return Analysis(**fields, **documents, webhook=webhooks.find(connection, id))


def status_of(connection: Connection, kind: str, id: str) -> Status:
    return _find(connection, select(analyses.c.status), kind, id).status


def unfinished_among(connection: Connection, ids: Collection[str]) -> set[str]:
    query = select(analyses.c.id).where(analyses.c.id.in_(ids), analyses.c.status.in_(UNFINISHED))
    return set(connection.scalars(query))


def page(
    connection: Connection, wanted: PageRequest, kind: str | None, status: Status | None
) -> AnalysisPage:
    filters = {name: value for name, value in {"kind": kind, "status": status}.items() if value is not None}
    query = select_fields(analyses, AnalysisSummary).filter_by(**filters)
    return AnalysisPage.read(connection, analyses, query, wanted)


def cancel(connection: Connection, caller: Caller, kind: str, id: str) -> None:
    """The worker learns of it at its next heartbeat. An analysis that has ended stays as it is."""
    change = update(analyses).filter_by(id=id, kind=kind).where(analyses.c.status.in_(UNFINISHED))
    if connection.execute(change.values(status="cancelled", finished_at=Now())).rowcount:
        audit.record(connection, caller, "analysis.cancelled", id, kind)


def remove(connection: Connection, caller: Caller, kind: str, id: str) -> None:
    if status_of(connection, kind, id) in UNFINISHED:
        raise Conflict("analysis_unfinished", "The analysis has not ended. Cancel it first.")
    resources.remove(connection, analyses, "analysis", id)
    audit.record(connection, caller, "analysis.deleted", id, kind)


def _find(connection: Connection, query: Select[Any], kind: str, id: str) -> Row[Any]:
    return require(connection, query.where(analyses.c.id == id, analyses.c.kind == kind), "analysis", id)
