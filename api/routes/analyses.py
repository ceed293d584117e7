"""The routes of the analysis kinds. Each kind gets the same ones, typed with its own request and result."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import create_model

from setpoint.api.context import Context, IdempotencyKey, WithCaller, WithContext, WithLabelledPage
from setpoint.api.openapi import json_body
from setpoint.api.responses import json_response
from setpoint.models_core.analyses.catalogue import KIND_NAMES
from setpoint.models_core.analyses.kind import Kind
from setpoint.models_core.domain.notices import find_name
from setpoint.services.intake import Order
from setpoint.services.records import UNFINISHED, Analysis, Status
from setpoint.services.spool import Payload, is_small
from setpoint.services.store import analyses
from setpoint.services.store.analyses import AnalysisPage

Wait = Annotated[float, Query(ge=0, le=60, description="Seconds to wait for the analysis to end.")]
Webhook = Annotated[
    str | None, Query(max_length=2000, description="A URL to call when it ends, on a host that is allowed.")
]
Study = Annotated[str | None, Query(max_length=100, description="The study that it is to belong to.")]

router = APIRouter(prefix="/v1/analyses", tags=["analyses"])


@router.get("")
async def list_analyses(
    context: WithContext, page: WithLabelledPage, kind: str | None = None, status: Status | None = None
) -> AnalysisPage:
    if kind is not None:
        kind = KIND_NAMES[find_name(kind, list(KIND_NAMES), "kind")]
    return await context.read(analyses.page, page, kind, status)


def kind_router(kind: Kind[Any, Any]) -> APIRouter:
    routes = APIRouter(prefix=f"{router.prefix}/{kind.name}", tags=[kind.name])
    typed, word = _typed_analysis(kind), kind.name.replace("-", "_")

    @routes.post(
        "",
        name=f"submit_{word}",
        description=f"{kind.purpose}\n\nAnswers 200 if it ended within `wait` seconds, and 202 if not.",
        response_model=typed,
        responses={202: {"model": typed, "description": "Accepted. `Location` says where to poll."}},
        openapi_extra=json_body(kind.request),
    )
    async def submit(
        request: Request,
        context: WithContext,
        caller: WithCaller,
        wait: Wait = 0,
        webhook: Webhook = None,
        study: Study = None,
        idempotency_key: IdempotencyKey = None,
    ) -> Response:
        intake = context.service.intake
        async with context.bodies.received(request) as body:
            order = await context.lanes.for_size(is_small(body)).run(
                request, lambda helper: intake.read(helper, kind, body, caller, idempotency_key, webhook)
            )
            id = order.earlier_id or await _accept(request, context, order, study)
        if wait:
            await context.waiting.until_ended(id, wait)
        ended, analysis = await _document(request, context, kind.name, id)
        return json_response(analysis, 200 if ended and wait else 202, {"Location": f"{routes.prefix}/{id}"})

    @routes.get("/{id}", name=f"get_{word}", response_model=typed)
    async def get(id: str, request: Request, context: WithContext, wait: Wait = 0) -> Response:
        ended, analysis = await _document(request, context, kind.name, id)
        if wait and not ended:
            await context.waiting.until_ended(id, wait)
            _, analysis = await _document(request, context, kind.name, id)
        return json_response(analysis)

    @routes.post("/{id}/cancel", name=f"cancel_{word}", response_model=typed)
    async def cancel(id: str, request: Request, context: WithContext, caller: WithCaller) -> Response:
        """An analysis that has already ended stays as it is."""
        await context.write(analyses.cancel, caller, kind.name, id)
        _, analysis = await _document(request, context, kind.name, id)
        return json_response(analysis)

    @routes.delete("/{id}", name=f"delete_{word}", status_code=204)
    async def delete(id: str, context: WithContext, caller: WithCaller) -> None:
        """The models that it made stay."""
        await context.write(analyses.remove, caller, kind.name, id)

    return routes


def _typed_analysis(kind: Kind[Any, Any]) -> type[Analysis]:
    fields: dict[str, Any] = {
        "kind": Literal[kind.name],
        "request": kind.request,
        "result": kind.result | None,
    }
    return create_model(f"{kind.name.title().replace('-', '')}Analysis", __base__=Analysis, **fields)


async def _accept(request: Request, context: Context, order: Order, study: str | None) -> str:
    intake, lane = context.service.intake, context.lanes.for_size(not order.is_large)
    new = await lane.run(request, lambda helper: intake.check(helper, order))
    return await context.as_writer(lambda: intake.queue(order, new, study))


async def _document(request: Request, context: Context, kind: str, id: str) -> tuple[bool, Payload]:
    """Whether it has ended, and its JSON."""
    analysis, whole = await context.read(analyses.document, kind, id)
    ended_at = analysis.finished_at
    # An earlier version may have written it, without fields that today's clients require.
    if analysis.status == "succeeded" and ended_at and ended_at < context.service.started_at:
        lane = context.lanes.brief
        return True, await context.derive(request, lane, "presenting:analysis_json", lambda _: [whole])
    return analysis.status not in UNFINISHED, whole
