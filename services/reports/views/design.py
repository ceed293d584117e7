from setpoint.models_core.analyses.design import DesignRequest, DesignResult
from setpoint.models_core.designs.power import USUAL_POWER
from setpoint.models_core.domain.model import StoredModel
from setpoint.services.reports.charts import INK, axis, chart, line, ranked_bars, rules
from setpoint.services.reports.planned_runs import run_maps
from setpoint.services.reports.view import Chart, Figure, Section, View
from setpoint.services.reports.wording import number, percent

_MOST_TERMS = 25


def view(request: DesignRequest, result: DesignResult, model: StoredModel | None) -> View:
    figures = [
        Figure("Runs", str(len(result.runs))),
        *([Figure("Parts in each run", f"{result.pass_fail.parts_per_run:,}")] if result.pass_fail else []),
        *(_strata_figures(result) if result.strata else _power_figures(result)),
    ]
    variance = result.prediction_variance
    charts = [
        *_power_chart("Power", {term.term: term.power for term in result.terms if request.has_measurement}),
        *_power_chart("Power for pass or fail", {term.term: term.pass_fail_power for term in result.terms}),
        chart(
            "Prediction variance over the region",
            [line(variance.fractions, variance.variances)],
            axis("share of the region", tickformat=".0%"),
            axis("variance, over the noise's", rangemode="tozero"),
        ),
    ]
    shown = Section("What the runs can show", _reading(request, result), charts)
    return View(
        "Plan of the experiment", figures, [run_maps(result.runs, request.factors), shown], run_sheet=True
    )


def _power_figures(result: DesignResult) -> list[Figure]:
    powers = [term.power for term in result.terms if term.power is not None]
    return [
        Figure("Left to estimate the noise", str(result.properties.error_df), "runs"),
        *([Figure("Lowest power", percent(min(powers)))] if powers else []),
    ]


def _strata_figures(result: DesignResult) -> list[Figure]:
    powers = [
        Figure(
            f"{each.name.capitalize()} power",
            percent(each.power),
            f"main effects; {each.error_df} left for the noise",
        )
        for each in result.strata
        if each.power is not None
    ]
    return [Figure("Whole plots", str(result.strata[0].count)), *powers]


def _power_chart(title: str, by_term: dict[str, float | None]) -> list[Chart]:
    tested = [(term, power) for term, power in by_term.items() if power is not None]
    if not tested:
        return []
    terms, powers = zip(*sorted(tested, key=lambda pair: -pair[1])[-_MOST_TERMS:], strict=True)
    x = axis("chance of finding the effect", tickformat=".0%", range=[0, 1])
    return [ranked_bars(title, terms, powers, x, shapes=rules("x", [USUAL_POWER], INK))]


def _reading(request: DesignRequest, result: DesignResult) -> str:
    effects = [f"an effect of {number(request.design.effect_size)} standard deviations of the noise"]
    effects *= request.has_measurement
    if result.pass_fail:
        effects.append(
            f"a change of {number(100 * result.pass_fail.failure_change)} points in the percentage that fails"
        )
    plots = (
        " The noise is that within a whole plot, and the variance between whole plots is taken to be "
        f"{number(request.design.variance_ratio)} times as large. Only more whole plots raise their power much."
    )
    return (
        f"Power is the chance of finding {', or '.join(effects)}; 80% is the usual aim. "
        f"A low, flat variance curve means even predictions everywhere.{plots if result.strata else ''}"
    )
