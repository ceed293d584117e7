"""Scheffé's simplex designs, on pseudo-components, crossed with a factorial in any process factors."""

from itertools import combinations_with_replacement, product
from math import comb, prod

import numpy as np

from setpoint.models_core.designs.layout import Layout
from setpoint.models_core.designs.mixtures import blends, equal_shares
from setpoint.models_core.designs.problem import DesignProblem
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import InputError


def simplex_lattice(problem: DesignProblem) -> Layout:
    """Every blend whose shares are multiples of 1 / degree."""
    count, degree = len(problem.space.components), problem.options.degree or 2
    process = _process_runs(problem, comb(count + degree - 1, degree))
    parts = combinations_with_replacement(range(count), degree)
    shares = np.array([np.bincount(own, minlength=count) / degree for own in parts])
    return _crossed(problem, shares, process, curved=degree > 1)


def simplex_centroid(problem: DesignProblem) -> Layout:
    """Equal parts of every set of components."""
    count = len(problem.space.components)
    process = _process_runs(problem, 2**count - 1)
    return _crossed(problem, equal_shares(count, range(1, count + 1)), process, curved=True)


def _process_runs(problem: DesignProblem, blend_count: int) -> Floats:
    if not problem.space.components:
        raise InputError(
            "unsuitable_design", "A simplex design needs two or more factors with `role: mixture`."
        )
    levels = [
        own[:1] if index in problem.space.components else own
        for index, own in enumerate(problem.levels(3 if problem.options.order == "quadratic" else 2))
    ]
    problem.require_room(blend_count * prod(map(len, levels)), "This simplex design")
    return np.array(list(product(*levels)))


def _crossed(problem: DesignProblem, shares: Floats, process: Floats, curved: bool) -> Layout:
    region = problem.region
    x = blends(region, np.tile(shares, (len(process), 1)), np.repeat(process, len(shares), axis=0))
    if (x - region.box.high).max() > 1e-9:
        raise InputError(
            "unsuitable_design",
            "The components' upper bounds cut corners off the simplex. Leave out `type` to get a design within them.",
        )
    centre_points = problem.options.centre_points or 0
    return Layout(
        x, "linear" if not curved else "interactions" if len(process) > 1 else "quadratic", centre_points
    )
