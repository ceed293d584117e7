from setpoint.models_core.analyses.optimize import OptimizeRequest, OptimizeResult
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.optimize.goals import states_goal
from setpoint.services.reports.at_setting import (
    against_limits,
    bound_note,
    chance_figures,
    response_spec,
    setting_figures,
    variance_sources,
)
from setpoint.services.reports.maps import chance_maps, response_maps
from setpoint.services.reports.view import Figure, View
from setpoint.services.reports.wording import number


def view(request: OptimizeRequest, result: OptimizeResult, model: StoredModel | None) -> View:
    lead = chance_figures(result.probability, bound_note(result)) or [
        Figure("Desirability", f"{result.desirability:.2f}", "of 1")
    ]
    specs = [response_spec(each.name, model) for each in result.responses]
    goals = [
        Figure(spec.name, number(each.mean), spec.unit or "")
        for each, spec in zip(result.responses, specs, strict=True)
        if states_goal(spec) and not spec.limited
    ]
    return View(
        "The best setting",
        [*lead, *goals, *setting_figures(result.setting, model)],
        [
            against_limits(result.responses, model),
            *chance_maps(model, result.setting),
            *response_maps(model, result.setting),
            variance_sources(result.variance_shares),
        ],
    )
