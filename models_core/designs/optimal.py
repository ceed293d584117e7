"""D- and I-optimal designs, for any constraints, steps, categories and blocks."""

from collections.abc import Callable

import numpy as np

from setpoint.models_core.designs.candidates import candidate_runs, directions, even_sample
from setpoint.models_core.designs.exchange import Criterion, exchange
from setpoint.models_core.designs.layout import Layout, centre_runs, split_evenly
from setpoint.models_core.designs.mixtures import in_round_amounts
from setpoint.models_core.designs.problem import DesignProblem
from setpoint.models_core.designs.refinement import Refinement
from setpoint.models_core.designs.split_plot import SplitPlotSearch
from setpoint.models_core.designs.whole_plots import Sizes, grouped, whitened
from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.linear.terms import Order, contrasts

# Runs beyond the coefficients when no budget is given, for the noise and for lack of fit.
SPARE_RUNS = 5
# Work allowed for the starts, in candidates × coefficients × runs.
START_WORK = 1.5e8
MOST_STARTS = 32
# With more runs than this for each coefficient, every start ends about as well, and fewer are needed.
AMPLE_RUNS = 3
FINALISTS = 3


def d_optimal(problem: DesignProblem) -> Layout:
    """The smallest joint confidence region for the coefficients."""
    return _optimal(problem, Criterion(average_variance=False))


def i_optimal(problem: DesignProblem) -> Layout:
    """The least prediction variance, on average over the region."""
    return _optimal(problem, Criterion(average_variance=True))


def richest_order(problem: DesignProblem, spare: int) -> Order:
    """That the budget can estimate with `spare` runs over."""
    options = problem.options
    meaningful: dict[Order, bool] = {
        "quadratic": problem.numeric_count > 0,
        "interactions": len(problem.space) > 1,
    }
    for order in filter(meaningful.get, meaningful):
        needed = problem.coefficients(order) + problem.parts - 1
        over = (problem.room() - needed) * options.replicates + (options.centre_points or 0) * options.blocks
        over += (options.replicates - 1) * needed
        fits = needed <= min(problem.room(), problem.most_coefficients) and over >= spare
        if fits and (not problem.hard.any() or _tests_both_strata(problem, order)):
            return order
    return "linear"


def _tests_both_strata(problem: DesignProblem, order: Order) -> bool:
    try:
        sizes = Sizes.of(problem, order, problem.coefficients(order), len(set(_centres(problem)[1])))
    except InputError:
        return False
    return min(sizes.whole_plot_df, sizes.subplot_df) > 0


def _centres(problem: DesignProblem) -> tuple[Floats, Ints]:
    """The centre runs that the request states, and their whole plots."""
    blocks = np.repeat(np.arange(problem.options.blocks), problem.options.centre_points or 0)
    x = centre_runs(problem, len(blocks))
    return x, grouped(problem, x, blocks)


def _optimal(problem: DesignProblem, criterion: Criterion) -> Layout:
    order, rng = problem.options.order or richest_order(problem, 1), problem.rng()
    if (size := problem.coefficients(order)) > problem.most_coefficients:
        raise InputError(
            "model_too_large",
            f"The {order} model has {size:,} coefficients, and this optimal design takes at most "
            f"{problem.most_coefficients}. Lower `order`, or screen the factors first.",
        )
    candidates = candidate_runs(problem.region, problem.levels(_grid_levels(problem, order, criterion)), rng)
    over = even_sample(problem.region, rng) if criterion.average_variance else candidates
    columns = _orthonormal_columns(problem.basis(order), over)
    if problem.hard.any():
        return _split_plot(problem, order, criterion, candidates, columns)
    matrix = columns(candidates)
    runs = _run_count(problem, order, matrix.shape[1])
    centre_points = problem.options.centre_points or 0
    centres = columns(_centres(problem)[0])
    known = centres.T @ centres / problem.options.replicates

    useful = MOST_STARTS * min(1, AMPLE_RUNS * matrix.shape[1] / runs)
    starts = int(max(2, min(START_WORK // (matrix.size * runs), useful)))
    ranked = exchange(matrix, known, runs, criterion, starts, rng)
    steps = directions(problem.region, rng)

    def finish(x: Floats) -> tuple[float, Floats, Ints]:
        parts = split_evenly(problem, x, order)
        blocks = contrasts(parts, problem.parts)
        refinement = Refinement(
            problem.region,
            steps,
            lambda settings, runs: np.hstack([columns(settings), blocks[runs]]),
            np.pad(known, (0, problem.parts - 1)),
            criterion,
        )
        return (*refinement.refined(x), parts)

    _, x, parts = min(
        (finish(candidates[rows]) for rows in ranked[: min(1 + starts // 8, FINALISTS)]),
        key=lambda each: each[0],
    )
    x = in_round_amounts(problem.region, x)
    standard = np.lexsort(x.round(9).T)
    return Layout(x[standard], order, centre_points, parts[standard])


def _split_plot(
    problem: DesignProblem,
    order: Order,
    criterion: Criterion,
    candidates: Floats,
    columns: Callable[[Floats], Floats],
) -> Layout:
    options, (centres, centre_plots) = problem.options, _centres(problem)
    rows = whitened(columns(centres), centre_plots, options.variance_ratio)
    known = np.pad(rows.T @ rows / options.replicates, (0, problem.parts - 1))
    sizes = Sizes.of(problem, order, rows.shape[1], len(set(centre_plots)))
    plots = np.arange(sizes.runs) % sizes.plots
    parts = plots % problem.parts
    search = SplitPlotSearch(problem, columns, plots, contrasts(parts, problem.parts), known, criterion)
    x = search.best(candidates, problem.rng())
    standard = np.lexsort([*x.round(9).T, plots, *x[:, problem.hard].round(9).T])
    return Layout(x[standard], order, options.centre_points or 0, parts[standard], plots=plots[standard])


def _grid_levels(problem: DesignProblem, order: Order, criterion: Criterion) -> int:
    """Finer where that is cheap. I-optimal runs gain most, as they often lie between the middle and the ends."""
    if order != "quadratic":
        return 2
    if len(problem.space) <= 2:
        return 11
    return 5 if criterion.average_variance and len(problem.space) <= 4 else 3


def _orthonormal_columns(basis: Callable[[Floats], Floats], over: Floats) -> Callable[[Floats], Floats]:
    """Leaves out what no design could estimate, such as the constant of a mixture."""
    matrix = basis(over)
    values, vectors = np.linalg.eigh(matrix.T @ matrix / len(matrix))
    kept = values > 1e-13 * values[-1]
    whitening = vectors[:, kept] / np.sqrt(values[kept])
    return lambda x: basis(x) @ whitening


def _run_count(problem: DesignProblem, order: Order, coefficients: int) -> int:
    least = coefficients + problem.parts - 1
    problem.require_room(least, f"The {order} model, with {coefficients} coefficients,")
    if problem.options.runs is not None:
        return problem.room()
    return min(-(-(least + SPARE_RUNS) // problem.parts) * problem.parts, problem.room())
