"""Kind `optimize`: the best setting, and the chance of a good part there."""

from typing import Literal

import numpy as np
from pydantic import Field

from setpoint.models_core.analyses.kind import Inputs, Kind, Outcome, ProcessResult, Sheet
from setpoint.models_core.analyses.process_request import (
    Process,
    SearchRequest,
    check_process,
    obtain_process,
)
from setpoint.models_core.analyses.sheets import quality_sheets, setting_sheets
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.model import ResponsePrediction
from setpoint.models_core.domain.notices import InputError, listing, quoted
from setpoint.models_core.domain.progress import Progress, silent, stage, stages
from setpoint.models_core.domain.remembering import remembering_fits
from setpoint.models_core.domain.units import amount
from setpoint.models_core.model.spread import SpreadSpec
from setpoint.models_core.optimize.goals import Goals, check_goals
from setpoint.models_core.optimize.notices import POOR, is_no_guide, optimum_notices
from setpoint.models_core.optimize.objectives import Objective, ObjectiveSpec, default_objective
from setpoint.models_core.optimize.optimum import find_optimum, required_conformance
from setpoint.models_core.optimize.search import Peaks
from setpoint.models_core.predictive.assessment import (
    Assessment,
    assess,
    chance_in_words,
    setting_in_words,
)
from setpoint.models_core.predictive.variance_shares import VarianceShare, variance_shares
from setpoint.models_core.surfaces.methods import ModelSpec

# A second peak is worth showing when it is this near the best, in conformance or in the objective's score.
NEAR_PROBABILITY, NEAR_SCORE = 0.02, 0.03


class OptimizeRequest(SearchRequest):
    objective: ObjectiveSpec | None = Field(
        None,
        description="What counts as best. Default: the most good parts (`conformance`) if every response has a "
        "limit; the goals within the limits (`goals`) if some have; else the best compromise (`desirability`).",
    )
    compare_objectives: list[ObjectiveSpec] = Field(
        default_factory=list, max_length=8, description="Also give the best setting for each of these aims."
    )
    compare_models: list[ModelSpec] = Field(
        default_factory=list,
        max_length=12,
        description="Also give the best setting by each of these models. Needs the data, not a stored model.",
    )


class Candidate(Assessment):
    """A setting on every yardstick."""

    expected_loss: float | None
    desirability: float


class Alternative(Candidate):
    """Another setting, judged by the main model so that it compares with the optimum."""

    source: Literal["near_equal", "objective", "model"]
    label: str = Field(description="The objective or model whose optimum this is.")
    own_probability: float | None = Field(
        description="For another model: the conformance that it claims here."
    )
    own_expected_loss: float | None


class OptimizeResult(ProcessResult, Candidate):
    model_id: str
    objective: str
    targets: list[float] = Field(description="By response, defaults filled in.")
    squared_error: float | None = Field(description="With one response: (mean − target)² + sd².")
    variance_shares: list[VarianceShare] = Field(
        description="With factor wander: where the variance comes from."
    )
    alternatives: list[Alternative]

    def sheets(self) -> list[Sheet]:
        yardsticks = ("probability", "probability_lower", "expected_loss", "desirability")
        rows = [
            [label, *each.setting.values(), *(getattr(each, name) for name in yardsticks)]
            for label, each in [("optimum", self), *((each.label, each) for each in self.alternatives)]
        ]
        columns = ["candidate", *self.setting, *(name.replace("_", " ") for name in yardsticks)]
        return [
            *setting_sheets(self, self, self.variance_shares),
            Sheet("Candidates", columns, rows, self.units),
            *quality_sheets(self),
        ]


def check(inputs: Inputs, request: OptimizeRequest) -> None:
    if inputs.model is not None and request.compare_models:
        raise InputError(
            "dataset_required", "`compare_models` refits the data: give `dataset`, not `model_id`."
        )
    outline = check_process(inputs, _with_spread(inputs, request))
    check_goals(outline.specs)
    for objective in filter(None, [request.objective, *request.compare_objectives]):
        objective.check(outline.specs)
    request.search_region(outline)
    for model in request.compare_models:
        check_process(inputs, _with_model(request, model))


@remembering_fits()
def run(inputs: Inputs, request: OptimizeRequest, progress: Progress) -> Outcome[OptimizeResult]:
    request = _with_spread(inputs, request)
    process = obtain_process(inputs, request, stage(progress, 0, 0.4))
    goals, objective, peaks = _solve(process, request, request.objective)
    progress(0.6)
    costs = (each.cost_matrix for each in [objective, *request.compare_objectives])
    cost = next((each for each in costs if each is not None), None)
    best = _candidate(goals, peaks.best, cost)
    alternatives = _near_equals(goals, objective, peaks, best, cost)
    for other in request.compare_objectives:
        point = find_optimum(goals, other, np.random.default_rng(request.seed)).best
        alternatives.append(_alternative(_candidate(goals, point, cost), "objective", other.type))
    for model, _ in stages(request.compare_models, stage(progress, 0.6, 1)):
        rival = obtain_process(inputs, _with_model(request, model), silent)
        own_goals, _, own_peaks = _solve(rival, request, objective)
        claimed = _candidate(own_goals, own_peaks.best, cost)
        alternatives.append(
            _alternative(_candidate(goals, own_peaks.best, cost), "model", model.label, claimed)
        )
    only, *others = best.responses
    result = OptimizeResult(
        **vars(best),
        summary=_summary(goals, objective, peaks.best, best),
        model_id=process.model_id,
        objective=objective.type,
        targets=goals.targets.tolist(),
        squared_error=None if others or only.sd is None else (only.mean - goals.targets[0]) ** 2 + only.sd**2,
        variance_shares=variance_shares(process.model.predictive, peaks.best),
        alternatives=alternatives,
    )
    return process.outcome(result, optimum_notices(goals, objective, peaks.best, best))


def _with_spread(inputs: Inputs, request: OptimizeRequest) -> OptimizeRequest:
    """`dual_response` always models the spread, unless wander supplies it."""
    wanted = any(each.needs_spread for each in filter(None, [request.objective, *request.compare_objectives]))
    if (
        not wanted
        or inputs.model is not None
        or any(
            factor.sd or (factor.role == "covariate" and factor.fixed is None) for factor in request.factors
        )
    ):
        return request
    return request.replace(
        responses=[
            each
            if each.formula or each.type in ("pass_fail", "count")
            else each.replace(spread=each.spread or SpreadSpec())
            for each in request.responses
        ]
    )


def _with_model(request: OptimizeRequest, model: ModelSpec) -> OptimizeRequest:
    return request.replace(model=model, responses=[each.replace(model=None) for each in request.responses])


def _solve(
    process: Process, request: OptimizeRequest, objective: Objective | None
) -> tuple[Goals, Objective, Peaks]:
    goals = Goals(process.model, request.search_region(process), request.seed)
    objective = objective or default_objective(goals)
    objective.check(goals.specs)
    return goals, objective, find_optimum(goals, objective, np.random.default_rng(request.seed))


def _candidate(goals: Goals, point: Floats, cost: Floats | None) -> Candidate:
    forecast = goals.model.predictive.at(point[None])
    return Candidate(
        **vars(assess(goals.model, forecast)),
        expected_loss=goals.expected_loss(forecast, cost)[0] if goals.has_loss else None,
        desirability=goals.desirability(forecast.mean)[0],
    )


def _alternative(
    candidate: Candidate,
    source: Literal["near_equal", "objective", "model"],
    label: str,
    claimed: Candidate | None = None,
) -> Alternative:
    return Alternative(
        **vars(candidate),
        source=source,
        label=label,
        own_probability=claimed.probability if claimed else None,
        own_expected_loss=claimed.expected_loss if claimed else None,
    )


def _near_equals(
    goals: Goals, objective: Objective, peaks: Peaks, best: Candidate, cost: Floats | None
) -> list[Alternative]:
    near = peaks.x[1:][peaks.scores[1:] > peaks.scores[0] - NEAR_SCORE]
    least = max((best.probability or 0) - NEAR_PROBABILITY, objective.min_probability or 0)
    candidates = (_candidate(goals, point, cost) for point in near)
    return [
        _alternative(each, "near_equal", "near-equal optimum")
        for each in candidates
        if (each.probability or 0) >= least
    ]


def _mean_in_words(goals: Goals, response: ResponsePrediction) -> str:
    unit = next(spec.unit for spec in goals.specs if spec.name == response.name)
    return f"'{response.name}' {amount(response.name, f'{response.mean:.5g}', unit)}"


def _interval_in_words(goals: Goals, response: ResponsePrediction) -> str:
    mean, lower, upper = _mean_in_words(goals, response), response.prediction_lower, response.prediction_upper
    if lower is None or lower == upper:
        return mean
    span = f"from {lower:.5g} up" if upper is None else f"{lower:.5g} to {upper:.5g}"
    return f"{mean} (95% prediction interval {span})"


def _goals_in_words(goals: Goals, objective: Objective, best: Candidate) -> str:
    stated = [each for each, weight in zip(best.responses, goals.weights, strict=True) if weight]
    if not stated:
        return ""
    values = [_mean_in_words(goals, each) for each in stated]
    words = f" Expect {listing(values, len(values))}."
    wanted = required_conformance(goals, objective)
    if wanted is None or (best.probability or 0) >= wanted:
        return words
    subject = f"the goal{'s' * (len(stated) > 1)} for {quoted(each.name for each in stated)}"
    return f"{words} The limits left no room for {subject}, since no setting reaches {100 * wanted:.6g}%."


def _summary(goals: Goals, objective: Objective, point: Floats, best: Candidate) -> str:
    opening = "The search ended at" if is_no_guide(goals.model) else "The best setting is"
    setting = f"{opening} {setting_in_words(goals.model.space, point)}"
    if best.probability is None:
        return (
            f"{setting}. There, expect {listing(_interval_in_words(goals, each) for each in best.responses)}."
        )
    chance = f"The chance of a good part there is {chance_in_words(best)}"
    weakest = (
        f"; '{best.limiting_response}' is the most likely to miss"
        if len(goals.model.predictive.limited) > 1
        else ""
    )
    warning = "" if best.probability >= POOR else " Most parts will miss their limits."
    return f"{setting}. {chance}{weakest}.{warning}{_goals_in_words(goals, objective, best)}"


KIND = Kind(
    name="optimize",
    purpose="Find the best setting, and the chance of a good part there.",
    request=OptimizeRequest,
    result=OptimizeResult,
    check=check,
    run=run,
    heavy_imports=("scipy.optimize",),
)
