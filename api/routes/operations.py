"""Health, readiness, metrics and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import Field

from setpoint.api.context import WithContext, WithPage
from setpoint.api.openapi import file_response
from setpoint.api.problems import problem
from setpoint.models_core.domain.spec import Record
from setpoint.services.store import audit
from setpoint.services.store.audit import AuditPage

router = APIRouter(tags=["operations"])


class Health(Record):
    status: str = Field(description="`ok`, or `degraded`: jobs are accepted, but wait for the broker.")


@router.get("/healthz")
async def health() -> Health:
    """The process is alive."""
    return Health(status="ok")


@router.get("/readyz", response_model=Health)
async def readiness(context: WithContext) -> Health | Response:
    """The database answers, so requests can be served."""
    if context.service.stopping.is_set():
        return problem(503, "stopping", "The service is shutting down.")
    await context.read(lambda connection: connection.exec_driver_sql("SELECT 1").scalar())
    return Health(status="ok" if context.service.dispatcher.broker_up else "degraded")


@router.get("/metrics", **file_response("text/plain"))
def metrics(context: WithContext) -> Response:
    """For Prometheus; a read-only key will do."""
    return Response(context.metrics.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/v1/audit")
async def list_audit_entries(
    context: WithContext,
    page: WithPage,
    subject: Annotated[str | None, Query(description="Only what was done to this id or name.")] = None,
) -> AuditPage:
    """Who uploaded, submitted, cancelled, named or deleted what. Entries are never changed or removed."""
    return await context.read(audit.page, page, subject)
