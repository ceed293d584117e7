"""What a design has to work with: the factors that vary, where they may go, and the budget."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, gcd, prod
from typing import Any

import numpy as np

from setpoint.models_core.designs.mixtures import stated_mixture, varied_part, with_reachable_ranges
from setpoint.models_core.designs.options import (
    MAX_COEFFICIENTS,
    MAX_RUNS,
    MAX_SPLIT_PLOT_COEFFICIENTS,
    DesignOptions,
)
from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.coding import is_constant
from setpoint.models_core.domain.constraints import Constraint
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.mixture import Mixture
from setpoint.models_core.domain.notices import InputError, quoted
from setpoint.models_core.domain.space import Factor, FactorSpace
from setpoint.models_core.domain.spec import Setting
from setpoint.models_core.domain.table import label_of
from setpoint.models_core.linear.terms import Basis, Order, terms_of_order
from setpoint.models_core.optimize.region import Region


@dataclass(frozen=True)
class DesignProblem:
    """`region` covers the factors that vary, each coded ±1 at its ends unless it is a component.
    `held` gives the others' values.

    `hard` flags the factors of the region that are hard to change.
    """

    region: Region
    held: Setting
    hard: Flags
    options: DesignOptions
    seed: int

    @classmethod
    def of(
        cls,
        factors: Sequence[FactorSpec],
        constraints: Sequence[Constraint],
        options: DesignOptions,
        seed: int,
    ) -> "DesignProblem":
        if mixture := stated_mixture(factors, options):
            factors = with_reachable_ranges(factors, mixture)
        stated = Region(_stated_space(factors, mixture), factors, constraints)
        if not stated.box.free.any():
            raise InputError(
                "nothing_to_vary", "Every factor has just one setting. Give one a range or levels."
            )
        lows, highs = stated.space.decode(stated.box.low), stated.space.decode(stated.box.high)
        held = {name: lows[name] for name, free in zip(lows, stated.box.free, strict=True) if not free}
        hard = np.array([spec.hard_to_change for spec in factors if spec.name not in held])
        if options.whole_plots is not None and not hard.any():
            raise InputError(
                "bad_option",
                "`whole_plots` needs a factor that varies and is `hard_to_change`. For lots, give `blocks`.",
            )
        if not held and not any(spec.step or spec.type == "integer" for spec in factors):
            return cls(stated, held, hard, options, seed)
        varied = [
            spec if spec.levels else spec.replace(low=lows[spec.name], high=highs[spec.name])
            for spec in factors
            if spec.name not in held
        ]
        left = [rest for each in constraints if (rest := _without(each, stated.space, held))]
        return cls(
            Region(
                _stated_space(varied, mixture and varied_part(mixture, held)),
                varied,
                left,
            ),
            held,
            hard,
            options,
            seed,
        )

    def with_options(self, **changes: Any) -> "DesignProblem":
        return replace(self, options=self.options.replace(**changes))

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @property
    def space(self) -> FactorSpace:
        return self.region.space

    @property
    def parts(self) -> int:
        """How many blocks one replicate is split among: whole replicates make the best blocks."""
        return self.options.blocks // gcd(self.options.blocks, self.options.replicates)

    @cached_property
    def level_counts(self) -> Ints:
        return np.array([len(factor.levels) for factor in self.space.factors])

    @property
    def numeric_count(self) -> int:
        return int((~self.space.categorical).sum())

    @cached_property
    def two_valued(self) -> Flags:
        """The numeric factors whose steps leave them no middle, nor anything else between their ends."""
        box = self.region.box
        return ~self.space.categorical & (box.step > 0.75 * box.width)

    @property
    def most_coefficients(self) -> int:
        """That the search for an optimal design takes."""
        return MAX_SPLIT_PLOT_COEFFICIENTS if self.hard.any() else MAX_COEFFICIENTS

    def levels(self, numeric: int) -> list[Floats]:
        """Each factor's levels: evenly spaced, and fewer where its steps allow no more."""
        box = self.region.box
        spaced = box.snap(np.linspace(box.low, box.high, numeric))
        return [box.levels.get(index, np.unique(column)) for index, column in enumerate(spaced.T)]

    def basis(self, order: Order) -> Basis:
        return Basis(self.space, terms_of_order(self.space, order))

    def coefficients(self, order: Order, among: Flags | None = None) -> int:
        """Of all the terms, or of those in the flagged factors alone. A two-valued factor has no square."""
        widths = np.maximum(self.level_counts - 1, 1) * (1 if among is None else among)
        squares = {(index, index) for index in np.flatnonzero(self.two_valued).tolist()}
        terms = set(terms_of_order(self.space, order)) - squares
        return sum(prod(int(widths[index]) for index in term) for term in terms)

    def centre_points(self, usual: int, runs: int = 0) -> int:
        """In each block: as stated, or else the usual total, cut down if the budget is short of it."""
        options = self.options
        if options.centre_points is not None:
            return options.centre_points
        spare = (options.runs or MAX_RUNS) - runs * options.replicates
        return max(1, min(ceil(usual / options.blocks), spare // options.blocks))

    def room(self, centre_points: int | None = None) -> int:
        """The most runs that one replicate may have."""
        options = self.options
        return max(0, (options.runs or MAX_RUNS) - self._centre_runs(centre_points)) // options.replicates

    def require_room(self, runs: int, design: str, centre_points: int | None = None) -> None:
        if runs > self.room(centre_points):
            needed = runs * self.options.replicates + self._centre_runs(centre_points)
            code, limit = ("too_few_runs", "`runs`") if self.options.runs else ("too_many_runs", "the limit")
            raise InputError(
                code,
                f"{design} needs {needed:,} runs here, and {limit} is {self.options.runs or MAX_RUNS:,}. "
                "Allow more runs, ask for less, or leave out `type` to get a design that fits.",
            )

    def _centre_runs(self, centre_points: int | None) -> int:
        return (centre_points or self.options.centre_points or 0) * self.options.blocks


def _stated_space(factors: Sequence[FactorSpec], mixture: Mixture | None) -> FactorSpace:
    return FactorSpace(factors=tuple(map(_stated_factor, factors)), mixture=mixture).centred_on_total()


def _stated_factor(spec: FactorSpec) -> Factor:
    if spec.levels is not None or spec.type == "categorical" or isinstance(spec.fixed, str):
        levels = spec.levels or ([] if spec.fixed is None else [label_of(spec.fixed)])
        if spec.type not in (None, "categorical"):
            raise InputError(
                "bad_option", f"Factor '{spec.name}' is {spec.type}, so it takes numbers, not levels."
            )
        if not levels:
            raise InputError("missing_range", f"Factor '{spec.name}' is categorical, so it needs `levels`.")
        if twice := [level for level, count in Counter(levels).items() if count > 1]:
            raise InputError("duplicate_name", f"Factor '{spec.name}' lists the level {quoted(twice)} twice.")
        return Factor.with_levels(spec.name, levels)
    if spec.fixed is not None:
        reach = abs(spec.fixed) or 1.0
        return Factor.spanning(spec.name, spec.fixed - reach, spec.fixed + reach, spec.type or "continuous")
    if spec.low is None or spec.high is None:
        raise InputError(
            "missing_range",
            f"Factor '{spec.name}' needs a range (`low` and `high`), levels (`levels`) or a value to hold (`fixed`).",
        )
    if is_constant(np.array([spec.low, spec.high])):
        raise InputError(
            "missing_range",
            f"Factor '{spec.name}' has a range of no width. Widen it, or hold it at one value (`fixed`).",
        )
    return Factor.spanning(spec.name, spec.low, spec.high, spec.type or "continuous")


def _without(constraint: Constraint, space: FactorSpace, held: Setting) -> Constraint | None:
    """What a constraint leaves for the factors that vary."""
    taken, weights = 0.0, {}
    for spelling, weight in constraint.coefficients.items():
        if (name := space.names[space.index(spelling)]) in held:
            taken += weight * float(held[name])
        elif weight:
            weights[spelling] = weight
    lower, upper = (None if end is None else end - taken for end in (constraint.lower, constraint.upper))
    return Constraint(coefficients=weights, lower=lower, upper=upper) if weights else None
