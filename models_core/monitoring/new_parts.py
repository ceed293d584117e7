"""New runs or production rows, read against a fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.notices import InputError, Notice, find_name, listing, name_key, quoted
from setpoint.models_core.domain.space import Factor, FactorSpace
from setpoint.models_core.domain.spec import Setting
from setpoint.models_core.domain.table import Table

MOST_ROWS = 200_000


@dataclass(frozen=True)
class Evidence:
    """In the order made. `values` are by (response, part), in their own units, and NaN where not measured."""

    x: Floats
    values: Floats
    row_numbers: Ints
    notices: list[Notice]


def observed(
    space: FactorSpace, names: list[str], setting: Setting, observations: Sequence[Mapping[str, float | None]]
) -> Evidence:
    values = np.full((len(names), len(observations)), np.nan)
    for part, observation in zip(values.T, observations, strict=True):
        for name, value in observation.items():
            part[find_name(name, names, "response")] = np.nan if value is None else value
    x = np.repeat(space.encode([setting]), len(observations), axis=0)
    return _usable(names, x, values, np.arange(len(x)))


def produced(
    space: FactorSpace, names: list[str], table: Table, setting: Setting, time: str | None
) -> Evidence:
    """A factor is read from its column, unless `setting` gives it. A response without a column is not checked."""
    if table.row_count > MOST_ROWS:
        raise InputError(
            "too_many_rows", f"The dataset has {table.row_count:,} rows; `confirm` takes {MOST_ROWS:,}."
        )
    given = {space.index(name): value for name, value in setting.items()}
    x = np.column_stack(
        [
            np.full(table.row_count, float(factor.code(given[index])))
            if index in given
            else _coded(table, factor)
            for index, factor in enumerate(space.factors)
        ]
    )
    present = {name_key(name) for name in table.names}
    missing = np.full(table.row_count, np.nan)
    values = np.array([table.numbers(name) if name_key(name) in present else missing for name in names])
    return _usable(names, x, values, np.arange(table.row_count) if time is None else _in_time(table, time))


def _coded(table: Table, factor: Factor) -> Floats:
    if name_key(factor.name) not in map(name_key, table.names):
        raise InputError(
            "missing_factor",
            f"The dataset has no column '{factor.name}'. Add it, or give its value in `setting`.",
        )
    if factor.levels:
        labels = table.labels(factor.name)
        codes = {label: np.nan if label is None else factor.code(label) for label in dict.fromkeys(labels)}
        return np.array([codes[label] for label in labels], dtype=float)
    numbers = table.numbers(factor.name)
    # Coding its ends refuses a column that is absurdly far from the runs.
    for extreme in (np.nanmin, np.nanmax):
        factor.code(extreme(numbers, initial=factor.centre))
    return (numbers - factor.centre) / factor.half_range


def _in_time(table: Table, time: str) -> Ints:
    column = table.find(time)
    if table.types[column] == "text":
        raise InputError("not_numeric", f"Column '{column}' holds text, where times or numbers are needed.")
    if (blank := np.isnan(table.values[column])).any():
        raise InputError(
            "missing_time", f"'{column}' is missing in row {listing(np.flatnonzero(blank) + 1)}. Fill it in."
        )
    return np.argsort(table.values[column], kind="stable")


def _usable(names: list[str], x: Floats, values: Floats, order: Ints) -> Evidence:
    usable = np.array(~np.isnan(x).any(axis=1) & ~np.isnan(values).all(axis=0))
    if not usable.any():
        raise InputError(
            "too_few_runs", f"No row has a whole setting and a value of {quoted(names)} to check."
        )
    notices = []
    if not usable.all():
        message = (
            f"Row {listing(np.flatnonzero(~usable) + 1)} lacks a setting or every response, and is left out."
        )
        notices.append(Notice(code="missing_setting", message=message))
    for name, row in zip(names, values, strict=True):
        if (blank := np.isnan(row) & usable).any():
            where = "every row" if blank[usable].all() else f"row {listing(np.flatnonzero(blank) + 1)}"
            notices.append(Notice(code="missing_response", message=f"'{name}' is missing in {where}."))
    rows = order[usable[order]]
    return Evidence(x[rows], values[:, rows], rows + 1, notices)
