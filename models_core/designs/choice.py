"""Picks a design for the factors and the budget: a classical one where it fits, else an optimal one."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from setpoint.models_core.designs.evaluation import d_efficiency
from setpoint.models_core.designs.optimal import richest_order
from setpoint.models_core.designs.options import MAX_WHOLE_PLOTS, DesignType
from setpoint.models_core.designs.plan import Plan
from setpoint.models_core.designs.problem import DesignProblem
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.linear.terms import Order

# With more factors than this and no budget, it is cheaper to screen first.
MOST_FOR_QUADRATIC = 5
SPARE_RUNS = 3
# A classical design must use this share of the budget; with none, at most this many runs a coefficient.
LEAST_USE = 0.7
MOST_RUNS_A_COEFFICIENT = 3
CURVATURE_CHECK = 4


@dataclass(frozen=True)
class Choice:
    type: DesignType
    merit: str
    options: dict[str, Any] = field(default_factory=dict)
    least_numeric: int = 0
    least_centre_runs: int = 0


_FULL = Choice("full_factorial", "runs every combination, so that no effect is aliased")
CLASSICAL: dict[Order, list[Choice]] = {
    "quadratic": [
        Choice(
            "central_composite",
            "covers the whole box without leaving the ranges",
            {"axial": "face_centred"},
            least_centre_runs=2,
        ),
        Choice("box_behnken", "does that without running the corners", least_centre_runs=2),
    ],
    "interactions": [
        _FULL,
        Choice("fractional_factorial", "of resolution V keeps all of those apart", {"resolution": 5}),
    ],
    "linear": [
        Choice(
            "definitive_screening",
            "keeps main effects clear of interactions and shows curvature",
            least_numeric=4,
        ),
        _FULL,
        Choice(
            "fractional_factorial", "keeps main effects clear of two-factor interactions", {"resolution": 4}
        ),
        Choice("plackett_burman", "estimates every main effect independently in so few runs"),
    ],
}
_D_OPTIMAL = Choice("d_optimal", "estimates the effects most precisely")
OPTIMAL: dict[Order, Choice] = {
    "quadratic": Choice("i_optimal", "predicts most precisely over the region"),
    "interactions": _D_OPTIMAL,
    "linear": _D_OPTIMAL,
}
MODELS: dict[Order, str] = {
    "quadratic": "a quadratic",
    "interactions": "main effects and two-factor interactions",
    "linear": "main effects",
}


def chosen_plan(problem: DesignProblem) -> tuple[Plan, str]:
    """The plan, and why it was chosen."""
    order, why = _order(problem)
    if problem.hard.any():
        split, merit = _split_plot(problem.with_options(order=order), OPTIMAL[order])
        return split, f"{why} With factors that are hard to change, the {split.title} {merit}."
    for choice in [] if problem.space.components else CLASSICAL[order]:
        with suppress(InputError):
            if plan := _classical(problem.with_options(type=choice.type, **choice.options), choice, order):
                return plan, f"{why} A {plan.title} {choice.merit}."
    choice = OPTIMAL[order]
    plan = Plan.of(problem.with_options(order=order), choice.type)
    if problem.space.components:
        return plan, f"{why} For a mixture, the {plan.title} {choice.merit}."
    obstacle = "keeps to the constraints" if len(problem.region.rows) else "suits these factors and runs"
    return plan, f"{why} No classical design {obstacle}; the {plan.title} {choice.merit}."


def _split_plot(problem: DesignProblem, choice: Choice) -> tuple[Plan, str]:
    """An optimal design, unless a regular fraction of its size is as good: the search can just miss one."""
    plan = Plan.of(problem, choice.type)
    if plan.plots is not None and choice is _D_OPTIMAL:
        plots = min(int(plan.plots.max()) + 1, MAX_WHOLE_PLOTS)
        with suppress(InputError):
            regular = Plan.of(
                problem.with_options(runs=len(plan.x), whole_plots=plots), "fractional_factorial"
            )
            if len(regular.x) == len(plan.x) and d_efficiency(regular) > d_efficiency(plan) - 1e-9:
                plan = regular if regular.layout.resolution else replace(regular, type="full_factorial")
    return plan, choice.merit


def _order(problem: DesignProblem) -> tuple[Order, str]:
    options = problem.options
    if options.order is not None:
        return options.order, f"You asked for {MODELS[options.order]}."
    if options.runs is None and len(problem.space) - bool(problem.space.components) > MOST_FOR_QUADRATIC:
        return "linear", f"With {len(problem.space)} factors, it is cheaper to find first which ones matter."
    order = richest_order(problem, SPARE_RUNS)
    if options.whole_plots is not None:
        return order, f"{options.whole_plots} whole plots and their runs are enough for {MODELS[order]}."
    if options.runs is None:
        return order, f"The factors are few enough to fit {MODELS[order]}."
    return order, f"A budget of {options.runs} runs is enough for {MODELS[order]}."


def _classical(problem: DesignProblem, choice: Choice, order: Order) -> Plan | None:
    if problem.numeric_count < choice.least_numeric:
        return None
    options = problem.options
    plan = _with_curvature_check(Plan.of(problem, choice.type))
    plan.require_estimable()
    if (
        plan.layout.centre_points * options.blocks < choice.least_centre_runs
        and options.centre_points is None
    ):
        return None
    if options.runs is None:
        lean = len(plan.layout.x) <= max(MOST_RUNS_A_COEFFICIENT * problem.coefficients(order), 8)
        return plan if lean and plan.model.error_df else None
    return plan if len(plan.x) >= LEAST_USE * options.runs else None


def _with_curvature_check(plan: Plan) -> Plan:
    """Centre points for a design that has none, as far as the budget goes."""
    problem, options = plan.problem, plan.problem.options
    spare = CURVATURE_CHECK if options.runs is None else min(options.runs - len(plan.x), CURVATURE_CHECK)
    if plan.layout.centre_points or options.centre_points is not None or not problem.numeric_count:
        return plan
    return Plan.of(problem.with_options(centre_points=spare // options.blocks), plan.type)
