"""Running lines: their parts, recipes and alarms."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel
from sqlalchemy import Connection

from setpoint.api.context import Context, IdempotencyKey, WithCaller, WithContext, WithPage
from setpoint.api.lanes import Lane, while_wanted
from setpoint.api.openapi import json_body
from setpoint.api.responses import json_response
from setpoint.api.routes.datasets import created_dataset
from setpoint.api.routes.models import NewName
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.lines.specs import RecipeRequest
from setpoint.services.helpers import Helper
from setpoint.services.lines.messages import (
    LineDetails,
    LineRecipe,
    LineRequest,
    PartPage,
    PartsRequest,
    Receipt,
    SimulatedExperiment,
    SimulationRequest,
)
from setpoint.services.lines.order import Place
from setpoint.services.spool import CHUNK_BYTES, Payload, is_small
from setpoint.services.store import line_alarms, line_parts, lines
from setpoint.services.store.datasets import Dataset
from setpoint.services.store.line_alarms import AlarmPage
from setpoint.services.store.lines import LinePage

router = APIRouter(prefix="/v1", tags=["lines"])

BODIES: list[type[BaseModel]] = [LineRequest, PartsRequest, RecipeRequest, SimulationRequest]
# About a hundred parts.
_FEW_PARTS_BYTES = 20_000

LineName = Annotated[str, Path(max_length=100, examples=["line-3"])]
Webhook = Annotated[
    str | None,
    Query(
        max_length=2000, description="A URL to call with alarms. Left out, it stays; empty, it is removed."
    ),
]
PartCursor = Annotated[
    str | None,
    Query(
        pattern=r"^-?[0-9]{1,16}(\.[0-9]{1,20})?(e-?[0-9]{1,3})?_[0-9]{1,15}$",
        description="The `next` of the page before.",
    ),
]


@router.put("/lines/{name}", response_model=LineDetails, openapi_extra=json_body(LineRequest))
async def set_line(
    name: NewName, request: Request, context: WithContext, caller: WithCaller, webhook: Webhook = None
) -> Response:
    """Makes a line, or gives it another model or other settings. It keeps its parts."""
    body = await _short_body(request, context)
    change = partial(context.service.lines.put, caller, name, body, webhook)
    return await _in_turn(request, context, context.lanes.brief, name, change)


@router.post("/lines/{name}/parts", response_model=Receipt, openapi_extra=json_body(PartsRequest))
async def post_parts(name: LineName, request: Request, context: WithContext, caller: WithCaller) -> Response:
    """Stores all of them or none. Each id counts once, so a call is safe to repeat."""
    async with context.bodies.received(request) as body:
        lanes = context.lanes
        lane = lanes.lines if len(body) <= _FEW_PARTS_BYTES else lanes.for_size(is_small(body))
        change = partial(context.service.lines.take_parts, caller, name, body)
        return await _in_turn(request, context, lane, name, change)


@router.post("/lines/{name}/recipe", response_model=LineRecipe, openapi_extra=json_body(RecipeRequest))
async def get_recipe(name: LineName, request: Request, context: WithContext) -> Response:
    """The best setting for the next part. It has no queue and changes nothing; a read-only key will do."""
    body = await _short_body(request, context)
    return await _promptly(request, context, partial(context.service.lines.recipe, name, body))


@router.get("/lines")
async def list_lines(context: WithContext, page: WithPage) -> LinePage:
    return await context.read(lines.page, page)


@router.get("/lines/{name}", response_model=LineDetails)
async def get_line(name: LineName, request: Request, context: WithContext) -> Response:
    """Its model, each response's present offset and capability, and its alarms."""
    return await _promptly(request, context, partial(context.service.lines.details, name, []))


@router.get("/lines/{name}/parts", response_model=PartPage)
async def list_parts(
    name: LineName,
    context: WithContext,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: PartCursor = None,
) -> Response:
    """With each one's forecast and control limits."""
    time, _, arrival = (cursor or "").partition("_")
    before = Place(float(time), int(arrival)) if cursor else None

    def read(connection: Connection) -> Payload:
        return line_parts.page(connection, lines.number_of(connection, name), limit, before)

    return json_response(await context.read(read))


@router.get("/lines/{name}/alarms")
async def list_alarms(name: LineName, context: WithContext, page: WithPage) -> AlarmPage:
    """All that it has ever raised."""
    return await context.read(
        lambda connection: line_alarms.page(connection, lines.number_of(connection, name), page)
    )


@router.post("/lines/{name}/dataset", status_code=201, response_model=Dataset)
async def make_line_dataset(
    name: LineName,
    request: Request,
    context: WithContext,
    caller: WithCaller,
    last: Annotated[
        int | None, Query(ge=1, le=10**9, description="Only so many of the latest parts.")
    ] = None,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Its parts in order, as a dataset to refit on."""
    id = await context.lanes.bulk.run(
        request, partial(context.service.lines.as_dataset, caller, name, last, idempotency_key)
    )
    return await created_dataset(request, context, id)


@router.delete("/lines/{name}", status_code=204)
async def delete_line(name: LineName, context: WithContext, caller: WithCaller) -> None:
    """With its parts and alarms. Its model, and datasets made of its parts, stay."""
    async with context.lanes.line_turns.taken_by(name):
        await context.as_writer(partial(context.service.lines.remove, caller, name))


@router.get("/simulated-line", response_model=SimulatedExperiment)
async def get_simulated_experiment(request: Request, context: WithContext) -> Response:
    """An experiment on a simulated injection moulder, and the options to fit it and run a line on it."""
    task = "lines.tasks:simulated_experiment"
    return json_response(await context.derive(request, context.lanes.brief, task, lambda _: []))


@router.post("/lines/{name}/simulate", response_model=Receipt, openapi_extra=json_body(SimulationRequest))
async def simulate_parts(
    name: LineName, request: Request, context: WithContext, caller: WithCaller
) -> Response:
    """Has the simulated moulder make parts, and posts them. Only on a line that was made as `simulated`."""
    body = await _short_body(request, context)
    change = partial(context.service.lines.simulate, caller, name, body)
    return await _in_turn(request, context, context.lanes.bulk, name, change)


async def _short_body(request: Request, context: Context) -> Payload:
    async with context.bodies.received(request) as body:
        if not is_small(body):
            raise InputError("invalid_request", f"The body is over {CHUNK_BYTES // 1024} kB. Send less.")
        return body


async def _in_turn(
    request: Request, context: Context, lane: Lane, name: str, change: Callable[[Helper], Payload]
) -> Response:
    async with context.lanes.line_turns.taken_by(name):
        return json_response(await lane.run(request, change))


async def _promptly(request: Request, context: Context, work: Callable[[Helper], Payload]) -> Response:
    return json_response(await while_wanted(request, context.lanes.lines.run(request, work)))
