"""A whole design: laid out, replicated, blocked, and held against the constraints and the model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from setpoint.models_core.designs.estimability import Estimability
from setpoint.models_core.designs.families import FAMILIES
from setpoint.models_core.designs.layout import Layout, all_runs, set_ups, settable_runs
from setpoint.models_core.designs.options import MAX_RUNS, DesignType
from setpoint.models_core.designs.problem import DesignProblem
from setpoint.models_core.designs.whole_plots import whole_plots
from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.notices import InputError, listing
from setpoint.models_core.linear.terms import term_label


@dataclass(frozen=True)
class Plan:
    """`x`, `blocks` and `plots` are in standard order; `ideal` is `x` before it was rounded to the factors' steps.

    `plots` is None unless a factor is hard to change.
    """

    problem: DesignProblem
    type: DesignType
    layout: Layout
    ideal: Floats
    x: Floats
    blocks: Ints
    plots: Ints | None

    @classmethod
    def of(cls, problem: DesignProblem, type: DesignType) -> "Plan":
        """Raises InputError where the design does not suit the problem."""
        family = FAMILIES[type]
        family.check(problem)
        layout = family.lay_out(problem)
        layout = replace(layout, order=problem.options.order or layout.order)
        _check_size(problem, layout)
        ideal, blocks = all_runs(problem, layout)
        x = settable_runs(problem, layout.order, ideal, blocks)
        plots = (
            whole_plots(problem, layout.order, x, blocks, set_ups(problem, layout))
            if problem.hard.any()
            else None
        )
        plan = cls(problem, type, layout, ideal, x, blocks, plots)
        plan._check_constraints()
        if problem.options.order is not None:
            plan.require_estimable()
        return plan

    @property
    def title(self) -> str:
        title = FAMILIES[self.type].title
        return title if self.plots is None else f"{title.removesuffix(' design')} split-plot design"

    @cached_property
    def model(self) -> Estimability:
        return Estimability.of(self.problem, self.layout.order, self.x, self.blocks, self.plots)

    @property
    def lost_terms(self) -> str:
        return listing(term_label(self.problem.space, term) for term in self.model.lost)

    def require_estimable(self) -> None:
        if self.model.lost:
            raise InputError(
                "aliased_terms",
                f"This {self.title} cannot estimate {self.lost_terms}. Lower `order`, allow more runs or "
                "fewer blocks, or leave out `type`.",
            )

    def _check_constraints(self) -> None:
        if broken := np.count_nonzero(self.problem.region.constraint_violation(self.x)):
            raise InputError(
                "breaks_constraints",
                f"{broken} of the {len(self.x)} runs of this {self.title} break the constraints. "
                "Use type 'i_optimal' or 'd_optimal', which keep to them.",
            )

    def run_order(self) -> Ints:
        """Block by block, and whole plot by whole plot."""
        shuffled = self.problem.rng().permutation if self.problem.options.randomize else np.arange
        within = shuffled(len(self.x))
        plots = [] if self.plots is None else [shuffled(self.plots.max() + 1)[self.plots]]
        return np.lexsort([within, *plots, self.blocks])


def _check_size(problem: DesignProblem, layout: Layout) -> None:
    if np.ptp(layout.x, axis=0).max() < 1e-6:
        raise InputError("nothing_to_vary", "The constraints leave just one setting. Relax one of them.")
    if len(layout.x) < 2 * problem.parts:
        raise InputError(
            "too_many_blocks",
            f"{len(layout.x)} runs cannot fill {problem.parts} blocks with two each. Ask for fewer `blocks`.",
        )
    if (size := problem.coefficients(layout.order)) > MAX_RUNS:
        raise InputError(
            "model_too_large",
            f"The {layout.order} model has {size:,} coefficients, and a design has at most {MAX_RUNS:,} runs. "
            "Lower `order`, or use fewer levels.",
        )
