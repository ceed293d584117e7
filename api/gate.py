"""Every request gets an id, shows its key before its body is read, and is logged and counted."""

import re
import secrets
import time

from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from setpoint.api.access import GUARDED_PATHS, Access
from setpoint.api.metrics import Metrics
from setpoint.api.prefix import route_path
from setpoint.api.problems import TooLarge, problem_for
from setpoint.models_core.domain.notices import InputError
from setpoint.services.logs import log, logging_ids
from setpoint.services.settings import MEGABYTE, Settings
from setpoint.services.store.audit import Caller

_REQUEST_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)


class Gate:
    def __init__(self, app: ASGIApp, access: Access, metrics: Metrics, settings: Settings) -> None:
        self._app = app
        self._access = access
        self._metrics = metrics
        self._settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 0
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        given = headers.get("x-request-id", "")
        request_id = given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                marks = (b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")
                message["headers"] = [*message.get("headers", ()), *marks]
            await send(message)

        with logging_ids(request_id=request_id):
            try:
                await (await self._admitted(scope, headers, request_id))(scope, receive, send_marked)
            except Exception as error:
                if status:
                    raise
                await problem_for(error)(scope, receive, send_marked)
            self._account(scope, status, time.perf_counter() - started)

    async def _admitted(self, scope: Scope, headers: dict[str, str], request_id: str) -> ASGIApp:
        path = route_path(scope)
        if path.startswith(GUARDED_PATHS):
            scope["caller"] = Caller(await self._access.admit(scope, headers), request_id)
        if "\0" in path or b"%00" in scope["query_string"]:
            raise InputError("invalid_request", "The address holds a NUL character (%00). Remove it.")
        uploading = path.startswith("/v1/datasets")
        megabytes = self._settings.max_upload_mb if uploading else self._settings.max_request_mb
        # Starlette counts the bytes as they come, but would refuse a declared length in plain text.
        if int(headers.get("content-length", 0)) > megabytes * MEGABYTE:
            raise TooLarge(megabytes)
        undeclared = "transfer-encoding" in headers
        return RequestBodyLimitMiddleware(self._app, megabytes * MEGABYTE) if undeclared else self._app

    def _account(self, scope: Scope, status: int, seconds: float) -> None:
        self._metrics.count(getattr(scope.get("route"), "name", "none"), status, seconds)
        caller = scope.get("caller")
        log(
            "request",
            method=scope["method"],
            path=scope["path"],
            status=status,
            seconds=round(seconds, 4),
            caller=caller and caller.name,
        )
