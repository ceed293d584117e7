from setpoint.models_core.analyses.design import DesignRequest, DesignResult
from setpoint.models_core.domain.model import StoredModel
from setpoint.services.reports.charts import INK, axis, chart, line, ranked_bars, rules
from setpoint.services.reports.planned_runs import run_maps
from setpoint.services.reports.view import Figure, Section, View
from setpoint.services.reports.wording import number, percent

_USUAL_POWER = 0.8
_MOST_TERMS = 25


def view(request: DesignRequest, result: DesignResult, model: StoredModel | None) -> View:
    tested = [(term.term, term.power) for term in result.terms if term.power is not None]
    figures = [Figure("Runs", str(len(result.runs))), *(_strata_figures(result) or _figures(result, tested))]
    variance = result.prediction_variance
    charts = [
        chart(
            "Prediction variance over the region",
            [line(variance.fractions, variance.variances)],
            axis("share of the region", tickformat=".0%"),
            axis("variance, over the noise's", rangemode="tozero"),
        )
    ]
    if tested:
        terms, powers = zip(*sorted(tested, key=lambda pair: -pair[1])[-_MOST_TERMS:], strict=True)
        x = axis("chance of finding the effect", tickformat=".0%", range=[0, 1])
        charts.insert(0, ranked_bars("Power", terms, powers, x, shapes=rules("x", [_USUAL_POWER], INK)))
    reading = (
        f"Power is the chance of finding an effect of {number(request.design.effect_size)} standard deviations of "
        "the noise; 80% is the usual aim. A low, flat variance curve means even predictions everywhere."
    )
    if result.strata:
        reading += (
            " The noise is that within a whole plot, and the variance between whole plots is taken to be "
            f"{number(request.design.variance_ratio)} times as large. Only more whole plots raise their power much."
        )
    sections = [run_maps(result.runs, request.factors), Section("What the runs can show", reading, charts)]
    return View("Plan of the experiment", figures, sections, run_sheet=True)


def _figures(result: DesignResult, tested: list[tuple[str, float]]) -> list[Figure]:
    return [
        Figure("Left to estimate the noise", str(result.properties.error_df), "df"),
        *([Figure("Lowest power", percent(min(power for _, power in tested)))] if tested else []),
    ]


def _strata_figures(result: DesignResult) -> list[Figure]:
    powers = [
        Figure(f"{each.name.capitalize()} power", percent(each.power), f"main effects, on {each.error_df} df")
        for each in result.strata
        if each.power is not None
    ]
    return [Figure("Whole plots", str(result.strata[0].count)), *powers] if result.strata else []
