from math import inf
from statistics import NormalDist

from setpoint.models_core.analyses.fit import FitResult
from setpoint.models_core.analyses.fit_report import ResponseFit
from setpoint.models_core.analyses.process_request import FitRequest
from setpoint.models_core.analyses.sheets import quality_sheets
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.surfaces.averaged import CLEAR
from setpoint.models_core.surfaces.base import Tuning
from setpoint.models_core.surfaces.equation import Coefficient
from setpoint.services.reports.charts import BLUE, GREY, INK, axis, chart, dots, line, ranked_bars, rules
from setpoint.services.reports.effect_plots import effects_section
from setpoint.services.reports.maps import response_maps
from setpoint.services.reports.opening import (
    quality_figure,
)
from setpoint.services.reports.view import Chart, Section, View

_MOST_TERMS = 15
_SIGNIFICANCE = 0.05


def view(request: FitRequest, result: FitResult, model: StoredModel | None) -> View:
    figures = [quality_figure(each.name, each) for each in (result.process.quality if result.process else [])]
    sections = [
        each
        for fit in result.responses
        for each in (effects_section(fit.name, fit, result.units), _diagnostics(fit), _shared(fit))
    ]
    tables = quality_sheets(result) or result.sheets()[:1]
    return View("The fitted model", figures, [*response_maps(model), *sections], tables)


def _diagnostics(fit: ResponseFit) -> Section:
    reading = (
        "Dots should follow the grey line without a pattern. One that stands apart is a run worth checking."
    )
    transformed = fit.type == "measurement" and fit.transform != "none" and fit.likelihood is None
    scale = f" Values are on the {fit.transform.replace('_', '-')} scale." if transformed else ""
    charts = [*_residuals(fit), *_effects(fit), *_tuning(fit.tuning)]
    return Section(f"How well the model of '{fit.name}' fits", f"{fit.choice or ''} {reading}{scale}", charts)


def _residuals(fit: ResponseFit) -> list[Chart]:
    runs = sorted(fit.residuals, key=lambda run: run.residual)
    labels = [f"row {run.row}" for run in runs]
    fitted, observed, residuals, rows = (
        [getattr(run, name) for run in runs] for name in ("fitted", "observed", "residual", "row")
    )
    scores = [NormalDist().inv_cdf((rank + 0.625) / (len(runs) + 0.25)) for rank in range(len(runs))]
    slope = sum(score * residual for score, residual in zip(scores, residuals, strict=True)) / sum(
        score**2 for score in scores
    )

    def scatter(title: str, x: list[float], across: str, y: list[float], up: str, rise: float) -> Chart:
        ends = [min(x), max(x)]
        guide = line(ends, [rise * end for end in ends], colour=GREY, width=1.5)
        return chart(title, [guide, dots(x, y, labels=labels)], axis(across), axis(up), 250)

    return [
        scatter("Measured against predicted", fitted, "predicted", observed, "measured", 1),
        scatter("Residuals against predicted", fitted, "predicted", residuals, "residual", 0),
        scatter("Normal plot of the residuals", scores, "normal score", residuals, "residual", slope),
        scatter("Residuals in the order of the rows", rows, "row", residuals, "residual", 0),
    ]


def _shared(fit: ResponseFit) -> Section:
    components = fit.variance_components
    charts = []
    if len(components) > 1:
        shares = axis("share of the variance", tickformat=".0%", range=[0, 1])
        charts.append(
            ranked_bars(
                "Variance components",
                [each.name for each in components],
                [each.share for each in components],
                shares,
            )
        )
    for field, title, across in (
        ("group", "Residuals by group", "group"),
        ("order", "Residuals in time", "order in time"),
    ):
        if runs := [run for run in fit.residuals if getattr(run, field) is not None]:
            places, residuals = [getattr(run, field) for run in runs], [run.residual for run in runs]
            points = dots(places, residuals, labels=[f"row {run.row}" for run in runs], size=6)
            charts.append(chart(title, [points], axis(across), axis("residual", zeroline=True), 250))
    reading = "A future part is from a new group and a later time, so every bar counts against it."
    return Section(f"The error that rows of '{fit.name}' share", reading, charts)


def _standing(term: Coefficient) -> tuple[str, str]:
    if term.p_value is not None:
        return ("p < 0.05", BLUE) if term.p_value < _SIGNIFICANCE else ("not significant", GREY)
    clear = abs(term.coded_coefficient or 0) > CLEAR * (term.coded_std_error or inf)
    return ("clear", BLUE) if clear else ("uncertain", GREY)


def _effects(fit: ResponseFit) -> list[Chart]:
    terms = [term for term in fit.terms if term.term and term.coded_coefficient is not None]
    terms = sorted(terms, key=lambda term: -abs(term.coded_coefficient or 0))[:_MOST_TERMS]
    groups = [_standing(term) for term in terms]
    names, sizes = [term.label for term in terms], [term.coded_coefficient for term in terms]
    return [
        ranked_bars("The largest terms", names, sizes, axis("coded coefficient", zeroline=True), groups)
    ] * bool(terms)


def _tuning(tuning: Tuning) -> list[Chart]:
    curve = tuning.curve
    if curve is None:
        return []
    chosen = [parameter.value for parameter in tuning.parameters if parameter.name == curve.parameter]
    parameter = curve.parameter.replace("_", " ")
    wide = 0 < 100 * min(curve.values, default=0) < max(curve.values, default=0)
    return [
        chart(
            f"{curve.criterion} against {parameter}; the dashes mark the choice",
            [line(curve.values, curve.scores)],
            axis(parameter, type="log" if wide else "linear"),
            axis(curve.criterion),
            shapes=rules("x", chosen, INK),
        )
    ]
