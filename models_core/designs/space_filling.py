"""Runs spread over the whole region, for surfaces that no polynomial follows."""

import numpy as np

from setpoint.models_core.designs.candidates import even_sample, from_unit
from setpoint.models_core.designs.layout import Layout
from setpoint.models_core.designs.optimal import richest_order
from setpoint.models_core.designs.problem import DesignProblem
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import Notice

RUNS_A_FACTOR = 10
NOT_LATIN = Notice(
    code="constrained_hypercube",
    message="No Latin hypercube keeps to the constraints, so the runs are spread evenly over what they allow.",
)


def latin_hypercube(problem: DesignProblem) -> Layout:
    options, region = problem.options, problem.region
    problem.require_room(max(2, problem.parts), "A Latin hypercube")
    runs = problem.room() if options.runs else min(RUNS_A_FACTOR * len(problem.space), problem.room())
    centre_points = options.centre_points or 0
    budget = runs * options.replicates + centre_points * options.blocks
    order = richest_order(problem.with_options(runs=budget), 1)
    x = from_unit(region, _hypercube(runs, len(problem.space), problem.rng()))
    if region.contains(x).all():
        return Layout(x[np.lexsort(x.T)], order, centre_points)
    sample = even_sample(region, problem.rng())
    x = sample[_farthest_first(problem.space.to_unit(sample), runs)]
    return Layout(x[np.lexsort(x.T)], order, centre_points, notices=[NOT_LATIN])


def _hypercube(runs: int, factors: int, rng: np.random.Generator) -> Floats:
    """SciPy's, of low discrepancy, with each column stretched so that its strata's middles reach both ends."""
    from scipy.stats import qmc

    optimization = "random-cd" if runs * factors <= 20_000 else None
    middles = qmc.LatinHypercube(factors, scramble=False, optimization=optimization, rng=rng).random(runs)
    return (middles * runs - 0.5) / (runs - 1)


def _farthest_first(points: Floats, count: int) -> list[int]:
    chosen: list[int] = []
    gaps = np.square(points - points.mean(axis=0)).sum(axis=1)
    for _ in range(count):
        chosen.append(int(gaps.argmax()))
        distances = np.square(points - points[chosen[-1]]).sum(axis=1)
        gaps = np.minimum(gaps, distances) if len(chosen) > 1 else distances
    return chosen
