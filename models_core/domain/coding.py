"""Turns a table's factor columns into a factor space, and notices mistyped levels."""

import re
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.factors import MAX_LEVELS, FactorSpec
from setpoint.models_core.domain.mixture import find_mixture
from setpoint.models_core.domain.notices import InputError, Notice, listing
from setpoint.models_core.domain.space import Factor, FactorSpace
from setpoint.models_core.domain.table import Table


def is_constant(values: Floats) -> bool:
    return bool(np.ptp(values) <= max(1e-13 * np.abs(values).max(), 1e-100))


def is_categorical(table: Table, spec: FactorSpec) -> bool:
    if spec.type is not None:
        return spec.type == "categorical"
    return spec.levels is not None or table.types[table.find(spec.name)] == "text"


def level_indices(labels: Sequence[str | None]) -> tuple[list[str], Floats]:
    """The sorted levels, and each row's index among them (NaN where missing)."""
    levels = sorted({label for label in labels if label is not None})
    position: dict[str | None, int] = {level: index for index, level in enumerate(levels)}
    return levels, np.array([position.get(label, np.nan) for label in labels], dtype=float)


def present_rows(table: Table, spec: FactorSpec) -> Flags:
    if is_categorical(table, spec):
        return np.array([label is not None for label in table.labels(spec.name)], dtype=bool)
    return ~np.isnan(table.numbers(spec.name))


def read_factors(
    table: Table, specs: Sequence[FactorSpec], used: Flags, taken: Sequence[str]
) -> tuple[FactorSpace, Floats]:
    """The space that the used rows span, and those rows in coded units. The columns `taken` have a role."""
    factors, columns = zip(*(_read_factor(table, spec, used) for spec in specs), strict=True)
    natural = np.column_stack(columns)
    numeric = {
        factor.name: values for factor, values in zip(factors, columns, strict=True) if not factor.levels
    }
    space = FactorSpace(factors=factors, mixture=find_mixture(table, specs, numeric, used, taken))
    if space.components:
        return _with_exact_sums(space, natural)
    space = space.replace(factors=_coded_at_factorial_points(factors, natural))
    return space, space.to_coded(natural)


def _with_exact_sums(space: FactorSpace, natural: Floats) -> tuple[FactorSpace, Floats]:
    """Thirds typed as 0.33 become thirds, which may move a component's ends."""
    x = space.on_total(space.to_coded(natural))
    factors = list(space.factors)
    for index in space.components:
        own = factors[index]
        factors[index] = own.replace(low=own.decode(x[:, index].min()), high=own.decode(x[:, index].max()))
    centred = space.replace(factors=tuple(factors)).centred_on_total()
    return centred, centred.on_total(centred.to_coded(natural))


def coded_rows(table: Table, space: FactorSpace, rows: Ints) -> Floats:
    """(rows, factors), for rows that did not shape the space. NaN for a level that it lacks."""
    natural = np.empty((len(rows), len(space)))
    for column, factor in zip(natural.T, space.factors if len(rows) else (), strict=False):
        if factor.levels:
            labels = table.labels(factor.name)
            position: dict[str | None, int] = {level: index for index, level in enumerate(factor.levels)}
            column[:] = [position.get(labels[row], np.nan) for row in rows]
        else:
            column[:] = table.numbers(factor.name)[rows]
    return space.to_coded(natural)


def _read_factor(table: Table, spec: FactorSpec, used: Flags) -> tuple[Factor, Floats]:
    if is_categorical(table, spec):
        labels = table.labels(spec.name)
        levels, values = level_indices([labels[row] for row in np.flatnonzero(used)])
        if len(levels) > MAX_LEVELS:
            raise InputError(
                "too_many_levels",
                f"Factor '{spec.name}' has {len(levels)} levels; the limit is {MAX_LEVELS}.",
            )
        factor = Factor.with_levels(spec.name, levels)
    else:
        values = table.numbers(spec.name)[used]
        factor = Factor.spanning(spec.name, values.min(), values.max(), spec.type or "continuous")
    if is_constant(values):
        raise InputError(
            "constant_factor",
            f"Factor '{spec.name}' is the same in every row, so it can show no effect. Leave it out.",
        )
    return factor.replace(unit=spec.unit), values


def _coded_at_factorial_points(factors: Sequence[Factor], natural: Floats) -> tuple[Factor, ...]:
    """In a central composite design ±1 is at the cube's corners, inside the axial runs."""
    numeric = [index for index, factor in enumerate(factors) if not factor.levels]
    levels = {index: np.unique(natural[:, index]) for index in numeric}
    if len(numeric) < 2 or any(len(values) not in (3, 5) for values in levels.values()):
        return tuple(factors)
    off_centre = np.column_stack(
        [natural[:, index] != levels[index][len(levels[index]) // 2] for index in numeric]
    )
    axial = off_centre.sum(axis=1) == 1
    recoded = list(factors)
    for index, values in levels.items():
        outermost = (natural[:, index] == values[0]) | (natural[:, index] == values[-1])
        if len(values) == 5 and axial[outermost].all():
            low, high = values[1], values[3]
            recoded[index] = factors[index].replace(centre=(low + high) / 2, half_range=(high - low) / 2)
    return tuple(recoded)


def level_notices(space: FactorSpace, x: Floats) -> list[Notice]:
    categorical = [
        (factor, x[:, index].astype(int)) for index, factor in enumerate(space.factors) if factor.levels
    ]
    notices = []
    for factor, rows in categorical:
        counts = np.bincount(rows)
        if _has_lookalikes(factor) or counts.min() == 1:
            tally = listing(
                (f"'{level}' ({count})" for level, count in zip(factor.levels, counts, strict=True)), 20
            )
            message = (
                f"Factor '{factor.name}' has these levels and run counts: {tally}. Check for typing errors."
            )
            notices.append(Notice(code="suspect_levels", message=message))
    for (first, first_rows), (second, second_rows) in combinations(categorical, 2):
        empty = np.ones((len(first.levels), len(second.levels)), dtype=bool)
        empty[first_rows, second_rows] = False
        if empty.any():
            cells = listing(f"'{first.levels[i]}' with '{second.levels[j]}'" for i, j in np.argwhere(empty))
            message = f"'{first.name}' and '{second.name}' were never run as {cells}; nothing is known there."
            notices.append(Notice(code="empty_cell", message=message))
    return notices


def _has_lookalikes(factor: Factor) -> bool:
    bare = {re.sub(r"[\s.,;_]", "", level).casefold() for level in factor.levels}
    return len(bare) < len(factor.levels)
