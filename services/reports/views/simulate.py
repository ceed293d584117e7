import numpy as np

from setpoint.models_core.analyses.simulate import Histogram, SimulateRequest, SimulateResult, Trace
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.domain.units import with_unit
from setpoint.services.reports.at_setting import (
    response_spec,
    variance_sources,
    within,
)
from setpoint.services.reports.charts import BLUE, RED, axis, chart, dots, rules, trace
from setpoint.services.reports.opening import (
    figures_at,
    tables_at,
)
from setpoint.services.reports.view import Chart, Section, View

_NO_OUTLINE = {"width": 0}


def view(request: SimulateRequest, result: SimulateResult, model: StoredModel | None) -> View:
    charts = []
    for histogram, draws in zip(result.histograms, result.trace, strict=True):
        name = with_unit(draws.name, response_spec(draws.name, result).unit)
        charts += [_histogram(name, histogram, draws), _draws(name, draws)]
    error = (
        f"± {result.standard_error:.1%} from sampling"
        if result.standard_error and result.standard_error > 5e-4
        else ""
    )
    reading = "The dashes are the limits, and a red dot is a part outside them. The traces show a sample of the draws."
    return View(
        "Simulated production",
        figures_at(result, result, error),
        [Section("The simulated parts", reading, charts), variance_sources(result.variance_shares)],
        tables_at(result, result),
    )


def _histogram(name: str, histogram: Histogram, draws: Trace) -> Chart:
    edges = np.array(histogram.edges)
    bars = trace(
        "bar",
        (edges[:-1] + edges[1:]) / 2,
        histogram.counts,
        width=np.diff(edges),
        marker={"color": BLUE, "opacity": 0.6},
    )
    limits = rules("x", [draws.lower, draws.upper])
    return chart(f"{name}: distribution", [bars], axis(name), axis("parts"), 260, shapes=limits)


def _draws(name: str, draws: Trace) -> Chart:
    values = np.array(draws.values)
    good = within(values, draws.lower, draws.upper)
    traces = [
        dots(
            np.flatnonzero(chosen) + 1, values[chosen], colour=colour, size=3.5, opacity=0.6, line=_NO_OUTLINE
        )
        for chosen, colour in ((good, BLUE), (~good, RED))
    ]
    limits = rules("y", [draws.lower, draws.upper])
    return chart(f"{name}: draw by draw", traces, axis("draw shown"), axis(name), 260, shapes=limits)
