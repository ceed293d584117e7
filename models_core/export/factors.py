"""The factor space as expressions: coding, what kernels and polynomials see, and the tested region."""

from collections.abc import Sequence

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.space import FARTHEST_CODED, Factor, FactorSpace
from setpoint.models_core.domain.tested_region import TOLERANCE, Exclusions, TestedRegion
from setpoint.models_core.export.expression import (
    Expression,
    add_all,
    clip,
    column,
    if_below,
    input_at,
    least,
    maximum,
    minimum,
    multiply_all,
    product,
    sqrt,
    stack,
    total,
)
from setpoint.models_core.linear.terms import Basis

# A coded setting: an expression for each factor.
Point = Sequence[Expression]


def coded_inputs(space: FactorSpace) -> tuple[Point, Expression]:
    """The setting that the inputs give, and 1 if `encode` would take it, else 0."""
    x = [(input_at(at) - each.centre) / each.half_range for at, each in enumerate(space.factors)]
    checks = [
        add_all(indicators(factor, value)) if factor.levels else if_below(abs(value), FARTHEST_CODED)
        for factor, value in zip(space.factors, x, strict=True)
    ]
    if mixture := space.mixture:
        gap = add_all(input_at(space.index(name)) for name in mixture.components) - mixture.total
        checks.append(if_below(mixture.tolerance * mixture.total, gap if mixture.rest else abs(gap), 0, 1))
    # An absurd input must not overflow before it is found invalid.
    held = [
        value if factor.levels else clip(value, -FARTHEST_CODED, FARTHEST_CODED)
        for factor, value in zip(space.factors, x, strict=True)
    ]
    return on_total(space, held), multiply_all(checks)


def natural(factor: Factor, coded: Expression) -> Expression:
    return factor.centre + coded * factor.half_range


def on_total(space: FactorSpace, x: Point) -> Point:
    if not (space.mixture and space.components):
        return x
    amounts = {at: natural(space.factors[at], x[at]) for at in space.components}
    share = space.mixture.total / maximum(add_all(amounts.values()), 1e-9 * space.mixture.total)
    return [
        (amounts[at] * share - factor.centre) / factor.half_range if at in amounts else x[at]
        for at, factor in enumerate(space.factors)
    ]


def indicators(factor: Factor, level: Expression) -> list[Expression]:
    return [if_below(abs(level - place), 0.5) for place in range(len(factor.levels))]


def unit_values(space: FactorSpace, x: Point) -> list[Expression]:
    """As `FactorSpace.to_unit`."""
    values = []
    for factor, value, low, high in zip(space.factors, x, *space.coded_ends, strict=True):
        if len(factor.levels) > 2:
            values += [each / np.sqrt(2) for each in indicators(factor, value)]
        else:
            values.append((value - low) / (high - low))
    return values


def basis_values(basis: Basis, x: Point) -> list[Expression]:
    mains = []
    for factor, value in zip(basis.space.factors, x, strict=True):
        levels = indicators(factor, value)
        mains.append([each - levels[0] for each in levels[1:]] or [value])
    return [multiply_all(mains[at][contrast] for at, contrast in each) for each in basis.columns]


def squared_gaps(points: Floats, values: Sequence[Expression]) -> list[Expression]:
    """For each column of (points, values), a vector over the points."""
    return [(column(own) - value) ** 2 for own, value in zip(points.T, values, strict=True)]


def extrapolated(space: FactorSpace, region: TestedRegion, x: Point) -> Expression:
    """1 beyond a factor's tested range, or outside the region that the runs covered together; else 0."""
    setting = stack(x)
    excesses = [sqrt(total(product(region.whitening.T, setting - column(region.centre)) ** 2)) - 1]
    low, high = space.coded_ends
    excesses.append(-least(minimum(setting - column(low), column(high) - setting)))
    if region.faces is not None and region.ends is not None and len(region.faces):
        across = abs(product(region.faces, setting) - column(region.ends.mean(axis=0)))
        excesses.append(-least(1 - across / column(np.ptp(region.ends, axis=0) / 2)))
    if region.excluded:
        excesses += _depths(region.excluded, x)
    return if_below(TOLERANCE, maximum(*excesses))


def _depths(excluded: Exclusions, x: Point) -> list[Expression]:
    depths = []
    if len(excluded.cuts):
        depths.append(-least(column(excluded.ends) - product(excluded.cuts, stack(x))))
    if len(excluded.holes):
        gaps = zip(squared_gaps(excluded.holes, x), excluded.scales, strict=True)
        spacing = sqrt(add_all(minimum(gap * scale**2, 1) for gap, scale in gaps))
        depths.append(1 - least(spacing / column(excluded.radii)))
    return depths
