"""A mixture's polynomial in Scheffé's form, which has no constant and no square of a component.

The fits keep a constant and leave out one component instead. That spans the same surfaces, and keeps R² and the
analysis of variance about the mean.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.linear.terms import Basis, Column


def pseudo_coding(space: FactorSpace) -> tuple[Floats, Floats]:
    """By factor, the origin and unit of the coded equation. Pseudo-components start at their lows and sum to 1."""
    origins, units = space.centres.copy(), space.half_ranges.copy()
    if space.mixture and space.components:
        origins[space.components] = [space.factors[index].low for index in space.components]
        units[space.components] = space.mixture.total - origins[space.components].sum()
    return origins, units


def scheffe_expansion(basis: Basis, origins: Floats, units: Floats) -> dict[Column, Floats]:
    """Scheffé's columns in (value − origin) / unit, each with the weights (len(basis),) that give its coefficient."""
    space = basis.space
    assert space.mixture is not None
    components = set(space.components)
    total = (space.mixture.total - origins[space.components].sum()) / units[space.components[0]]
    slopes, shifts = units / space.half_ranges, (origins - space.centres) / space.half_ranges

    def process_part(column: Column) -> Column:
        return tuple(part for part in column if part[0] not in components)

    crossed = {(), *(process_part(column) for column in basis.columns if process_part(column) != column)}

    def canonical(column: Column, weight: float) -> Iterator[tuple[Column, float]]:
        """By Σx = total: 1 is Σx / total, and x² is x (total − the others)."""
        blend, process = [part for part in column if part[0] in components], process_part(column)
        if not blend and process in crossed:
            yield from ((tuple(sorted((*process, (index, 0)))), weight / total) for index in components)
        elif len(blend) > 1 and len(set(blend)) == 1:
            lower = tuple(sorted((*blend[1:], *process)))
            yield from canonical(lower, weight * total)
            yield from (
                (tuple(sorted((*lower, (index, 0)))), -weight) for index in components - {blend[0][0]}
            )
        else:
            yield column, weight

    weights: dict[Column, Floats] = defaultdict(lambda: np.zeros(len(basis)))
    for source, column in enumerate(basis.columns):
        for keeps in product(*((True, False) if shifts[index] else (True,) for index, _ in column)):
            kept = tuple(part for part, keep in zip(column, keeps, strict=True) if keep)
            share = np.prod(
                [(slopes if keep else shifts)[i] for (i, _), keep in zip(column, keeps, strict=True)]
            )
            for target, weight in canonical(kept, float(share)):
                weights[target][source] += weight

    def place(column: Column) -> tuple[object, ...]:
        process = process_part(column)
        return len(process), process == column, process, len(column), column

    return {column: weights[column] for column in sorted(weights, key=place)}
