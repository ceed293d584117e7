from itertools import cycle

from setpoint.models_core.analyses.compare import (
    METHODS,
    QUANTITIES,
    CompareRequest,
    CompareResult,
    Comparison,
)
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.domain.units import with_unit
from setpoint.services.reports.charts import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    INK,
    RED,
    axis,
    chart,
    line,
    ranked_bars,
)
from setpoint.services.reports.view import Chart, Figure, Json, Section, View

_STYLES = [(colour, dash) for dash in ("solid", "dash", "dot") for colour in (BLUE, AMBER, GREEN, RED, INK)]


def view(request: CompareRequest, result: CompareResult, model: StoredModel | None) -> View:
    figures = [
        Figure(f"Best for {_subject(each)}", each.best, METHODS.get(each.best, ""))
        for each in result.responses
        if each.best
    ]
    reading = (
        "A bar is a method's typical error on runs that it had not seen. Blue is the best on runs left out "
        "in turn."
    )
    sections = [
        Section(
            f"Predicting {_subject(each)}", reading, [*_errors(each, result), *_noise_study(each, result)]
        )
        for each in result.responses
    ]
    return View("Which method predicts best", figures, sections)


def _subject(comparison: Comparison) -> str:
    return f"the {QUANTITIES[comparison.quantity]} of {comparison.name}"


def _miss_axis(comparison: Comparison, result: CompareResult) -> Json:
    return axis(with_unit("typical miss", result.units.get(comparison.name)))


def _errors(comparison: Comparison, result: CompareResult) -> list[Chart]:
    charts = []
    for title, part in (("On runs left out in turn", "out_of_fold"), ("On the test rows", "test")):
        scores = [
            (getattr(each, part).rmse, each.method) for each in comparison.methods if getattr(each, part)
        ]
        if scores:
            errors, methods = zip(*sorted(scores, key=lambda pair: pair[0]), strict=True)
            groups = [("", BLUE if method == comparison.best else GREY) for method in methods]
            charts.append(ranked_bars(title, methods, errors, _miss_axis(comparison, result), groups))
    return charts


def _noise_study(comparison: Comparison, result: CompareResult) -> list[Chart]:
    curves = [
        line(curve.multiples, curve.rmse, curve.method, *style)
        for curve, style in zip(comparison.noise_study, cycle(_STYLES))
    ]
    beside = {"orientation": "v", "x": 1.02, "y": 1, "yanchor": "top"}
    x = axis("multiple of the observed noise")
    return (
        [chart("As the noise grows", curves, x, _miss_axis(comparison, result), legend=beside)]
        if curves
        else []
    )
