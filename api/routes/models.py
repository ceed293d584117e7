"""Predict from stored models; list, name and delete them."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import Field
from pydantic_core import to_json
from sqlalchemy import Connection

from setpoint.api.context import WithCaller, WithContext, WithLabelledPage, WithPage
from setpoint.api.openapi import file_response, json_body
from setpoint.api.responses import XLSX, download, json_response
from setpoint.models_core.domain.model import ModelDescription, PredictRequest
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.spec import Spec
from setpoint.services.documents import parse
from setpoint.services.export.options import ExportOptions
from setpoint.services.predictions import Predictions
from setpoint.services.spool import Payload, is_small
from setpoint.services.store import models
from setpoint.services.store.models import ModelName, ModelNamePage, ModelPage, ModelSummary

router = APIRouter(prefix="/v1", tags=["models"])

Reference = Annotated[str, Path(description="A model's id, or a name that points at it.")]
NewName = Annotated[str, Path(pattern="^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$", examples=["line-3"])]


class ModelDetails(ModelDescription, ModelSummary):
    names: list[str] = Field(description="The names that point at it.")


class NameTarget(Spec):
    model_id: str = Field(max_length=100, description="The model that the name is to point at.")


@router.post("/models/{id}/predict", response_model=Predictions, openapi_extra=json_body(PredictRequest))
async def predict(id: Reference, request: Request, context: WithContext) -> Response:
    """Answers at once, without a queue, with the limits stored in the model unless others are given."""
    async with context.bodies.received(request) as body:
        return json_response(await context.predictor.predict(request, id, body))


@router.get("/models")
async def list_models(context: WithContext, page: WithLabelledPage) -> ModelPage:
    return await context.read(models.page, page)


@router.get("/models/{id}", response_model=ModelDetails)
async def get_model(id: Reference, request: Request, context: WithContext) -> Response:
    def gather(connection: Connection) -> list[Payload]:
        model_id = models.resolve(connection, id)
        about = dict(models.summary(connection, model_id)) | {"names": models.names_of(connection, model_id)}
        return [models.document(connection, model_id), to_json(about)]

    return json_response(await context.derive(request, context.lanes.brief, "tasks:describe_model", gather))


@router.get("/models/{id}/file", **file_response("application/octet-stream"))
async def download_model(id: Reference, context: WithContext) -> Response:
    """The model's whole state, for `setpoint run --model`."""
    model_id = await context.read(models.resolve, id)
    return download(
        await context.read(models.document, model_id), f"{model_id}.json", "application/octet-stream"
    )


@router.get("/models/{id}/export", **file_response(XLSX))
async def export_model(
    id: Reference, options: Annotated[ExportOptions, Query()], request: Request, context: WithContext
) -> Response:
    """A process model as a workbook or as code that gives predict's numbers, with test vectors."""
    model_id = await context.read(models.resolve, id)

    def gather(connection: Connection) -> list[Payload]:
        return [models.document(connection, model_id), model_id.encode(), to_json(options)]

    file = await context.derive(request, context.lanes.bulk, "export.files:export_model", gather)
    media_type = XLSX if options.format == "xlsx" else "application/octet-stream"
    return download(file, f"{model_id}.{options.format}", media_type)


@router.delete("/models/{id}", status_code=204)
async def delete_model(id: str, context: WithContext, caller: WithCaller) -> None:
    """Refused while it has a name, a line runs on it, or an analysis waits for it."""
    await context.write(models.remove, caller, id)
    context.predictor.forget()


@router.put("/model-names/{name}", openapi_extra=json_body(NameTarget))
async def set_model_name(
    name: NewName, request: Request, context: WithContext, caller: WithCaller
) -> ModelName:
    """Points a name, such as that of a line, at its approved model. The name then serves as a model id."""
    async with context.bodies.received(request) as body:
        if not is_small(body):
            raise InputError("invalid_request", 'The body is far too long. Send only {"model_id": "..."}.')
        target = parse(NameTarget, bytes(body))
    named = await context.write(models.move_name, caller, name, target.model_id)
    context.predictor.forget()
    return named


@router.get("/model-names")
async def list_model_names(context: WithContext, page: WithPage) -> ModelNamePage:
    return await context.read(models.name_page, page)


@router.get("/model-names/{name}")
async def get_model_name(name: str, context: WithContext) -> ModelName:
    return await context.read(models.find_name, name)


@router.delete("/model-names/{name}", status_code=204)
async def delete_model_name(name: str, context: WithContext, caller: WithCaller) -> None:
    await context.write(models.remove_name, caller, name)
    context.predictor.forget()
