from setpoint.models_core.analyses.next_runs import NextRunsRequest, NextRunsResult
from setpoint.models_core.domain.model import StoredModel
from setpoint.services.reports.at_setting import factor_spec
from setpoint.services.reports.charts import BLUE, GREY, axis, ranked_bars
from setpoint.services.reports.maps import chance_maps
from setpoint.services.reports.opening import quality_figures
from setpoint.services.reports.planned_runs import run_maps
from setpoint.services.reports.view import Figure, Section, View
from setpoint.services.reports.wording import percent


def view(request: NextRunsRequest, result: NextRunsResult, model: StoredModel | None) -> View:
    yardstick = "Chance of a good part" if result.yardstick == "conformance" else "Desirability"
    outlook = {
        "now": result.current,
        "after these runs": result.expected,
        "with unlimited runs": result.ceiling,
    }
    figures = [Figure("Runs", str(len(result.runs)))]
    figures += [Figure(yardstick, percent(value), when) for when, value in outlook.items()]
    figures += quality_figures(result)
    if result.path:
        figures.append(
            Figure("Steepest ascent", f"{len(result.path)} steps", "beyond the ranges; see its table")
        )
    x = axis("at the best setting", tickformat=".0%", range=[0, 1])
    bars = ranked_bars(
        yardstick, list(outlook), list(outlook.values()), x, [("", GREY), ("", BLUE), ("", GREY)]
    )
    reading = "The gap between the first and the last bar is all that more runs can be expected to give."
    maps = chance_maps(model, result.best.setting, planned=[run.setting for run in result.runs]) or [
        run_maps(result.runs, [factor_spec(name, result) for name in result.factors])
    ]
    return View(
        "The next runs",
        figures,
        [*maps, Section("What more runs can give", reading, [bars])],
        run_sheet=True,
    )
