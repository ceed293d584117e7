"""A finished analysis as a report, or as tables to download. These routes are the same for every kind."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import Field
from sqlalchemy import Connection

from setpoint.api.context import Context, WithContext
from setpoint.api.openapi import file_response
from setpoint.api.responses import XLSX, download, json_response, respond
from setpoint.models_core.analyses.catalogue import KIND_NAMES
from setpoint.models_core.domain.spec import Record
from setpoint.services.errors import Conflict, NotFound
from setpoint.services.records import Analysis
from setpoint.services.spool import Payload, Spool
from setpoint.services.store import analyses, datasets, models

router = APIRouter(prefix="/v1/analyses/{kind}/{id}", tags=["results"])

KindName = Annotated[str, Path(examples=list(KIND_NAMES[:1]), description="The analysis's kind.")]


class ResultTable(Record):
    title: str
    columns: list[str]
    rows: list[list[Any]]
    units: dict[str, str] = Field(description="By column. A table by factor or response has a `unit` column.")


@router.get("/report", **file_response("text/html"))
async def get_report(kind: KindName, id: str, request: Request, context: WithContext) -> Response:
    """One HTML file that needs no network."""
    page = await context.derive(
        request, context.lanes.bulk, "presenting:report", lambda connection: _for_report(connection, kind, id)
    )
    return respond(page, "text/html")


@router.get("/tables", response_model=list[ResultTable])
async def get_tables(kind: KindName, id: str, request: Request, context: WithContext) -> Response:
    """The tables that a person would read, the most important first."""
    return json_response(await _presented(request, context, "tables_json", kind, id))


@router.get("/tables.xlsx", **file_response(XLSX))
async def download_workbook(kind: KindName, id: str, request: Request, context: WithContext) -> Response:
    """Every table, each on a sheet of its own."""
    return download(await _presented(request, context, "tables_xlsx", kind, id), f"{kind}-{id}.xlsx", XLSX)


@router.get("/tables.csv", **file_response("text/csv"))
async def download_table(
    kind: KindName,
    id: str,
    request: Request,
    context: WithContext,
    sheet: Annotated[int, Query(ge=0, le=10_000, description="Which table, from 0.")] = 0,
) -> Response:
    """One table. A design's first table is its run sheet."""
    table = await _presented(request, context, "table_csv", kind, id, str(sheet).encode())
    return download(table, f"{kind}-{id}-{sheet}.csv", "text/csv")


@router.get("/run-sheet.xlsx", **file_response(XLSX))
async def download_run_sheet_workbook(
    kind: KindName, id: str, request: Request, context: WithContext
) -> Response:
    """Of `design` or `next-runs`, with units. A hidden first row holds the plan, which an upload gives back."""
    return download(await _presented(request, context, "planned_xlsx", kind, id), f"runs-{id}.xlsx", XLSX)


@router.get("/run-sheet.csv", **file_response("text/csv"))
async def download_run_sheet(kind: KindName, id: str, request: Request, context: WithContext) -> Response:
    """Of `design` or `next-runs`, with units. The first line holds the plan, which an upload gives back."""
    return download(await _presented(request, context, "planned_csv", kind, id), f"runs-{id}.csv", "text/csv")


async def _presented(
    request: Request, context: Context, task: str, kind: str, id: str, *arguments: bytes
) -> Payload:
    def gather(connection: Connection) -> list[Payload]:
        return [_succeeded(connection, kind, id)[1], *arguments]

    return await context.derive(request, context.lanes.bulk, f"presenting:{task}", gather)


def _succeeded(connection: Connection, kind: str, id: str) -> tuple[Analysis, Spool]:
    analysis, whole = analyses.document(connection, kind, id)
    if analysis.status != "succeeded":
        raise Conflict(
            "no_result", f"The analysis is {analysis.status}; only one that succeeded has a result."
        )
    return analysis, whole


def _for_report(connection: Connection, kind: str, id: str) -> list[Payload]:
    """A report does without a dataset or model that has since been deleted."""
    (analysis, whole), name = _succeeded(connection, kind, id), ""
    with suppress(NotFound):
        name = datasets.summary(connection, analysis.dataset_id or "").name
    parts: list[Payload] = [whole, name.encode()]
    for model_id in models.of_analysis(connection, id):
        with suppress(NotFound):
            parts += [model_id.encode(), models.document(connection, model_id)]
    return parts
