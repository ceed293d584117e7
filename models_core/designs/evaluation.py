"""What a design will be able to tell, before any run is made: aliasing, power and prediction variance."""

from itertools import product

import numpy as np
from pydantic import Field
from scipy.special import fdtri, ncfdtr

from setpoint.models_core.designs.plan import Plan
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.spec import Record
from setpoint.models_core.linear.terms import Basis, Order, Term, contrasts, term_label

SIGNIFICANCE = 0.05
# Aliasing among more columns than this is worked out for the main effects only.
MOST_ALIAS_COLUMNS = 1500
IDENTICAL = 1 - 1e-9


class PlannedTerm(Record):
    term: str
    standard_error: float = Field(
        description="Of its coded coefficient, in standard deviations of the noise."
    )
    power: float | None = Field(
        description="Chance that the 5% test finds it, if it moves the response by `effect_size`."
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


def planned_terms(plan: Plan) -> list[PlannedTerm]:
    model = plan.model
    terms = []
    for index, term in enumerate(model.basis.terms[1:], 1):
        own = np.flatnonzero(model.basis.owners == index)
        dispersion = model.dispersion[np.ix_(own, own)]
        power = None
        if model.error_df:
            critical = fdtri(len(own), model.error_df, 1 - SIGNIFICANCE)
            shift = plan.problem.options.effect_size**2 / _hardest_contrast(plan, term, dispersion)
            # Far into the tail SciPy gives NaN for what is zero.
            power = 1 - float(np.nan_to_num(ncfdtr(len(own), model.error_df, shift, critical)))
        error = float(np.sqrt(dispersion.diagonal().max()))
        terms.append(
            PlannedTerm(term=term_label(plan.problem.space, term), standard_error=error, power=power)
        )
    return terms


def _hardest_contrast(plan: Plan, term: Term, dispersion: Floats) -> float:
    """The largest variance of the term's change between two settings: the least favourable effect's."""
    factors = sorted(set(term))
    space, levels = plan.problem.space.subset(factors), plan.problem.levels(3)
    cells = np.array(list(product(*(levels[index] for index in factors))))
    rows = Basis(space, [tuple(factors.index(index) for index in term)])(cells)
    products = rows @ dispersion @ rows.T
    return float((products.diagonal()[:, None] + products.diagonal() - 2 * products).max())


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


def prediction_variance(plan: Plan, extremes: Floats) -> PredictionVariance:
    """`extremes` are the corners and edges, where the variance peaks and an even sample never falls."""
    variances, fractions = plan.model.prediction_variance(plan.model.sample), np.linspace(0, 1, 51)
    maximum = max(variances.max(), plan.model.prediction_variance(extremes).max())
    return PredictionVariance(
        average=variances.mean(),
        maximum=maximum,
        fractions=fractions.round(2).tolist(),
        variances=[*np.quantile(variances, fractions[:-1]).tolist(), maximum],
    )


def d_efficiency(plan: Plan) -> float:
    """|XᵀX|^(1/p) a run: 1 for an orthogonal design at two levels."""
    return float(
        np.exp(-np.linalg.slogdet(plan.model.dispersion).logabsdet / len(plan.model.basis)) / len(plan.x)
    )
