from setpoint.models_core.analyses.confirm import ConfirmRequest, ConfirmResult
from setpoint.models_core.analyses.sheets import quality_sheets
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.monitoring.confirmation import ResponseCheck
from setpoint.services.reports.at_setting import (
    within,
)
from setpoint.services.reports.charts import INK, PALE_BLUE, RED, axis, chart, dots, line, rules, whiskers
from setpoint.services.reports.opening import (
    chance_figures,
    quality_figures,
)
from setpoint.services.reports.view import Chart, Figure, Section, View
from setpoint.services.reports.wording import shown

_FEW_PARTS = 12
_TICKS = 6


def view(request: ConfirmRequest, result: ConfirmResult, model: StoredModel | None) -> View:
    figures = [
        Figure(
            "Agrees with the model", shown(result.model_agrees), tone="good" if result.model_agrees else "bad"
        )
    ]
    if result.in_spec is not None:
        figures.append(
            Figure("In specification", shown(result.in_spec), tone="good" if result.in_spec else "bad")
        )
    if result.good_parts is not None:
        figures.append(Figure("Good parts", f"{result.good_parts:,}", f"of {result.parts:,}"))
    reading = (
        "Diamonds are the parts. Blue is the prediction, with the interval that should hold 95% of them."
        + " Red dashes are the limits, and red parts miss them." * (result.good_parts is not None)
        + " The dotted line marks a change of level." * any(each.change_row for each in result.responses)
    )
    charts = [_run_chart(each, result.titled(each.name)) for each in result.responses]
    return View(
        "New parts against the model",
        [*figures, *chance_figures(result.probability, result, "predicted"), *quality_figures(result)],
        [Section("Part by part", reading, charts)],
        [result.sheets()[0], *quality_sheets(result)],
    )


def _run_chart(check: ResponseCheck, name: str) -> Chart:
    parts, few = check.chart, len(check.chart.rows) <= _FEW_PARTS
    places = list(range(1, len(parts.rows) + 1))
    expected = [dots(places, parts.predicted) if few else line(places, parts.predicted, width=1.5)]
    if parts.upper and few:
        expected[0]["error_y"] = whiskers(parts.predicted, parts.lower, parts.upper)
    elif parts.upper:
        outline = line([*places, *places[::-1]], [*parts.upper, *parts.lower[::-1]], width=0)
        expected.insert(0, outline | {"fill": "toself", "fillcolor": PALE_BLUE, "hoverinfo": "skip"})
    labels = [f"row {row}" for row in parts.rows]
    colours = [INK if good else RED for good in within(parts.observed, check.lower, check.upper)]
    measured = dots(
        places, parts.observed, labels=labels, color=colours, symbol="diamond", size=12 if few else 7
    )
    change = [place for place, row in zip(places, parts.rows, strict=True) if row == check.change_row]
    # Production rows may be in any order, so the axis counts places and is labelled with their rows.
    step = 1 if few else len(places) // _TICKS
    x = axis("row", tickvals=places[::step], ticktext=parts.rows[::step], showgrid=False)
    x["range"] = [1 - step / 2, len(places) + step / 2]
    shapes = rules("y", [check.lower, check.upper]) + rules("x", change, INK, "dot")
    return chart(name, [*expected, measured], x, axis(name), shapes=shapes)
