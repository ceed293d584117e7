"""A finished analysis as a report, or as tables to download. These routes are the same for every kind."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Response
from fastapi.responses import HTMLResponse
from pydantic_core import to_json
from sqlalchemy import Connection

from setpoint.api.context import Context, WithContext
from setpoint.api.openapi import file_response
from setpoint.api.responses import download, json_response
from setpoint.models_core.analyses.catalogue import KIND_NAMES
from setpoint.models_core.domain.spec import Record
from setpoint.services.errors import Conflict, NotFound
from setpoint.services.records import Analysis
from setpoint.services.store import analyses, datasets, models

router = APIRouter(prefix="/v1/analyses/{kind}/{id}", tags=["results"])

KindName = Annotated[str, Path(examples=list(KIND_NAMES[:1]), description="The analysis's kind.")]
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class ResultTable(Record):
    title: str
    columns: list[str]
    rows: list[list[Any]]


@router.get("/report", **file_response("text/html"))
async def get_report(kind: KindName, id: str, context: WithContext) -> Response:
    """One HTML file that needs no network."""
    [page] = await context.helpers.call(
        "setpoint.services.presenting:report", *await context.read(_for_report, kind, id)
    )
    return HTMLResponse(page)


@router.get("/tables", response_model=list[ResultTable])
async def get_tables(kind: KindName, id: str, context: WithContext) -> Response:
    """The tables that a person would read, the most important first."""
    return json_response(await _presented(context, "tables_json", kind, id))


@router.get("/tables.xlsx", **file_response(_XLSX))
async def download_workbook(kind: KindName, id: str, context: WithContext) -> Response:
    """Every table, each on a sheet of its own."""
    return download(await _presented(context, "tables_xlsx", kind, id), f"{kind}-{id}.xlsx", _XLSX)


@router.get("/tables.csv", **file_response("text/csv"))
async def download_table(
    kind: KindName,
    id: str,
    context: WithContext,
    sheet: Annotated[int, Query(ge=0, le=10_000, description="Which table, from 0.")] = 0,
) -> Response:
    """One table. A design's first table is its run sheet."""
    table = await _presented(context, "table_csv", kind, id, str(sheet).encode())
    return download(table, f"{kind}-{id}-{sheet}.csv", "text/csv")


async def _presented(context: Context, task: str, kind: str, id: str, *arguments: bytes) -> bytes:
    analysis = await context.read(lambda connection: to_json(_succeeded(connection, kind, id)))
    return (await context.helpers.call(f"setpoint.services.presenting:{task}", analysis, *arguments))[0]


def _succeeded(connection: Connection, kind: str, id: str) -> Analysis:
    analysis = analyses.find(connection, kind, id)
    if analysis.status != "succeeded":
        raise Conflict(
            "no_result", f"The analysis is {analysis.status}; only one that succeeded has a result."
        )
    return analysis


def _for_report(connection: Connection, kind: str, id: str) -> list[bytes]:
    """A report does without a dataset or model that has since been deleted."""
    analysis, name, found = _succeeded(connection, kind, id), "", []
    with suppress(NotFound):
        name = datasets.summary(connection, analysis.dataset_id or "").name
    for model_id, document in models.of_analysis(connection, id, analysis.provenance.model_id):
        found += [model_id.encode(), document.encode()]
    return [to_json(analysis), name.encode(), *found]
