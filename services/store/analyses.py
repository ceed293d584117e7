"""Analyses as their callers act on them. What workers do to them is in `jobs`."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Connection, Row, Select, func, select, update

from setpoint.services.errors import Busy, Conflict
from setpoint.services.records import UNFINISHED, Analysis, AnalysisSummary, Provenance, Status
from setpoint.services.settings import Queue
from setpoint.services.spool import Payload, Spool
from setpoint.services.store import audit, documents, resources, webhooks
from setpoint.services.store.audit import Caller
from setpoint.services.store.database import Now
from setpoint.services.store.resources import Page, PageRequest, require, select_fields
from setpoint.services.store.schema import analyses, datasets, models


class AnalysisPage(Page[AnalysisSummary]):
    """Analyses, newest first."""


@dataclass(frozen=True)
class NewAnalysis:
    """`checked` is false if the check of its request was left to the worker."""

    kind: str
    request: Payload
    labels: dict[str, str]
    dataset_id: str | None
    queue: Queue
    provenance: Provenance
    checked: bool = True


def add(connection: Connection, caller: Caller, id: str, new: NewAnalysis) -> None:
    model_id = new.provenance.model_id
    for table, what, source in ((datasets, "dataset", new.dataset_id), (models, "model", model_id)):
        if source is not None:
            resources.lock(connection, table, what, source, shared=True)
    resources.add(
        connection,
        analyses,
        id,
        new.labels,
        kind=new.kind,
        caller=caller.name,
        dataset_id=new.dataset_id,
        model_id=model_id,
        queue=new.queue,
        checked=new.checked,
        # The caller publishes straight after the commit, and takes this back if it cannot.
        published_at=Now(),
        provenance=new.provenance.model_dump(),
    )
    documents.add(connection, id, "request", new.request)
    audit.record(connection, caller, "analysis.submitted", id, new.kind)


def require_room(connection: Connection, caller: Caller, most: int) -> None:
    waiting = select(func.count()).where(analyses.c.status == "queued", analyses.c.caller == caller.name)
    if connection.execute(waiting).scalar_one() >= most:
        raise Busy("too_many_jobs", f"This key has {most} jobs waiting. Let some finish, or cancel them.")


def require_unused(connection: Connection, what: str, id: str) -> None:
    """Refuses while an unfinished analysis still has to read this dataset or model."""
    reading = (analyses.c.dataset_id == id) | (analyses.c.model_id == id)
    if user := connection.scalar(select(analyses.c.id).where(analyses.c.status.in_(UNFINISHED), reading)):
        raise Conflict(f"{what}_in_use", f"Analysis {user} needs this {what}. Wait for it, or cancel it.")


def document(connection: Connection, kind: str, id: str) -> tuple[Analysis, Spool]:
    """The analysis without its request and result, and its whole JSON, in which those are passed on unread."""
    fields = _find(connection, select_fields(analyses, Analysis), kind, id)._asdict()
    analysis = Analysis(**fields, request=None, webhook=webhooks.find(connection, id))
    head = to_json(analysis, exclude={"request", "result", "notices"}).removesuffix(b"}")
    whole = Spool([head, b',"request":'])
    whole.extend(documents.read(connection, id, "request"))
    if analysis.status == "succeeded":
        # The outcome is an object, whose members carry on this one.
        whole.extend(chain([b","], documents.read(connection, id, "outcome", start=1)))
    else:
        whole.extend([b',"result":null,"notices":[]}'])
    return analysis, whole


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
