from setpoint.models_core.analyses.optimize import OptimizeRequest, OptimizeResult
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.domain.units import unit_beside
from setpoint.models_core.optimize.goals import states_goal
from setpoint.services.reports.at_setting import against_limits, response_spec, variance_sources
from setpoint.services.reports.maps import chance_maps, response_maps
from setpoint.services.reports.opening import figures_at, tables_at
from setpoint.services.reports.view import Figure, View
from setpoint.services.reports.wording import number


def view(request: OptimizeRequest, result: OptimizeResult, model: StoredModel | None) -> View:
    lead = [Figure("Desirability", f"{result.desirability:.2f}", "of 1")] * (result.probability is None)
    specs = [response_spec(each.name, result) for each in result.responses]
    goals = [
        Figure(spec.name, number(each.mean), unit_beside(spec.name, spec.unit) or "")
        for each, spec in zip(result.responses, specs, strict=True)
        if states_goal(spec) and not spec.limited
    ]
    return View(
        "The best setting" if "The best setting is" in result.summary else "No setting is known to be best",
        [*lead, *goals, *figures_at(result, result)] if lead else [*figures_at(result, result), *goals],
        [
            against_limits(result.responses, result),
            *chance_maps(model, result.setting),
            *response_maps(model, result.setting),
            variance_sources(result.variance_shares),
        ],
        tables_at(result, result),
    )
