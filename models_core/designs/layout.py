"""A design before it is replicated and shuffled, and the run sheet's rows after."""

from dataclasses import dataclass, field

import numpy as np

from setpoint.models_core.designs.blocking import interchange
from setpoint.models_core.designs.candidates import even_sample
from setpoint.models_core.designs.problem import DesignProblem
from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.notices import Notice
from setpoint.models_core.linear.terms import Order, contrasts

# Work allowed for trying ways to round, in runs × coefficients².
ROUNDING_WORK = 1e9


@dataclass(frozen=True)
class Layout:
    """One replicate in standard order, without centre points. `parts` splits it among blocks, if it can.

    `plots` gives each run's whole plot, where the design has its own.
    """

    x: Floats
    order: Order
    centre_points: int = 0
    parts: Ints | None = None
    resolution: int | None = None
    generators: list[str] = field(default_factory=list)
    alpha: float | None = None
    notices: list[Notice] = field(default_factory=list)
    plots: Ints | None = None


def all_runs(problem: DesignProblem, layout: Layout) -> tuple[Floats, Ints]:
    """Every run in standard order, and its block."""
    options = problem.options
    parts = split_evenly(problem, layout.x, layout.order) if layout.parts is None else layout.parts
    groups = options.blocks // problem.parts
    blocks = [replicate % groups * problem.parts + parts for replicate in range(options.replicates)]
    blocks.append(np.repeat(np.arange(options.blocks), layout.centre_points))
    x = np.vstack([*[layout.x] * options.replicates, centre_runs(problem, len(blocks[-1]))])
    return x, np.concatenate(blocks)


def set_ups(problem: DesignProblem, layout: Layout) -> Ints:
    """For every run in standard order, a label that differs between replicates and between the layout's plots."""
    options = problem.options
    plots = np.zeros(len(layout.x), dtype=np.intp) if layout.plots is None else layout.plots
    replicated = np.arange(options.replicates)[:, None] * len(plots) + plots
    return np.append(replicated, np.full(options.blocks * layout.centre_points, -1))


def settable_runs(problem: DesignProblem, order: Order, ideal: Floats, blocks: Ints) -> Floats:
    """Rounds to the steps. A two-valued factor's middle goes half to each end, in the way that informs most."""
    x = problem.region.snap(ideal)
    middles = (np.abs(ideal) < 1e-9) & problem.two_valued & (problem.space.sum_slopes == 0)
    if not middles.any():
        return x
    basis, between, rng = problem.basis(order), contrasts(blocks, problem.options.blocks), problem.rng()

    def shared_out() -> Floats:
        trial = x.copy()
        for index in np.flatnonzero(middles.any(axis=0)):
            rows = rng.permutation(np.flatnonzero(middles[:, index]))
            trial[rows, index] = np.resize(rng.permutation([-1, 1]), len(rows))
        return trial

    def merit(trial: Floats) -> tuple[float, float]:
        matrix = np.hstack([basis(trial), between])
        information = np.linalg.slogdet(matrix.T @ matrix + 1e-6 * np.eye(matrix.shape[1])).logabsdet
        return -problem.region.constraint_violation(trial).sum(), float(information)

    trials = int(np.clip(ROUNDING_WORK // (len(x) * len(basis) ** 2), 1, 300))
    return max((shared_out() for _ in range(trials)), key=merit)


def split_evenly(problem: DesignProblem, x: Floats, order: Order) -> Ints:
    if problem.parts == 1:
        return np.zeros(len(x), dtype=np.intp)
    basis = problem.basis(order)
    importance = np.array([3.0 if len(column) == 1 else 0.0 for column in basis.columns])
    return interchange(basis(x), importance, problem.parts, problem.rng())


def centre_runs(problem: DesignProblem, count: int) -> Floats:
    """A category or a two-valued factor has no middle, so the runs go through its levels and their combinations."""
    x, run = np.tile(_centre(problem) if count else problem.region.anchor, (count, 1)), np.arange(count)
    # Within constraints, such a factor keeps the value that the centre was found with.
    cycled = problem.space.categorical | (problem.two_valued & ~problem.region.rows.any(axis=0))
    levels, period = problem.levels(2), 1
    for place, index in enumerate(np.flatnonzero(cycled)):
        carry = run // min(period, count + 1) if place else 0
        x[:, index] = levels[index][(run + carry) % len(levels[index])]
        period *= len(levels[index])
    return x


def _centre(problem: DesignProblem) -> Floats:
    """The middle of the ranges; where the constraints exclude that, the middle of what they allow."""
    region = problem.region
    middle = np.zeros((1, len(problem.space)))
    if region.contains(snapped := region.snap(middle))[0]:
        return np.where(problem.two_valued, snapped, middle)[0]
    sample = even_sample(region, problem.rng())
    mean = sample.mean(axis=0, keepdims=True)
    choices = np.vstack([region.snap(mean), sample[np.square(sample - mean).sum(axis=1).argmin()]])
    return choices[region.contains(choices)][0]
