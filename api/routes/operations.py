"""Health, readiness, metrics and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from setpoint.api.context import WithContext, WithPage
from setpoint.api.openapi import file_response
from setpoint.api.problems import problem
from setpoint.models_core.domain.spec import Record
from setpoint.services.store import audit
from setpoint.services.store.audit import AuditPage

router = APIRouter(tags=["operations"])


class Health(Record):
    model_config = ConfigDict(json_schema_serialization_defaults_required=False)

    status: str = Field(description="`ok`, or `degraded`: jobs are accepted, but wait for the broker.")
    detail: str | None = Field(None, description="Only when `degraded`: why.")


@router.get("/healthz", response_model_exclude_none=True)
async def health() -> Health:
    """The process is alive."""
    return Health(status="ok")


@router.get("/readyz", response_model=Health, response_model_exclude_none=True)
async def readiness(context: WithContext) -> Health | Response:
    """The database answers and takes writes, so requests can be served."""
    if context.service.stopping.is_set():
        return problem(503, "stopping", "The service is shutting down.")
    await run_in_threadpool(context.service.health.require_ready)
    fault = context.service.dispatcher.fault
    return Health(status="degraded", detail=fault.detail) if fault else Health(status="ok")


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
