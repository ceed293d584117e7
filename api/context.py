"""What routes are given: the service's parts, the caller, and the parameters that many routes share."""

from collections.abc import Callable
from typing import Annotated, Concatenate, ParamSpec, TypeVar

from fastapi import Depends, Header, Query, Request
from pydantic import Field, StringConstraints
from sqlalchemy import Connection
from starlette.concurrency import run_in_threadpool

from setpoint.api.helper_turns import HelperTurns
from setpoint.api.metrics import Metrics
from setpoint.api.predictor import Predictor
from setpoint.api.waiting import Waiting
from setpoint.models_core.domain.notices import InputError, suggestion
from setpoint.services.service import Service
from setpoint.services.store.audit import Caller
from setpoint.services.store.resources import PageRequest

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
Action = Callable[Concatenate[Connection, Arguments], Value]


class Context:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.metrics = Metrics(service)
        self.waiting = Waiting(service)
        self.helpers = HelperTurns(service)
        self.predictor = Predictor(service.database, self.helpers)

    async def read(
        self, action: Action[Arguments, Value], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Value:
        def read() -> Value:
            with self.service.database.reading() as connection:
                return action(connection, *args, **kwargs)

        return await run_in_threadpool(read)

    async def write(
        self, action: Action[Arguments, Value], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Value:
        """Committed before the response is sent."""

        def write() -> Value:
            with self.service.database.writing() as connection:
                return action(connection, *args, **kwargs)

        return await run_in_threadpool(write)


async def _context(request: Request) -> Context:
    if request.scope["query_string"] and request.scope["path"].startswith("/v1"):
        _refuse_unknown_parameters(request)
    return request.app.state.context


def _refuse_unknown_parameters(request: Request) -> None:
    """FastAPI would ignore `labels=line:3`, and list the models of every line."""
    known = request.app.state.query_parameters[request.scope["route"].name]
    for name in request.query_params:
        if name not in known:
            remedy = suggestion(name, known) if known else "This address takes none."
            raise InputError("invalid_request", f"There is no parameter '{name[:100]}'. {remedy}")


async def _caller(request: Request) -> Caller:
    return request.scope["caller"]


Tags = Annotated[
    list[Annotated[str, StringConstraints(pattern="^[^:]{1,100}:.{0,200}$")]], Field(max_length=32)
]
Cursor = Annotated[str | None, Query(pattern="^[0-9]{1,15}$", description="The `next` of the page before.")]


async def _page(limit: Annotated[int, Query(ge=1, le=1000)] = 100, cursor: Cursor = None) -> PageRequest:
    return PageRequest(limit, None if cursor is None else int(cursor))


async def _labelled_page(
    page: Annotated[PageRequest, Depends(_page)],
    label: Annotated[
        Tags, Query(default_factory=list, description="Only with this `key:value`. May repeat.")
    ],
) -> PageRequest:
    return PageRequest(page.limit, page.cursor, label)


WithContext = Annotated[Context, Depends(_context)]
WithCaller = Annotated[Caller, Depends(_caller)]
WithPage = Annotated[PageRequest, Depends(_page)]
WithLabelledPage = Annotated[PageRequest, Depends(_labelled_page)]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="Sent again with the same request within 7 days, it returns what the first one made.",
    ),
]
