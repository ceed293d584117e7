"""Every type of design: its name in words, the factors that it takes, and what lays it out."""

from collections.abc import Callable
from dataclasses import dataclass

from setpoint.models_core.designs import factorials, optimal, response_surface, simplex, space_filling
from setpoint.models_core.designs.layout import Layout
from setpoint.models_core.designs.options import MAX_DESIGN_FACTORS, DesignType
from setpoint.models_core.designs.problem import DesignProblem
from setpoint.models_core.domain.notices import InputError, quoted


@dataclass(frozen=True)
class Family:
    title: str
    lay_out: Callable[[DesignProblem], Layout]
    two_levels: bool = False
    least_numeric: int = 0
    most_numeric: int = MAX_DESIGN_FACTORS

    def check(self, problem: DesignProblem) -> None:
        remedy = "Leave out `type` to get a design that suits the factors."
        many = [factor.name for factor in problem.space.factors if len(factor.levels) > 2]
        if self.two_levels and many:
            detail = f"A {self.title} takes two levels of a categorical factor, and {quoted(many)} has more."
            raise InputError("unsuitable_design", f"{detail} {remedy}")
        if not self.least_numeric <= problem.numeric_count <= self.most_numeric:
            detail = f"A {self.title} takes {self.least_numeric} to {self.most_numeric} numeric factors"
            raise InputError("unsuitable_design", f"{detail}, not {problem.numeric_count}. {remedy}")


FAMILIES: dict[DesignType, Family] = {
    "full_factorial": Family("full factorial", factorials.full_factorial),
    "fractional_factorial": Family("fractional factorial", factorials.fractional_factorial, two_levels=True),
    "plackett_burman": Family("Plackett-Burman design", factorials.plackett_burman, two_levels=True),
    "definitive_screening": Family(
        "definitive screening design", factorials.definitive_screening, two_levels=True, least_numeric=1
    ),
    "central_composite": Family(
        "central composite design", response_surface.central_composite, least_numeric=2, most_numeric=12
    ),
    "box_behnken": Family(
        "Box-Behnken design", response_surface.box_behnken, least_numeric=3, most_numeric=12
    ),
    "latin_hypercube": Family("Latin hypercube", space_filling.latin_hypercube),
    "d_optimal": Family("D-optimal design", optimal.d_optimal),
    "i_optimal": Family("I-optimal design", optimal.i_optimal),
    "simplex_lattice": Family("simplex lattice", simplex.simplex_lattice),
    "simplex_centroid": Family("simplex centroid design", simplex.simplex_centroid),
}
