"""Upload, read, extend and delete datasets."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import ConfigDict, Field
from sqlalchemy import Connection
from starlette.datastructures import UploadFile

from setpoint.api.context import (
    Context,
    Cursor,
    IdempotencyKey,
    Tags,
    WithCaller,
    WithContext,
    WithLabelledPage,
)
from setpoint.api.openapi import BINARY
from setpoint.api.responses import json_response
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.spec import Cell, Record
from setpoint.services.parquet import rows_of
from setpoint.services.store import datasets
from setpoint.services.store.audit import Caller
from setpoint.services.store.datasets import Dataset, DatasetPage
from setpoint.services.tables import ReadOptions
from setpoint.services.uploads import Upload

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])

_MOST_CELLS_A_PAGE = 200_000
_FILE_BODY = {
    "requestBody": {
        "required": True,
        "description": 'The file itself (CSV, TSV, XLSX, Parquet, or JSON as `{"rows": [{...}]}`), whatever '
        "the content type. A multipart form with one file is taken too.",
        "content": {"application/octet-stream": BINARY},
    }
}


class UploadParameters(ReadOptions):
    # Every value in a query is text.
    model_config = ConfigDict(strict=False, defer_build=False)

    name: str | None = Field(None, min_length=1, max_length=200, description="Shown in lists and reports.")
    label: Tags = Field(default_factory=list, description="Your own tag, as `key:value`. May repeat.")


class Rows(Record):
    rows: list[dict[str, Cell | None]]
    next: str | None = Field(description="Give this as `cursor` for the next page; null on the last.")


@router.post("", status_code=201, response_model=Dataset, openapi_extra=_FILE_BODY)
async def upload_dataset(
    request: Request,
    parameters: Annotated[UploadParameters, Query()],
    context: WithContext,
    caller: WithCaller,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Reads a table. Its notices say what was assumed; the parameters override that."""
    return await _accept(context, await _upload(request, parameters), caller, idempotency_key)


@router.post("/{id}/rows", status_code=201, response_model=Dataset, openapi_extra=_FILE_BODY)
async def append_rows(
    id: str,
    request: Request,
    parameters: Annotated[UploadParameters, Query()],
    context: WithContext,
    caller: WithCaller,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Makes a new dataset with these rows added. Datasets never change."""
    return await _accept(context, await _upload(request, parameters, id), caller, idempotency_key)


@router.get("")
async def list_datasets(context: WithContext, page: WithLabelledPage) -> DatasetPage:
    return await context.read(datasets.page, page)


@router.get("/{id}")
async def get_dataset(id: str, context: WithContext) -> Dataset:
    return await context.read(datasets.find, id)


@router.get("/{id}/rows", response_model=Rows)
async def get_rows(
    id: str, context: WithContext, limit: Annotated[int, Query(ge=1, le=10_000)] = 1000, cursor: Cursor = None
) -> Response:
    """A page of a wide table may hold fewer rows than `limit`."""
    return json_response(await context.read(_rows, id, int(cursor or 0), limit))


@router.delete("/{id}", status_code=204)
async def delete_dataset(id: str, context: WithContext, caller: WithCaller) -> None:
    """Results and models that came from it stay, and still work."""
    await context.write(datasets.remove, caller, id)


async def _accept(context: Context, upload: Upload, caller: Caller, idempotency_key: str | None) -> Response:
    dataset = await context.helpers.run(
        lambda: context.service.uploads.accept(upload, caller, idempotency_key)
    )
    return json_response(dataset, 201, {"Location": f"{router.prefix}/{dataset.id}"})


async def _upload(request: Request, parameters: UploadParameters, parent_id: str | None = None) -> Upload:
    data, file_name = await _file(request)
    options = ReadOptions(**parameters.model_dump(include=set(ReadOptions.model_fields)))
    labels = dict(tag.split(":", 1) for tag in parameters.label)
    if len(labels) < len(set(parameters.label)):
        raise InputError("invalid_request", "`label` gives one key two values. Give each key once.")
    name = parameters.name or (None if parent_id else file_name)
    return Upload(data, options, name, labels, parent_id)


async def _file(request: Request) -> tuple[bytes, str | None]:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await request.body(), None
    async with request.form() as form:
        match form.multi_items():
            case [(_, UploadFile() as file)]:
                return await file.read(), (file.filename or "").replace("\0", "")[:200]
    raise InputError(
        "invalid_form", "The form must hold one file and nothing else. Put options in the query."
    )


def _rows(connection: Connection, id: str, start: int, limit: int) -> dict[str, Any]:
    dataset = datasets.summary(connection, id)
    start = min(start, dataset.row_count)
    count = min(limit, max(1, _MOST_CELLS_A_PAGE // dataset.column_count))
    rows = rows_of(datasets.parquet(connection, id), start, count).to_dicts()
    return {"rows": rows, "next": str(start + count) if start + count < dataset.row_count else None}
