"""D- and I-optimal designs, for any constraints, steps, categories and blocks."""

from collections.abc import Callable

import numpy as np

from setpoint.models_core.designs.candidates import candidate_runs, directions, even_sample
from setpoint.models_core.designs.exchange import Criterion, exchange
from setpoint.models_core.designs.layout import Layout, centre_runs, split_evenly
from setpoint.models_core.designs.options import MAX_COEFFICIENTS
from setpoint.models_core.designs.problem import DesignProblem
from setpoint.models_core.designs.refinement import Refinement
from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.linear.terms import Order, contrasts

# Runs beyond the coefficients when no budget is given, for the noise and for lack of fit.
SPARE_RUNS = 5
# Work allowed for the starts, in candidates × coefficients × runs.
START_WORK = 1.5e8
MOST_STARTS = 32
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
        if needed <= min(problem.room(), MAX_COEFFICIENTS) and over >= spare:
            return order
    return "linear"


def _optimal(problem: DesignProblem, criterion: Criterion) -> Layout:
    order, rng = problem.options.order or richest_order(problem, 1), problem.rng()
    if (size := problem.coefficients(order)) > MAX_COEFFICIENTS:
        raise InputError(
            "model_too_large",
            f"The {order} model has {size:,} coefficients, and an optimal design takes at most "
            f"{MAX_COEFFICIENTS}. Lower `order`, or screen the factors first.",
        )
    candidates = candidate_runs(problem.region, problem.levels(_grid_levels(problem, order, criterion)), rng)
    over = even_sample(problem.region, rng) if criterion.average_variance else candidates
    columns = _orthonormal_columns(problem.basis(order), over)
    matrix = columns(candidates)
    runs = _run_count(problem, order, matrix.shape[1])
    centre_points = problem.options.centre_points or 0
    centres = columns(centre_runs(problem, centre_points * problem.options.blocks))
    known = centres.T @ centres / problem.options.replicates

    starts = int(np.clip(START_WORK // (matrix.size * runs), 2, MOST_STARTS))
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
    standard = np.lexsort(x.round(9).T)
    return Layout(x[standard], order, centre_points, parts[standard])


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
