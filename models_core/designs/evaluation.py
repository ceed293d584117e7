"""What a design will be able to tell, before any run is made: aliasing, power and prediction variance."""

import numpy as np
from pydantic import Field

from setpoint.models_core.designs.candidates import best_moves, candidate_runs, directions, move_count
from setpoint.models_core.designs.plan import Plan
from setpoint.models_core.designs.power import TermTest
from setpoint.models_core.designs.refinement import STRIDES
from setpoint.models_core.domain.arrays import Floats, batches
from setpoint.models_core.domain.sample import group_rows
from setpoint.models_core.domain.spec import Record
from setpoint.models_core.linear.terms import Order, contrasts, term_label

# Aliasing among more columns than this is worked out for the main effects only.
MOST_ALIAS_COLUMNS = 1500
IDENTICAL = 1 - 1e-9
WHOLE_PLOT, SUBPLOT = "whole plot", "subplot"
# Work allowed for a step of the climbs to the largest prediction variance, in moves × coefficients².
CLIMB_WORK = 3e8


class PlannedTerm(Record):
    term: str
    standard_error: float = Field(
        description="Of its coded coefficient, in standard deviations of the noise."
    )
    power: float | None = Field(
        description="Chance that the 5% test finds it, if it moves the response by `effect_size`. "
        "Where every response is pass/fail, it is `pass_fail_power`."
    )
    pass_fail_power: float | None = Field(
        None,
        description="The same chance for a pass/fail response, if it moves the rate by `failure_change`.",
    )
    stratum: str | None = Field(None, description="In a split-plot design: `whole plot` or `subplot`.")
    df: float | None = Field(None, description="Error degrees of freedom of its test.")


class Stratum(Record):
    """The whole plots or the subplots of a split-plot design, each of which has an error of its own."""

    name: str = Field(description="`whole plot` or `subplot`.")
    count: int = Field(description="How many whole plots, or runs.")
    error_df: int = Field(description="Degrees of freedom left to estimate its error.")
    power: float | None = Field(
        description="The lowest among its main effects; null if one cannot be tested."
    )


class Aliasing(Record):
    """Among main effects, two-factor interactions, squares and blocks."""

    groups: list[list[str]] = Field(description="The terms of one group cannot be told apart.")
    main_with_main: float = Field(description="Largest correlation between two main effects.")
    main_with_second_order: float = Field(description="Between a main effect and an interaction or square.")
    second_order: float = Field(description="Between two interactions or squares.")


class PredictionVariance(Record):
    """Of the fitted mean over the region, in units of the noise's variance."""

    average: float
    maximum: float
    fractions: list[float] = Field(description="Shares of the region, for the fraction-of-design-space plot.")
    variances: list[float] = Field(description="That share has a variance no higher than this.")


def planned_terms(
    plan: Plan, tests: list[TermTest], pass_fail: list[float | None] | None, measured: bool
) -> list[PlannedTerm]:
    """`pass_fail` are the powers for such a response, if there is one, and `measured` says whether there is another."""
    terms = []
    for test, for_failures in zip(tests, pass_fail or [None] * len(tests), strict=True):
        for_measurements = test.power(plan.problem.options.effect_size, test.df) if test.df else None
        stratum = WHOLE_PLOT if plan.problem.hard[list(test.term)].all() else SUBPLOT
        terms.append(
            PlannedTerm(
                term=term_label(plan.problem.space, test.term),
                standard_error=float(np.sqrt(plan.model.dispersion.diagonal()[test.columns].max())),
                power=for_measurements if measured else for_failures,
                pass_fail_power=for_failures,
                stratum=None if plan.plots is None else stratum,
                df=test.df,
            )
        )
    return terms


def with_own_effect(plan: Plan, terms: list[PlannedTerm]) -> list[PlannedTerm]:
    """A mixture's component cannot move alone, so no effect size, and no power, belongs to a term that has one."""
    components, every = set(plan.problem.space.components), plan.model.basis.terms[1:]
    return [each for each, term in zip(terms, every, strict=True) if components.isdisjoint(term)]


def strata(plan: Plan, terms: list[PlannedTerm]) -> list[Stratum]:
    if plan.plots is None:
        return []
    sizes = {
        WHOLE_PLOT: (plan.plots.max() + 1, plan.model.whole_plot_df),
        SUBPLOT: (len(plan.x), plan.model.error_df),
    }
    mains = [
        each
        for each, term in zip(terms, plan.model.basis.terms[1:], strict=True)
        if len(term) == 1 and term[0] not in plan.problem.space.components
    ]
    lowest = {
        name: min((each.power or 0 for each in mains if each.stratum == name), default=0) for name in sizes
    }
    return [
        Stratum(name=name, count=count, error_df=df, power=lowest[name] or None)
        for name, (count, df) in sizes.items()
    ]


def aliasing(plan: Plan) -> Aliasing:
    problem = plan.problem
    order: Order = "quadratic" if problem.coefficients("quadratic") <= MOST_ALIAS_COLUMNS else "linear"
    basis = problem.basis(order)
    matrix = basis(plan.x)
    matrix = matrix - matrix.mean(axis=0)
    lengths = np.linalg.norm(matrix, axis=0)
    varies = lengths > 1e-9
    matrix, owners = matrix[:, varies] / lengths[varies], basis.owners[varies]
    correlations = np.abs(matrix.T @ matrix).clip(max=1) * (owners[:, None] != owners)
    labels = np.array([term_label(problem.space, basis.terms[owner]) for owner in owners], dtype=object)

    between = contrasts(plan.blocks, problem.options.blocks)
    in_blocks = np.linalg.norm(np.linalg.qr(between - between.mean(axis=0)).Q.T @ matrix, axis=0) > IDENTICAL
    leaders = ((correlations > IDENTICAL) | np.eye(len(owners), dtype=bool)).argmax(axis=1)
    groups = [list(labels[leaders == leader]) for leader in np.unique(leaders[~in_blocks])]
    groups = [list(dict.fromkeys(group)) for group in [*groups, ["block", *labels[in_blocks]]]]
    main = np.array([len(basis.terms[owner]) == 1 for owner in owners])

    def largest(rows: Floats) -> float:
        return round(float(rows.max(initial=0)), 9)

    return Aliasing(
        groups=[list(group) for group in dict.fromkeys(map(tuple, groups)) if len(group) > 1],
        main_with_main=largest(correlations[main][:, main]),
        main_with_second_order=largest(correlations[main][:, ~main]),
        second_order=largest(correlations[~main][:, ~main]),
    )


def prediction_variance(plan: Plan) -> PredictionVariance:
    variances, fractions = plan.model.prediction_variance(plan.model.sample), np.linspace(0, 1, 51)
    maximum = max(variances.max(), _largest_variance(plan))
    return PredictionVariance(
        average=variances.mean(),
        maximum=maximum,
        fractions=fractions.round(2).tolist(),
        variances=[*np.quantile(variances, fractions[:-1]).tolist(), maximum],
    )


def _largest_variance(plan: Plan) -> float:
    """It peaks at corners and edges, where an even sample never falls. They are too many to list, so this climbs."""
    problem, variance_at = plan.problem, plan.model.prediction_variance
    region, rng = problem.region, problem.rng()
    x = np.vstack([candidate_runs(region, problem.levels(count), rng) for count in (2, 3)])
    steps, heights = directions(region, rng), variance_at(x)
    width = move_count(region, steps, STRIDES) * len(plan.model.basis)
    highest = np.argsort(-heights)[: int(np.clip(CLIMB_WORK // (width * len(plan.model.basis)), 2, 200))]
    x, heights, largest = x[highest], heights[highest], heights.max()
    for _ in range(3 * len(problem.space)):
        reached = np.empty_like(heights)
        for part in batches(len(x), width):
            x[part], reached[part] = best_moves(
                region, x[part], steps, STRIDES, lambda at, _: variance_at(at)
            )
        largest, rose = max(largest, reached.max(initial=0)), reached > heights * (1 + 1e-9)
        if not rose.any():
            break
        # Many climbs merge.
        distinct = np.flatnonzero(rose)[group_rows(x[rose])[0]]
        x, heights = x[distinct], reached[distinct]
    return float(largest)


def d_efficiency(plan: Plan) -> float:
    """|XᵀX|^(1/p) a run: 1 for an orthogonal design at two levels."""
    return float(
        np.exp(-np.linalg.slogdet(plan.model.dispersion).logabsdet / len(plan.model.basis)) / len(plan.x)
    )
