"""Whole plots: runs that share one setting of the hard-to-change factors, and the error of making it."""

from dataclasses import dataclass

import numpy as np

from setpoint.models_core.designs.blocking import interchange
from setpoint.models_core.designs.problem import DesignProblem
from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.sample import group_rows
from setpoint.models_core.linear.terms import Order

# Degrees of freedom to aim for in each stratum, when the request leaves the sizes open.
SPARE_DF = 3


@dataclass(frozen=True)
class Sizes:
    """Of one replicate of an optimal split-plot design, and the degrees of freedom that all of them leave."""

    plots: int
    runs: int
    whole_plot_df: int
    subplot_df: int

    @classmethod
    def of(cls, problem: DesignProblem, order: Order, coefficients: int, centre_plots: int) -> "Sizes":
        """As stated, or else chosen. Raises InputError where the model's `coefficients` cannot be estimated."""
        options, replicates = problem.options, problem.options.replicates
        among = problem.coefficients(order, problem.hard)
        within, blocks = max(coefficients - among, 0), options.blocks - 1
        centre_df = (options.centre_points or 0) * options.blocks - centre_plots

        def sized(plots: int) -> Sizes:
            each = max(2, -(-(plots + within + -(-SPARE_DF // replicates)) // plots))
            runs = problem.room() if options.runs else min(plots * each, problem.room())
            subplot_df = (runs - plots) * replicates + centre_df - within
            return cls(plots, runs, plots * replicates + centre_plots - among - blocks, subplot_df)

        least = among + problem.parts - 1
        plots = _stated_plots(problem, order, least, centre_plots)
        problem.require_room(
            (plots or least) + max(within, 1), f"The {order} model in {plots or least} whole plots"
        )
        counts = [plots] if plots else range(least, problem.room() - max(within, 1) + 1)
        return min(map(sized, counts), key=lambda sizes: sizes._drawbacks(problem.parts))

    def _drawbacks(self, blocks: int) -> tuple[float, ...]:
        """Both strata must be testable. After that, equal plots are worth one or two more resets."""
        fewest = min(self.whole_plot_df, self.subplot_df)
        uneven = (self.runs % self.plots > 0) + (self.plots % blocks > 0)
        return -min(fewest, 2), abs(self.whole_plot_df - SPARE_DF - 0.25) + 2 * uneven


def _stated_plots(problem: DesignProblem, order: Order, least: int, centre_plots: int) -> int | None:
    """In one replicate, without those of the centre points."""
    stated, replicates = problem.options.whole_plots, problem.options.replicates
    if stated is None:
        return None
    plots, over = divmod(stated - centre_plots, replicates)
    if plots < least:
        raise InputError(
            "too_few_whole_plots",
            f"The {order} model needs at least {least * replicates + centre_plots} whole plots here, and more to "
            f"test the hard-to-change factors; `whole_plots` is {stated}. Allow more, or lower `order`.",
        )
    if over:
        raise InputError(
            "bad_option",
            f"{stated - centre_plots} whole plots, centre points aside, cannot be shared equally among "
            f"{replicates} replicates. Change `whole_plots`, or give `runs` in place of `replicates`.",
        )
    return plots


def grouped(problem: DesignProblem, x: Floats, *labels: Ints) -> Ints:
    """Each run's group (n,), of those that have the same hard-to-change setting and `labels` (n,)."""
    return group_rows(np.column_stack([x[:, problem.hard].round(9), *labels]))[1]


def whole_plots(problem: DesignProblem, order: Order, x: Floats, blocks: Ints, set_ups: Ints) -> Ints:
    """Each run's whole plot (n,). Runs of different `set_ups` (n,) are kept apart, if the plots stated allow it."""
    plots, wanted = grouped(problem, x, blocks, set_ups), problem.options.whole_plots
    if wanted is not None and wanted != plots.max() + 1:
        plots = _divided(problem, problem.basis(order)(x), grouped(problem, x, blocks), wanted)
    if plots.max() + 1 == len(x):
        raise InputError(
            "unsuitable_design",
            "Every run would be a whole plot of its own. Leave out `type`, or ask for fewer `whole_plots`.",
        )
    return plots


def _divided(problem: DesignProblem, matrix: Floats, groups: Ints, wanted: int) -> Ints:
    """Splits the largest groups, each into plots that are as like one another as they can be."""
    sizes = np.bincount(groups)
    if not len(sizes) <= wanted <= len(groups):
        raise InputError(
            "unsuitable_design",
            f"This design takes {len(sizes)} to {len(groups) - 1} whole plots, not {wanted}. "
            "Leave out `type` to get one that suits `whole_plots`.",
        )
    shares = np.ones_like(sizes)
    for _ in range(wanted - len(sizes)):
        shares[(sizes / shares).argmax()] += 1
    parts = np.zeros_like(groups)
    for group in np.flatnonzero(shares > 1):
        own = matrix[groups == group]
        # The main effects come first among the columns.
        importance = np.where(np.arange(own.shape[1]) < problem.coefficients("linear"), 3.0, 0.0)
        parts[groups == group] = interchange(own, importance, shares[group], problem.rng())
    return group_rows(np.column_stack([groups, parts]).astype(float))[1]


def whitened(matrix: Floats, plots: Ints, ratio: float) -> Floats:
    """V^(−½) @ `matrix` (…, n, p), for V = I + `ratio`·ZZᵀ and Z the indicators of `plots` (n,)."""
    indicators = (plots == np.unique(plots)[:, None]).astype(float)
    sizes = indicators.sum(axis=1)
    shrinkage = (1 - (1 + ratio * sizes) ** -0.5) / sizes
    return matrix - (indicators.T * shrinkage) @ (indicators @ matrix)
