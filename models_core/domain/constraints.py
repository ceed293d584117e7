"""Linear constraints between factors."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.factors import MAX_FACTORS
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.spec import Name, Number, Spec

MAX_CONSTRAINTS = 100


class Constraint(Spec):
    """lower ≤ Σ coefficient × factor ≤ upper, in the factors' own units."""

    coefficients: dict[Name, Number] = Field(
        min_length=1, max_length=MAX_FACTORS, description="By factor.", examples=[{"time": 1, "catalyst": 2}]
    )
    lower: Number | None = Field(None, description="Least value of the sum.")
    upper: Number | None = Field(None, description="Greatest value of the sum; equal to `lower` to fix it.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.lower is None and self.upper is None:
            raise ValueError("A constraint needs `lower`, `upper` or both.")
        if self.lower is not None and self.upper is not None and self.lower > self.upper:
            raise ValueError(f"The constraint {self} has lower above upper.")
        if not any(self.coefficients.values()):
            raise ValueError("A constraint needs a coefficient that is not zero.")
        return self

    def __str__(self) -> str:
        total = " + ".join(f"{weight:g} × {name}" for name, weight in self.coefficients.items())
        lower = "" if self.lower is None else f"{self.lower:g} ≤ "
        return lower + total + ("" if self.upper is None else f" ≤ {self.upper:g}")


def mixture_constraints(space: FactorSpace) -> list[Constraint]:
    if (mixture := space.mixture) is None:
        return []
    ones = dict.fromkeys(mixture.components, 1.0)
    return [Constraint(coefficients=ones, lower=None if mixture.rest else mixture.total, upper=mixture.total)]


def coded_constraints(space: FactorSpace, constraints: Sequence[Constraint]) -> tuple[Floats, Floats, Floats]:
    """Rows of unit length, with their bounds: lower ≤ rows @ x ≤ upper for coded x."""
    weights = np.zeros((len(constraints), len(space)))
    for row, constraint in zip(weights, constraints, strict=True):
        for name, weight in constraint.coefficients.items():
            if space.categorical[index := space.index(name)]:
                raise InputError(
                    "not_numeric", f"Factor '{name}' is categorical, so no constraint can use it."
                )
            row[index] += weight
    rows = weights * space.half_ranges
    lengths = np.maximum(np.linalg.norm(rows, axis=1), 1e-150)
    lower = np.array([-np.inf if each.lower is None else each.lower for each in constraints])
    upper = np.array([np.inf if each.upper is None else each.upper for each in constraints])
    at_centre = weights @ space.centres
    return rows / lengths[:, None], (lower - at_centre) / lengths, (upper - at_centre) / lengths


def stated_or_stored(options: Spec, stored: tuple[Constraint, ...]) -> tuple[Constraint, ...]:
    """A model's constraints hold until a request gives its own, even if those are none."""
    return tuple(vars(options)["constraints"]) if "constraints" in options.model_fields_set else stored
