"""Factorial and screening designs."""

from math import prod

import numpy as np

from setpoint.models_core.designs.layout import Layout
from setpoint.models_core.designs.problem import DesignProblem
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.linear.fractions import (
    MAX_BASE_FACTORS,
    Fraction,
    least_aberration,
    smallest_fraction,
)

# pydoe builds Hadamard matrices of every size up to this.
LARGEST_PLACKETT_BURMAN = 112


def full_factorial(problem: DesignProblem) -> Layout:
    options = problem.options
    numeric = options.levels or (3 if options.order == "quadratic" else 2)
    levels = problem.levels(numeric)
    problem.require_room(prod(map(len, levels)), "A full factorial")
    x = np.column_stack([grid.ravel(order="F") for grid in np.meshgrid(*levels, indexing="ij")])
    two_level = all(len(values) == 2 for values in levels)
    return Layout(
        x,
        "quadratic" if numeric > 2 else "interactions" if len(levels) > 1 else "linear",
        options.centre_points or 0,
        Fraction.full(len(levels)).split(problem.parts) if two_level else None,
    )


def fractional_factorial(problem: DesignProblem) -> Layout:
    fraction = _fraction(problem)
    problem.require_room(len(fraction.runs), "This fractional factorial")
    return Layout(
        _from_signs(problem, fraction.runs),
        "interactions" if fraction.reaches(5) else "linear",
        problem.options.centre_points or 0,
        fraction.split(problem.parts),
        fraction.resolution,
        fraction.generators(problem.space.names),
    )


def _fraction(problem: DesignProblem) -> Fraction:
    """The smallest that reaches a stated resolution; else the largest that the budget allows."""
    options, factors = problem.options, len(problem.space)
    if options.resolution is None and options.runs is not None:
        affordable = min(problem.room().bit_length() - 1, MAX_BASE_FACTORS)
        return least_aberration(factors, max(affordable, factors.bit_length()))
    resolution = options.resolution or (5 if options.order == "interactions" else 4)
    if (fraction := smallest_fraction(factors, resolution)) is None:
        raise InputError(
            "too_many_runs",
            f"No fraction of resolution {resolution} was found for {factors} factors within "
            f"{2**MAX_BASE_FACTORS} runs. Lower `resolution`, or use type 'd_optimal'.",
        )
    return fraction


def plackett_burman(problem: DesignProblem) -> Layout:
    from pydoe import pbdesign

    factors = len(problem.space)
    runs = 4 * (factors // 4 + 1)
    problem.require_room(runs, "A Plackett-Burman design")
    if problem.options.runs is not None:
        runs = min(problem.room() // 4 * 4, LARGEST_PLACKETT_BURMAN)
    signs = _well_spread_columns(pbdesign(runs - 1), factors)
    return Layout(_from_signs(problem, signs), "linear", problem.options.centre_points or 0)


def _well_spread_columns(signs: Floats, count: int) -> Floats:
    """Where there is a choice, the columns least like an interaction of those already taken."""
    taken: list[int] = []
    harm = np.zeros(signs.shape[1])
    for _ in range(count):
        column = int(harm.argmin())
        harm += ((signs.T @ (signs[:, taken] * signs[:, [column]])) ** 4).sum(axis=1)
        harm[column] = np.inf
        taken.append(column)
    return signs[:, taken]


def definitive_screening(problem: DesignProblem) -> Layout:
    """A budget beyond the least buys the runs of a design for more factors, which estimate the noise."""
    from pydoe import definitive_screening_design

    categorical = problem.space.categorical
    own_centres = 2 if categorical.any() else 1
    centre_points = problem.centre_points(own_centres)

    def folded(spare_factors: int) -> Floats:
        counts = int((~categorical).sum()), int(categorical.sum())
        return definitive_screening_design(*counts, n_fake_factors=spare_factors)[own_centres:]

    # With fewer than three factors the squares cannot be told apart.
    least = max(0, 3 - len(categorical))
    problem.require_room(len(folded(least)), "A definitive screening design", centre_points)
    room = problem.room(centre_points)
    most = least if problem.options.runs is None else min(room // 2, 100) - len(categorical)
    signs = next(x for x in map(folded, range(most, least - 1, -1)) if len(x) <= room)
    signs = signs[:, np.argsort(np.argsort(categorical, kind="stable"))]
    return Layout(_from_signs(problem, signs), "linear", centre_points)


def _from_signs(problem: DesignProblem, signs: Floats) -> Floats:
    return np.where(problem.space.categorical, (signs + 1) / 2, signs)
