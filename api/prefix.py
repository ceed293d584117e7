"""Serves under a path such as /setpoint, whether the proxy in front strips that or passes it on."""

from starlette.datastructures import MutableHeaders
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


def route_path(scope: Scope) -> str:
    """The path that the routes see. Whatever guards a route must go by this one."""
    return scope["path"].removeprefix(scope.get("root_path", ""))


class UnderPrefix:
    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app = app
        self._prefix = prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        if scope["path"] == self._prefix:
            # The workbench's links are relative to its folder.
            await RedirectResponse(f"{self._prefix}/")(scope, receive, send)
            return
        if not scope["path"].startswith(f"{self._prefix}/"):
            scope["path"] = self._prefix + scope["path"]
        scope["root_path"] = self._prefix

        async def send_prefixed(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("location", "").startswith("/v1/"):
                    headers["location"] = self._prefix + headers["location"]
            await send(message)

        await self._app(scope, receive, send_prefixed)
