"""What routes are given: the service's parts, the caller, and the parameters that many routes share."""

from collections.abc import Callable, Sequence
from typing import Annotated, Concatenate, ParamSpec, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Header, Query, Request
from pydantic import Field, StringConstraints
from sqlalchemy import Connection

from setpoint.api.bodies import Bodies
from setpoint.api.lanes import Lane, Lanes, while_wanted
from setpoint.api.metrics import Metrics
from setpoint.api.predictor import Predictor
from setpoint.api.prefix import route_path
from setpoint.api.waiting import Waiting
from setpoint.models_core.domain.notices import InputError, suggestion
from setpoint.services.helpers import Helper
from setpoint.services.service import Service
from setpoint.services.spool import Payload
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
        self.bodies = Bodies(service.settings.helpers)
        self.lanes = Lanes(service)
        self.predictor = Predictor(service, self.lanes)
        # Neither takes the threads that keys, predictions and probes need, nor do writers hold up readers.
        self._readers, self._writers = CapacityLimiter(8), CapacityLimiter(4)

    async def read(
        self, action: Action[Arguments, Value], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Value:
        def read() -> Value:
            with self.service.database.reading() as connection:
                return action(connection, *args, **kwargs)

        return await to_thread.run_sync(read, limiter=self._readers)

    async def write(
        self, action: Action[Arguments, Value], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Value:
        """Committed before the response is sent."""

        def write() -> Value:
            with self.service.database.writing() as connection:
                return action(connection, *args, **kwargs)

        return await self.as_writer(write)

    async def as_writer(self, work: Callable[[], Value]) -> Value:
        """For work that opens its own transactions."""
        return await to_thread.run_sync(work, limiter=self._writers)

    async def derive(
        self, request: Request, lane: Lane, function: str, gather: Callable[[Connection], Sequence[Payload]]
    ) -> Payload:
        """What a child makes of stored things. They are read in the request's turn, if its caller still waits."""

        def work(helper: Helper) -> Payload:
            with self.service.database.reading() as connection:
                arguments = gather(connection)
            return helper.call(function, *arguments)[0]

        return await while_wanted(request, lane.run(request, work))


async def _context(request: Request) -> Context:
    if request.scope["query_string"] and route_path(request.scope).startswith("/v1"):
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
