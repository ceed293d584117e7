from setpoint.models_core.analyses.f_check import FCheckRequest, FCheckResult
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.screening.f_check import CheckedResponse
from setpoint.services.reports.charts import AMBER, INK, axis, chart, line, rules
from setpoint.services.reports.view import Chart, Figure, Section, View
from setpoint.services.reports.wording import percent


def view(request: FCheckRequest, result: FCheckResult, model: StoredModel | None) -> View:
    figures = [
        Figure(f"False alarms for {each.name}", percent(each.rejection_rate), "should be 5%")
        for each in result.responses
    ]
    reading = (
        "Where the two curves agree in the right-hand tail, the test's verdict can be trusted. The dotted line "
        "is the observed F, and D² is the mean squared gap between the curves."
    )
    charts = [one for each in result.responses for one in _densities(each)]
    return View(
        "Can the lack-of-fit test be trusted?",
        figures,
        [Section("Simulation against theory", reading, charts)],
    )


def _densities(response: CheckedResponse) -> list[Chart]:
    curves = response.densities
    both = [
        line(curves.f, curves.simulated, "simulated"),
        line(curves.f, curves.theoretical, "F distribution", AMBER, "dash"),
    ]
    observed = rules("x", [response.lack_of_fit.f], INK, "dot")
    return [
        chart(
            f"{response.name}: density of F",
            both,
            axis("F", range=[0, curves.f[-1]]),
            axis("density"),
            shapes=observed,
        ),
        chart(f"{response.name}: running gap", [line(curves.f, curves.running_gap)], axis("F"), axis("D²")),
    ]
