"""The classical designs for a quadratic. A categorical factor repeats the design at each of its levels."""

from itertools import product
from math import prod

import numpy as np

from setpoint.models_core.designs.layout import Layout
from setpoint.models_core.designs.problem import DesignProblem
from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.linear.fractions import Fraction, smallest_fraction

# Box and Behnken's own counts, by number of factors.
BOX_BEHNKEN_CENTRES = {3: 3, 4: 3, 5: 6, 6: 6, 7: 6, 8: 8, 9: 10, 10: 10, 11: 12, 12: 12}


def central_composite(problem: DesignProblem) -> Layout:
    factors = problem.numeric_count
    cube = _cube(problem, factors)
    crossings = _crossings(problem)
    runs = (len(cube.runs) + 2 * factors) * crossings
    usual = _uniform_precision_centres(factors, len(cube.runs)) * crossings
    centre_points = problem.centre_points(usual, runs)
    problem.require_room(runs, "A central composite design", centre_points)

    alpha = _axial_distance(problem, factors, len(cube.runs), centre_points / crossings)
    x = np.vstack([cube.runs, np.kron(np.eye(factors), [[-alpha], [alpha]])])
    if problem.options.axial == "inscribed":
        x /= max(alpha, 1)
    parts = _axial_block_apart(cube, problem.parts)
    parts = None if parts is None else np.tile(parts, crossings)
    return Layout(_at_each_level(problem, x), "quadratic", centre_points, parts, alpha=alpha)


def _cube(problem: DesignProblem, factors: int) -> Fraction:
    """The smallest of resolution V, or a larger one if only that can be split into the blocks."""
    smallest = smallest_fraction(factors, 5)
    assert smallest is not None
    return Fraction.full(factors) if factors == 5 and problem.parts > 2 else smallest


def _uniform_precision_centres(factors: int, cube_runs: int) -> int:
    """Box and Hunter's count, which makes predictions as precise at the centre as at unit distance."""
    moment = (factors + 3 + np.sqrt(9 * factors**2 + 14 * factors - 7)) / (4 * (factors + 2))
    return round(moment * (np.sqrt(cube_runs) + 2) ** 2 - cube_runs - 2 * factors)


def _axial_distance(problem: DesignProblem, factors: int, cube_runs: int, centre_points: float) -> float:
    options = problem.options
    if options.alpha is not None:
        return options.alpha
    if options.axial == "face_centred":
        return 1.0
    if options.axial in ("rotatable", "inscribed") or (options.axial is None and problem.parts == 1):
        return cube_runs**0.25
    # Centre points for each replicate that a block holds.
    centres = centre_points * options.blocks / (problem.parts * options.replicates)
    if problem.parts == 1:
        # The squares' estimates are then uncorrelated.
        return np.sqrt((np.sqrt(cube_runs * (cube_runs + 2 * factors + centres)) - cube_runs) / 2)
    # Every block then has the same mean of each square.
    return np.sqrt(cube_runs * (2 * factors + centres) / (2 * (cube_runs + (problem.parts - 1) * centres)))


def _axial_block_apart(cube: Fraction, parts: int) -> Ints | None:
    of_cube = cube.split(parts - 1) if parts > 1 else None
    return None if of_cube is None else np.concatenate([of_cube, np.full(2 * len(cube.masks), parts - 1)])


def box_behnken(problem: DesignProblem) -> Layout:
    from pydoe import bbdesign

    factors = problem.numeric_count
    x = bbdesign(factors, center=0)
    crossings = _crossings(problem)
    centre_points = problem.centre_points(BOX_BEHNKEN_CENTRES[factors] * crossings, len(x) * crossings)
    if not centre_points:
        raise InputError(
            "unsuitable_design", "A Box-Behnken design cannot fit a quadratic without `centre_points`."
        )
    problem.require_room(len(x) * crossings, "A Box-Behnken design", centre_points)
    return Layout(_at_each_level(problem, x), "quadratic", centre_points)


def _crossings(problem: DesignProblem) -> int:
    return prod(len(factor.levels) or 1 for factor in problem.space.factors)


def _at_each_level(problem: DesignProblem, numeric: Floats) -> Floats:
    categorical = problem.space.categorical
    cells = list(product(*map(range, problem.level_counts[categorical])))
    x = np.empty((len(cells) * len(numeric), len(categorical)))
    x[:, ~categorical] = np.tile(numeric, (len(cells), 1))
    x[:, categorical] = np.repeat(cells, len(numeric), axis=0)
    return x
