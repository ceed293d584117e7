"""The append-only record of who did what. Each entry is written in the transaction of its deed."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import Field
from sqlalchemy import Connection, insert

from setpoint.models_core.domain.spec import Record
from setpoint.services.store.resources import Page, PageRequest, select_fields
from setpoint.services.store.schema import audit_log


@dataclass(frozen=True)
class Caller:
    """`name` is an API key's; names in brackets stand for callers that have none."""

    name: str
    request_id: str | None = None


class AuditEntry(Record):
    created_at: datetime
    caller: str = Field(description="The name of the API key.")
    action: str = Field(examples=["analysis.submitted"])
    subject: str = Field(description="The id or name of what was acted on.")
    detail: str | None
    request_id: str | None


class AuditPage(Page[AuditEntry]):
    """Entries, newest first."""


def record(
    connection: Connection, caller: Caller, action: str, subject: str, detail: str | None = None
) -> None:
    connection.execute(
        insert(audit_log).values(
            caller=caller.name, request_id=caller.request_id, action=action, subject=subject, detail=detail
        )
    )


def page(connection: Connection, wanted: PageRequest, subject: str | None) -> AuditPage:
    query = select_fields(audit_log, AuditEntry)
    if subject is not None:
        query = query.where(audit_log.c.subject == subject)
    return AuditPage.read(connection, audit_log, query, wanted)
