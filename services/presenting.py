"""A finished analysis as a report or as tables. The functions that take progress are tasks for a child."""

from collections.abc import Mapping

from pydantic_core import to_json

from setpoint.models_core.analyses.catalogue import load_kind
from setpoint.models_core.analyses.kind import Result
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.stored import load_model
from setpoint.services.records import Analysis
from setpoint.services.reports import render_report, sheet_csv
from setpoint.services.reports.run_sheets import result_xlsx, run_sheet_csv, run_sheet_xlsx


def report_of(analysis: Analysis, dataset_name: str | None, models: Mapping[str, StoredModel]) -> str:
    request = load_kind(analysis.kind).request.model_validate(analysis.request)
    about = analysis.model_dump(mode="json", include={"id", "finished_at"}) | {"dataset": dataset_name}
    provenance = about | analysis.provenance.model_dump()
    return render_report(analysis.kind, request, result_of(analysis), analysis.notices, provenance, models)


def result_of(analysis: Analysis) -> Result:
    return load_kind(analysis.kind).result.model_validate(analysis.result)


def report(_: Progress, analysis: bytes, dataset_name: bytes, *ids_and_models: bytes) -> list[bytes]:
    pairs = zip(ids_and_models[::2], ids_and_models[1::2], strict=True)
    models = {id.decode(): load_model(document) for id, document in pairs}
    return [report_of(Analysis.model_validate_json(analysis), dataset_name.decode() or None, models).encode()]


def analysis_json(_: Progress, analysis: bytes) -> list[bytes]:
    """Fields that were added since it was stored get their defaults."""
    stored = Analysis.model_validate_json(analysis)
    return [to_json(stored.replace(result=result_of(stored)))]


def tables_json(_: Progress, analysis: bytes) -> list[bytes]:
    return [to_json(result_of(Analysis.model_validate_json(analysis)).sheets(), inf_nan_mode="null")]


def tables_xlsx(_: Progress, analysis: bytes) -> list[bytes]:
    stored = Analysis.model_validate_json(analysis)
    return [result_xlsx(result_of(stored), stored.id)]


def planned_xlsx(_: Progress, analysis: bytes) -> list[bytes]:
    stored = Analysis.model_validate_json(analysis)
    return [run_sheet_xlsx(result_of(stored), stored.id)]


def planned_csv(_: Progress, analysis: bytes) -> list[bytes]:
    stored = Analysis.model_validate_json(analysis)
    return [run_sheet_csv(result_of(stored), stored.id)]


def table_csv(_: Progress, analysis: bytes, position: bytes) -> list[bytes]:
    sheets = result_of(Analysis.model_validate_json(analysis)).sheets()
    if int(position) >= len(sheets):
        raise InputError(
            "unknown_sheet", f"This result has {len(sheets)} tables; `sheet` counts them from 0."
        )
    return [sheet_csv(sheets[int(position)])]
