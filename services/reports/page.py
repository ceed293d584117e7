"""Assembles a report: one HTML file that needs nothing else."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from importlib import import_module
from importlib.resources import files
from typing import TYPE_CHECKING

from pydantic_core import to_jsonable_python

from setpoint.models_core.analyses.kind import ProcessResult, Request, Result
from setpoint.models_core.domain.definition import units_of
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.domain.notices import Notice
from setpoint.services.reports.downloads import sheet_csv
from setpoint.services.reports.opening import caveats
from setpoint.services.reports.printed_tables import printed_for
from setpoint.services.reports.run_sheets import result_xlsx, run_sheet_csv
from setpoint.services.reports.view import Chart, Json, View
from setpoint.services.reports.wording import apart_from_options

if TYPE_CHECKING:
    from jinja2 import Template

_MOST_ROWS = 300


def render_report(
    kind: str,
    request: Request,
    result: Result,
    notices: Sequence[Notice],
    provenance: Mapping[str, object],
    models: Mapping[str, StoredModel],
) -> str:
    """`models` may lack the result's model, if that was deleted; the maps drawn from it are then left out."""
    model = models.get(getattr(result, "model_id", None) or request.sources()[1] or "")
    result = _described(result, model)
    view: View = import_module(f"{__package__}.views.{kind.replace('-', '_')}").view(request, result, model)
    sheets, id = result.sheets(), str(provenance.get("id") or "") or None
    return _template().render(
        kind=kind,
        view=view,
        summary=result.summary,
        caveats=caveats(notices, result.summary),
        labels=request.labels,
        opening_tables=[printed_for(result, sheet, _MOST_ROWS) for sheet in view.tables],
        # The first table may be a run sheet, which is printed whole.
        tables=[printed_for(result, sheet, 25 if at else _MOST_ROWS) for at, sheet in enumerate(sheets)],
        workbook=result_xlsx(result, id),
        run_sheet=view.run_sheet and run_sheet_csv(result, id),
        provenance=_readable(provenance),
        request=request.model_dump_json(indent=2, exclude_unset=True),
        scripts=_scripts(),
        script_sources=report_script_sources(),
    )


@cache
def _scripts() -> list[str]:
    paths = files("plotly") / "package_data/plotly.min.js", files(__package__) / "assets/report.js"
    return [path.read_text(encoding="utf-8") for path in paths]


@cache
def report_script_sources() -> str:
    """For a Content-Security-Policy that lets a report's own scripts run, and no others."""
    return " ".join(f"'sha256-{_base64(sha256(script.encode()).digest())}'" for script in _scripts())


def _base64(data: bytes) -> str:
    return b64encode(data).decode()


def _plotly_figure(chart: Chart) -> Json:
    figure = {"data": chart.traces, "layout": chart.layout}
    return to_jsonable_python(figure, inf_nan_mode="null", fallback=lambda array: array.tolist())


def _described(result: Result, model: StoredModel | None) -> Result:
    """A result of 0.1.0 does not hold its units and limits, but its model does."""
    if not isinstance(result, ProcessResult) or result.process or model is None:
        return result
    process = model.describe()
    return result.replace(process=process, units=units_of(*process.factors, *process.responses))


def _readable(provenance: Mapping[str, object]) -> dict[str, object]:
    moment = provenance.get("finished_at")
    finished = moment and f"{datetime.fromisoformat(str(moment)).astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return {**provenance, "dataset": provenance.get("dataset"), "finished_at": finished}


@cache
def _template() -> "Template":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        apart_from_options=apart_from_options, base64=_base64, csv=sheet_csv, plotly_figure=_plotly_figure
    )
    return environment.get_template("report.html")
