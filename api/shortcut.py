"""Predict calls go past FastAPI's routing and parameter solving, which cost more than the prediction.

Only a call with no query does, since only a query has anything for the usual route to check.
"""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from setpoint.api.access import PREDICT_PATH
from setpoint.api.prefix import route_path
from setpoint.api.problems import problem_for
from setpoint.api.routes.models import predict

# Only its name is read, for the metrics.
_ROUTE = Route("/", predict)


class PredictShortcut:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        plain_post = scope.get("method") == "POST" and not scope["query_string"]
        if plain_post and (path := PREDICT_PATH.fullmatch(route_path(scope))):
            scope["route"] = _ROUTE
            try:
                response = await predict(path[1], Request(scope, receive), scope["app"].state.context)
            except HTTPException as error:
                # A body over the limit, which Starlette would answer in plain text.
                response = problem_for(error)
            await response(scope, receive, send)
        else:
            await self._app(scope, receive, send)
