import math

from setpoint.models_core.analyses.screen import ScreenRequest, ScreenResult
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.screening.results import ScreenedResponse
from setpoint.services.reports.charts import BLUE, GREY, INK, axis, ranked_bars, rules
from setpoint.services.reports.maps import response_maps
from setpoint.services.reports.view import Chart, Figure, Section, View

_SIGNIFICANCE = 0.05
_SMALLEST_P_VALUE = 1e-30


def view(request: ScreenRequest, result: ScreenResult, model: StoredModel | None) -> View:
    figures = [
        Figure("Factors that matter", str(len(result.significant)), f"of {len(request.factors)}"),
        Figure("Can be left out", str(len(result.removable))),
    ]
    reading = (
        "The longer the bar, the worse the model without that factor. The dashes mark what chance can give."
    )
    evidence = Section("The evidence for each factor", reading, list(map(_bars, result.responses)))
    return View("Which factors matter", figures, [evidence, *response_maps(model)])


def _bars(response: ScreenedResponse) -> Chart:
    factors = response.factors
    if response.threshold is None:
        p_values = (factor.p_value for factor in factors)
        lengths = [None if p is None else -math.log10(max(p, _SMALLEST_P_VALUE)) for p in p_values]
        title, threshold = "−log₁₀ of the p-value", -math.log10(_SIGNIFICANCE)
    else:
        lengths = [factor.evidence for factor in factors]
        title, threshold = "evidence (2 × log-likelihood)", response.threshold
    groups = [("matters", BLUE) if factor.significant else ("can be left out", GREY) for factor in factors]
    names = [factor.name for factor in factors]
    return ranked_bars(
        response.name, names, lengths, axis(title), groups, shapes=rules("x", [threshold], INK)
    )
