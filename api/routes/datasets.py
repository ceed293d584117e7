"""Upload, read, extend and delete datasets."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import ConfigDict, Field
from pydantic_core import to_json
from sqlalchemy import Connection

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
from setpoint.models_core.domain.progress import silent
from setpoint.models_core.domain.spec import Cell, Record
from setpoint.services.spool import Payload, is_small
from setpoint.services.store import datasets
from setpoint.services.store.audit import Caller
from setpoint.services.store.datasets import Dataset, DatasetPage
from setpoint.services.tables import ReadOptions
from setpoint.services.tables.options import DecimalMark
from setpoint.services.uploads import Upload, dataset_json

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
    return await _accept(request, parameters, context, caller, idempotency_key)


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
    return await _accept(request, parameters, context, caller, idempotency_key, id)


@router.post("/{id}/numbers", status_code=201, response_model=Dataset)
async def read_column_as_numbers(
    id: str,
    request: Request,
    column: Annotated[str, Query(min_length=1, max_length=1000, description="A column that holds text.")],
    context: WithContext,
    caller: WithCaller,
    decimal: Annotated[
        DecimalMark | None, Query(description="The decimal mark, which settles `1,234`.")
    ] = None,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Makes a new dataset in which that column holds numbers; words count as missing."""
    uploads = context.service.uploads
    made = await context.lanes.bulk.run(
        request, lambda helper: uploads.with_numbers(helper, id, column, decimal, caller, idempotency_key)
    )
    return await created_dataset(request, context, made)


@router.get("")
async def list_datasets(context: WithContext, page: WithLabelledPage) -> DatasetPage:
    return await context.read(datasets.page, page)


@router.get("/{id}", response_model=Dataset)
async def get_dataset(id: str, request: Request, context: WithContext) -> Response:
    return json_response(await _described(request, context, id))


@router.get("/{id}/rows", response_model=Rows)
async def get_rows(
    id: str,
    request: Request,
    context: WithContext,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
    cursor: Cursor = None,
) -> Response:
    """A page of a wide table may hold fewer rows than `limit`."""
    dataset, start = await context.read(datasets.summary, id), int(cursor or 0)
    count = min(limit, max(1, _MOST_CELLS_A_PAGE // dataset.column_count), dataset.row_count - start)
    if count <= 0:
        return json_response(to_json(Rows(rows=[], next=None)))
    following = str(start + count) if start + count < dataset.row_count else None

    def gather(connection: Connection) -> list[Payload]:
        blocks, skip = datasets.blocks_around(connection, id, start, count)
        return [blocks, to_json([skip, count, following])]

    return json_response(await context.derive(request, context.lanes.brief, "tasks:page_of_rows", gather))


@router.delete("/{id}", status_code=204)
async def delete_dataset(id: str, context: WithContext, caller: WithCaller) -> None:
    """Results and models that came from it stay, and still work."""
    await context.write(datasets.remove, caller, id)


async def _accept(
    request: Request,
    parameters: UploadParameters,
    context: Context,
    caller: Caller,
    idempotency_key: str | None,
    parent_id: str | None = None,
) -> Response:
    options = ReadOptions(**parameters.model_dump(include=set(ReadOptions.model_fields)))
    labels = dict(tag.split(":", 1) for tag in parameters.label)
    if len(labels) < len(set(parameters.label)):
        raise InputError("invalid_request", "`label` gives one key two values. Give each key once.")
    async with context.bodies.received_file(request) as (data, file_name):
        upload = Upload(
            data, options, parameters.name or (None if parent_id else file_name), labels, parent_id
        )
        # Even a small workbook can unpack to a large table.
        id = await context.lanes.bulk.run(
            request, lambda helper: context.service.uploads.accept(helper, upload, caller, idempotency_key)
        )
    return await created_dataset(request, context, id)


async def created_dataset(request: Request, context: Context, id: str) -> Response:
    return json_response(await _described(request, context, id), 201, {"Location": f"{router.prefix}/{id}"})


async def _described(request: Request, context: Context, id: str) -> Payload:
    def gather(connection: Connection) -> list[Payload]:
        return [to_json(datasets.summary(connection, id)), datasets.details(connection, id)]

    def here_if_small(connection: Connection) -> bytes | None:
        parts = gather(connection)
        return dataset_json(silent, *map(bytes, parts))[0] if is_small(*parts) else None

    return await context.read(here_if_small) or await context.derive(
        request, context.lanes.brief, "uploads:dataset_json", gather
    )
