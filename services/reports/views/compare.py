from itertools import cycle

from setpoint.models_core.analyses.compare import CompareRequest, CompareResult, Comparison
from setpoint.models_core.domain.model import StoredModel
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
from setpoint.services.reports.view import Chart, Figure, Section, View

_STYLES = [(colour, dash) for dash in ("solid", "dash", "dot") for colour in (BLUE, AMBER, GREEN, RED, INK)]


def view(request: CompareRequest, result: CompareResult, model: StoredModel | None) -> View:
    figures = [Figure(f"Best for {_subject(each)}", each.best) for each in result.responses if each.best]
    reading = "A bar is a method's typical error on runs that it had not seen. Blue is the best out of fold."
    sections = [
        Section(f"Predicting {_subject(each)}", reading, [*_errors(each), *_noise_study(each)])
        for each in result.responses
    ]
    return View("Which method predicts best", figures, sections)


def _subject(comparison: Comparison) -> str:
    return f"the {comparison.quantity} of {comparison.name}"


def _errors(comparison: Comparison) -> list[Chart]:
    charts = []
    for title, part in (("Out of fold", "out_of_fold"), ("On the test rows", "test")):
        scores = [
            (getattr(each, part).rmse, each.method) for each in comparison.methods if getattr(each, part)
        ]
        if scores:
            errors, methods = zip(*sorted(scores, key=lambda pair: pair[0]), strict=True)
            groups = [("", BLUE if method == comparison.best else GREY) for method in methods]
            charts.append(ranked_bars(title, methods, errors, axis("RMSE"), groups))
    return charts


def _noise_study(comparison: Comparison) -> list[Chart]:
    curves = [
        line(curve.multiples, curve.rmse, curve.method, *style)
        for curve, style in zip(comparison.noise_study, cycle(_STYLES))
    ]
    beside = {"orientation": "v", "x": 1.02, "y": 1, "yanchor": "top"}
    x = axis("multiple of the observed noise")
    return [chart("As the noise grows", curves, x, axis("RMSE"), legend=beside)] if curves else []
