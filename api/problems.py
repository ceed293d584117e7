"""Every error as an RFC 9457 problem, with a stable `code`."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field
from sqlalchemy.exc import IntegrityError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.spec import Record
from setpoint.services.children.pool import PoolClosed
from setpoint.services.documents import invalid_request
from setpoint.services.errors import Busy, Conflict, NotFound, Outage
from setpoint.services.logs import log, log_exception
from setpoint.services.records import Failure

MEDIA_TYPE = "application/problem+json"


class Problem(Record):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable name of the cause.", examples=["unknown_column"])
    detail: str = Field(description="The column, row or field at fault, and the remedy.")


class Unauthorized(InputError):
    pass


class Forbidden(InputError):
    pass


class TooLarge(InputError):
    def __init__(self, megabytes: int) -> None:
        super().__init__("too_large", f"The body is over the limit of {megabytes} MB. Send less at a time.")


_STATUSES = {Unauthorized: 401, Forbidden: 403, NotFound: 404, Conflict: 409, TooLarge: 413, Busy: 429}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "5"}}
_HTTP_FAULTS = {
    404: ("not_found", "There is nothing at this address. /docs lists the routes and the kinds of analysis."),
    405: ("method_not_allowed", "This address does not take that method. /docs lists the routes."),
    413: ("too_large", "The body is over the size limit. Send less at a time."),
}


def problem(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    body = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    return Response(body.model_dump_json(), status, headers or _HEADERS.get(status), MEDIA_TYPE)


def problem_for(error: Exception) -> Response:
    match error:
        case InputError():
            return problem(_STATUSES.get(type(error), 422), error.code, error.detail)
        case RequestValidationError():
            return problem_for(invalid_request(error.errors()))
        case HTTPException():
            code, detail = _HTTP_FAULTS.get(error.status_code, ("bad_request", error.detail))
            return problem(error.status_code, code, detail, error.headers)
        case ClientDisconnect():
            return problem(400, "incomplete_body", "The connection closed before the body was complete.")
        case IntegrityError():
            return problem(409, "concurrent_change", "Another request changed this meanwhile. Try again.")
        case Outage():
            log(error.code, logging.WARNING, cause=error.cause)
            return problem(503, error.code, error.detail)
        case PoolClosed():
            return problem(503, "stopping", "The service is shutting down.")
    log_exception("request_failed")
    return problem(500, **dict(Failure.defect()))


def answer_with_problems(app: FastAPI) -> None:
    """Replaces FastAPI's own handlers. Any other error reaches the gate, which calls `problem_for` too."""

    async def handle(_: Request, error: Exception) -> Response:
        return problem_for(error)

    for handled in (HTTPException, RequestValidationError):
        app.add_exception_handler(handled, handle)
