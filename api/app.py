"""Assembles the HTTP application."""

from functools import cache
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel

from setpoint.api.access import Access
from setpoint.api.context import Context
from setpoint.api.gate import Gate
from setpoint.api.openapi import describe, query_parameters
from setpoint.api.prefix import UnderPrefix
from setpoint.api.problems import answer_with_problems
from setpoint.api.routes import analyses, datasets, lines, models, operations, results, studies
from setpoint.api.shortcut import PredictShortcut
from setpoint.api.workbench import add_workbench
from setpoint.models_core.analyses.catalogue import all_kinds
from setpoint.models_core.domain.model import PredictRequest
from setpoint.services.service import Service
from setpoint.services.store.studies import StudyDefinition


def bare_app() -> FastAPI:
    """The routes alone: enough to describe the API, but not to serve it."""
    app = FastAPIOffline(
        title="Setpoint",
        summary="Which process settings give good parts, and how sure that is.",
        version=version("setpoint"),
        redoc_url=None,
        # Behind a TLS proxy, the redirect would lead to plain HTTP.
        redirect_slashes=False,
        # The gate counts and logs every request.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
    )
    kinds = all_kinds()
    for router in (models.router, datasets.router, analyses.router, results.router, operations.router):
        app.include_router(router)
    app.include_router(lines.router)
    app.include_router(studies.router)
    for kind in kinds:
        app.include_router(analyses.kind_router(kind))
    bodies: list[type[BaseModel]] = [PredictRequest, models.NameTarget, *(kind.request for kind in kinds)]
    bodies += [*lines.BODIES, StudyDefinition]
    app.openapi = cache(lambda: describe(app, bodies))  # type: ignore[method-assign]
    return app


def create_app(service: Service, access: Access) -> FastAPI:
    app = bare_app()
    app.state.context = context = Context(service)
    app.state.query_parameters = query_parameters(app.openapi())
    add_workbench(app)
    answer_with_problems(app)
    app.add_middleware(PredictShortcut)
    app.add_middleware(Gate, access=access, metrics=context.metrics, settings=service.settings)
    if prefix := service.settings.path_prefix:
        app.add_middleware(UnderPrefix, prefix=prefix)
    return app
