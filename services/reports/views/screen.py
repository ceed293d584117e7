import math

from setpoint.models_core.analyses.screen import ScreenRequest, ScreenResult
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.screening.results import ScreenedResponse
from setpoint.models_core.surfaces.averaged import ACTIVE
from setpoint.services.reports.charts import BLUE, GREY, INK, axis, ranked_bars, rules
from setpoint.services.reports.effect_plots import effects_section
from setpoint.services.reports.maps import response_maps
from setpoint.services.reports.view import Chart, Figure, Section, View

_SIGNIFICANCE = 0.05
_SMALLEST_P_VALUE = 1e-30


def view(request: ScreenRequest, result: ScreenResult, model: StoredModel | None) -> View:
    figures = [
        Figure("Factors that matter", str(len(result.significant)), f"of {len(request.factors)}"),
        Figure("Not shown to matter", str(len(result.removable))),
    ]
    reading = "The longer the bar, the surer it is that the factor matters. Chance seldom reaches the dashes."
    evidence = Section("The evidence for each factor", reading, list(map(_bars, result.responses)))
    effects = [effects_section(response.name, response, result.units) for response in result.responses]
    return View("Which factors matter", figures, [evidence, *effects, *response_maps(model)])


def _bars(response: ScreenedResponse) -> Chart:
    factors = response.factors
    if response.threshold is None:
        p_values = (factor.p_value for factor in factors)
        lengths = [None if p is None else -math.log10(max(p, _SMALLEST_P_VALUE)) for p in p_values]
        title, threshold = "−log₁₀ of the p-value", -math.log10(_SIGNIFICANCE)
    elif factors[0].probability is not None:
        lengths = [factor.probability for factor in factors]
        title, threshold = "probability of being active", ACTIVE
    else:
        lengths = [factor.evidence for factor in factors]
        title, threshold = "evidence (2 × log-likelihood)", response.threshold
    groups = [
        ("matters to the spread" if factor.spread_only else "matters", BLUE)
        if factor.significant
        else ("not shown to matter", GREY)
        for factor in factors
    ]
    names = [factor.name for factor in factors]
    return ranked_bars(
        response.name, names, lengths, axis(title), groups, shapes=rules("x", [threshold], INK)
    )
