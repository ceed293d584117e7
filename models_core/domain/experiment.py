"""A table read as runs: coded settings, and the responses measured at them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.coding import (
    coded_rows,
    is_constant,
    level_indices,
    level_notices,
    present_rows,
    read_factors,
)
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.layout import RowOptions, Source, read_layout
from setpoint.models_core.domain.mixture import mixture_notices
from setpoint.models_core.domain.notices import InputError, Notice, listing, quoted
from setpoint.models_core.domain.observations import Observations, columns_of, read_observations
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.table import Table


@dataclass(frozen=True)
class Measured:
    """One response, a value at a time: its `sample` holds the values of the `observations`.

    Each came from one of the experiment's `runs`, a replicate column, and a row of the table.
    """

    spec: ResponseSpec
    sample: Sample
    observations: Observations
    sources: list[Source]
    runs: Ints
    replicates: Ints
    row_numbers: Ints

    def rows(self, keep: Ints | Flags) -> "Measured":
        return replace(
            self,
            sample=self.sample.rows(keep),
            observations=self.observations.at(keep),
            sources=[source.rows(keep) for source in self.sources],
            runs=self.runs[keep],
            replicates=self.replicates[keep],
            row_numbers=self.row_numbers[keep],
        )


@dataclass(frozen=True)
class Experiment:
    """Runs are sorted by setting, so that the order of the table's rows counts only through a drift.

    `blank_x` are the settings of the `blank_row_numbers`, which have no response and so are not among the runs.
    """

    space: FactorSpace
    x: Floats
    row_numbers: Ints
    responses: list[Measured]
    history: bool
    notices: list[Notice]
    blank_x: Floats
    blank_row_numbers: Ints

    @property
    def setting_count(self) -> int:
        return max(len(sample.points) for sample in self.samples)

    @property
    def samples(self) -> list[Sample]:
        return [response.sample for response in self.responses]


def read_experiment(
    table: Table,
    factors: Sequence[FactorSpec],
    responses: Sequence[ResponseSpec],
    options: RowOptions | None = None,
) -> Experiment:
    """A kind's `check` and its `run` ask for the same, so the table keeps the latest."""
    asked = (list(factors), list(responses), options or RowOptions())
    match table.last_read:
        case [known, Experiment() as experiment] if known == asked:
            return experiment
    experiment = _experiment(table, *asked)
    table.last_read[:] = asked, experiment
    return experiment


def _experiment(
    table: Table, factors: Sequence[FactorSpec], responses: Sequence[ResponseSpec], options: RowOptions
) -> Experiment:
    roles = _check_roles(table, factors, responses, options)
    included = included_rows(table, options.exclude_rows)
    specs, cells, found = zip(*(read_observations(table, spec, included) for spec in responses), strict=True)
    values = [each.values for each in cells]
    settings = {spec.name: present_rows(table, spec) | ~included for spec in factors}
    block_of_row = np.zeros(table.row_count)
    if options.block is not None:
        block_of_row = level_indices(table.labels(options.block))[1]
        settings[options.block] = ~np.isnan(block_of_row) | ~included
    measured = {spec.name: ~np.isnan(matrix) for spec, matrix in zip(specs, values, strict=True)}
    used = np.all(list(settings.values()), axis=0) & np.hstack(list(measured.values())).any(axis=1)
    if used.sum() < 2:
        raise InputError(
            "too_few_runs",
            f"Only {used.sum()} of {table.row_count} rows have every factor and a response; at least 2 must.",
        )

    space, x = read_factors(table, factors, used, roles + options.columns)
    rows, results = np.flatnonzero(used), np.hstack(values)[used]
    layout = read_layout(table, options, rows, space.to_unit(x), results, roles)
    order = np.lexsort(np.column_stack([x[:, np.argsort(space.names)], block_of_row[used], results]).T[::-1])
    x, rows = x[order], rows[order]
    notices = [
        *_missing_notices("missing_setting", settings, "those rows are left out"),
        *_missing_notices(
            "missing_response",
            {name: present.all(axis=1) | ~included for name, present in measured.items()},
            "the blanks are left out, and any other values in those rows still count",
        ),
        *level_notices(space, x),
        *layout.notices,
        *mixture_notices(space.mixture, factors),
        *(notice for own in found for notice in own),
    ]

    def response(spec: ResponseSpec, every: Observations) -> Measured:
        runs, replicates = np.nonzero(~np.isnan(every.values[rows]))
        own = every.at((rows[runs], replicates))
        _check_varies(spec, own)
        blocks = None if options.block is None else block_of_row[rows[runs]].astype(np.intp)
        sample = Sample(spec.name, space, x[runs], own.values, np.ones(len(runs)), blocks)
        sources = [source.rows(order[runs]) for source in layout.sources]
        return Measured(spec, sample, own, sources, runs, replicates, rows[runs] + 1)

    blank = np.flatnonzero(np.all(list(settings.values()), axis=0) & included & ~used)
    blank_x = coded_rows(table, space, blank)
    placed = ~np.isnan(blank_x).any(axis=1)
    return Experiment(
        space,
        x,
        rows + 1,
        list(map(response, specs, cells)),
        layout.history,
        notices,
        blank_x[placed],
        blank[placed] + 1,
    )


def included_rows(table: Table, excluded: list[int]) -> Flags:
    if beyond := [row for row in excluded if row > table.row_count]:
        raise InputError(
            "bad_option",
            f"`exclude_rows` names row {listing(beyond)}, but the dataset has {table.row_count} rows.",
        )
    return ~np.isin(np.arange(1, table.row_count + 1), excluded)


def _check_roles(
    table: Table, factors: Sequence[FactorSpec], responses: Sequence[ResponseSpec], options: RowOptions
) -> list[str]:
    """The columns of the factors and responses."""
    columns = [spec.name for spec in factors] + [name for spec in responses for name in columns_of(spec)]
    columns += dict.fromkeys(spec.out_of for spec in responses if spec.out_of is not None)
    labels = [spec.name for spec in factors] + [spec.name for spec in responses]
    for names in (map(table.find, columns + options.columns), labels):
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError("duplicate_name", f"{quoted(twice)} is named twice. Give each column one role.")
    return columns


def _missing_notices(code: str, present: dict[str, Flags], consequence: str) -> list[Notice]:
    return [
        Notice(
            code=code,
            message=f"'{name}' is missing in row {listing(np.flatnonzero(~rows) + 1)}; {consequence}.",
        )
        for name, rows in present.items()
        if not rows.all()
    ]


def _check_varies(spec: ResponseSpec, observations: Observations) -> None:
    """That no part failed, or that a count stayed at 0, is a result. A measurement that never moves is not."""
    y = observations.values
    if len(y) < 2:
        raise InputError(
            "too_few_runs", f"Response '{spec.name}' has {len(y)} usable values; at least 2 are needed."
        )
    if spec.type in ("pass_fail", "count"):
        return
    if observations.inexact.all():
        raise InputError(
            "all_censored",
            f"Response '{spec.name}' is only a bound in every row. Some runs need a measured value.",
        )
    if is_constant(y):
        raise InputError(
            "constant_response",
            f"Response '{spec.name}' is {y[0]:g} in every row, so there is nothing to model. Leave it out, or give "
            "its `type` if it is a count or pass or fail.",
        )
