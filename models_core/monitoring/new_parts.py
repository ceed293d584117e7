"""New runs or production rows, read against a fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.layout import column_codes
from setpoint.models_core.domain.notices import InputError, Notice, find_name, listing, name_key, quoted
from setpoint.models_core.domain.observations import Observations, read_observations
from setpoint.models_core.domain.pass_fail import later_failures
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.space import Factor, FactorSpace
from setpoint.models_core.domain.spec import Cell, Setting
from setpoint.models_core.domain.table import Table

MOST_ROWS = 200_000


@dataclass(frozen=True)
class NewParts:
    """In the order made. `recorded` is by (response, part), in their own units, and NaN where not measured.

    `groups` holds each part's level in those of the model's groups that the rows have a column for.
    `read` names the covariates whose values came from the rows.
    """

    x: Floats
    recorded: Observations
    groups: dict[str, Ints]
    row_numbers: Ints
    notices: list[Notice]
    read: tuple[str, ...] = ()

    @cached_property
    def values(self) -> Floats:
        return self.recorded.values


def observed(
    space: FactorSpace,
    specs: list[ResponseSpec],
    passing: Mapping[str, str | None],
    setting: Setting,
    observations: Sequence[Mapping[str, Cell | None]],
) -> NewParts:
    names = [spec.name for spec in specs] + [spec.out_of for spec in specs if spec.out_of]
    columns: dict[str, list[Cell | None]] = {}
    for part, observation in enumerate(observations):
        for name, value in observation.items():
            columns.setdefault(names[find_name(name, names, "response")], [None] * len(observations))[
                part
            ] = value
    table = Table.of(columns) if columns else Table({}, {}, len(observations))
    x = np.repeat(space.encode([setting]), len(observations), axis=0)
    return _usable(specs, passing, table, x, np.arange(len(x)), ())


def produced(
    space: FactorSpace,
    specs: list[ResponseSpec],
    passing: Mapping[str, str | None],
    table: Table,
    setting: Setting,
    time: str | None,
    groups: Sequence[str],
) -> NewParts:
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
    x = space.with_checked_total(x, "row")
    order = np.arange(table.row_count) if time is None else _in_time(table, time)
    read = tuple(
        factor.name
        for index, factor in enumerate(space.factors)
        if factor.covariate and index not in given and _has(table, factor.name)
    )
    return replace(_usable(specs, passing, table, x, order, groups), read=read)


def _has(table: Table, name: str | None) -> bool:
    return name is not None and name_key(name) in map(name_key, table.names)


def _recorded(table: Table, spec: ResponseSpec, passing: str | None) -> Observations:
    """(rows,), read as the model's own rows were. `passing` is the label of their passes."""
    if not _has(table, spec.name) or not any(table.labels(spec.name)):
        return Observations.exact(np.full(table.row_count, np.nan))
    spec = spec.replace(columns=None, type=spec.type or "measurement")
    if spec.out_of is not None and not _has(table, spec.out_of):
        spec = spec.replace(out_of=None, fail=spec.fail or "1")
    if spec.type == "pass_fail" and spec.out_of is None:
        failed = later_failures(table.labels(spec.name), spec.fail or "1", spec.name, passing)
        return Observations.exact(1 - failed if spec.counts_passes else failed)
    found = read_observations(table, spec, np.ones(table.row_count, dtype=bool))[1].at(
        (np.arange(table.row_count), np.zeros(1, np.intp))
    )
    return Observations(1 - found.lower, 1 - found.upper, found.trials) if spec.counts_passes else found


def _coded(table: Table, factor: Factor) -> Floats:
    if not _has(table, factor.name):
        if factor.covariate:
            return np.full(table.row_count, factor.covariate.value)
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


def _usable(
    specs: list[ResponseSpec],
    passing: Mapping[str, str | None],
    table: Table,
    x: Floats,
    order: Ints,
    groups: Sequence[str],
) -> NewParts:
    names, columns = (
        [spec.name for spec in specs],
        [_recorded(table, spec, passing.get(spec.name)) for spec in specs],
    )
    values = np.array([each.values for each in columns])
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
    recorded = Observations(
        *np.swapaxes([(each.lower, each.upper, each.trials) for each in columns], 0, 1)[..., rows]
    )
    levels = {name: column_codes(table, name, rows) for name in groups if _has(table, name)}
    return NewParts(x[rows], recorded, levels, rows + 1, notices)
