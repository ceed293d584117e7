"""A design before it is replicated and shuffled, and the run sheet's rows after."""

from dataclasses import dataclass, field
from math import prod

import numpy as np

from setpoint.models_core.designs.blocking import interchange
from setpoint.models_core.designs.candidates import even_sample
from setpoint.models_core.designs.problem import DesignProblem
from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.notices import Notice
from setpoint.models_core.linear.terms import Order


@dataclass(frozen=True)
class Layout:
    """One replicate in standard order, without centre points. `parts` splits it among blocks, if it can."""

    x: Floats
    order: Order
    centre_points: int = 0
    parts: Ints | None = None
    resolution: int | None = None
    generators: list[str] = field(default_factory=list)
    alpha: float | None = None
    notices: list[Notice] = field(default_factory=list)


def all_runs(problem: DesignProblem, layout: Layout) -> tuple[Floats, Ints]:
    """Every run in standard order, and its block."""
    options = problem.options
    parts = split_evenly(problem, layout.x, layout.order) if layout.parts is None else layout.parts
    groups = options.blocks // problem.parts
    blocks = [replicate % groups * problem.parts + parts for replicate in range(options.replicates)]
    blocks.append(np.repeat(np.arange(options.blocks), layout.centre_points))
    x = np.vstack([*[layout.x] * options.replicates, centre_runs(problem, len(blocks[-1]))])
    return x, np.concatenate(blocks)


def split_evenly(problem: DesignProblem, x: Floats, order: Order) -> Ints:
    if problem.parts == 1:
        return np.zeros(len(x), dtype=np.intp)
    basis = problem.basis(order)
    importance = np.array([3.0 if len(column) == 1 else 0.0 for column in basis.columns])
    return interchange(basis(x), importance, problem.parts, problem.rng())


def centre_runs(problem: DesignProblem, count: int) -> Floats:
    """A category has no middle, so the runs go through its levels, and through their combinations."""
    x, run = np.tile(_centre(problem) if count else problem.region.anchor, (count, 1)), np.arange(count)
    sizes = problem.level_counts[problem.space.categorical].tolist()
    for place, index in enumerate(np.flatnonzero(problem.space.categorical)):
        carry = run // min(prod(sizes[:place]), count + 1) if place else 0
        x[:, index] = (run + carry) % sizes[place]
    return x


def _centre(problem: DesignProblem) -> Floats:
    """The middle of the ranges; where the constraints exclude that, the middle of what they allow."""
    region = problem.region
    middle = np.zeros((1, len(problem.space)))
    if region.contains(region.box.snap(middle))[0]:
        return middle[0]
    sample = even_sample(region, problem.rng())
    mean = sample.mean(axis=0, keepdims=True)
    choices = np.vstack([region.box.snap(mean), sample[np.square(sample - mean).sum(axis=1).argmin()]])
    return choices[region.contains(choices)][0]
