"""A table read as runs: coded settings, and the responses measured at them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.coding import (
    is_constant,
    level_indices,
    level_notices,
    present_rows,
    read_factors,
)
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import InputError, Notice, listing, quoted
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.table import Table


@dataclass(frozen=True)
class Measured:
    """A response's sample, with the run and the replicate column that each value came from."""

    sample: Sample
    runs: Ints
    replicates: Ints


@dataclass(frozen=True)
class Experiment:
    """Runs are sorted by setting, so that no result depends on the order of the table's rows."""

    space: FactorSpace
    x: Floats
    row_numbers: Ints
    responses: list[Measured]
    notices: list[Notice]

    @property
    def setting_count(self) -> int:
        return max(len(sample.points) for sample in self.samples)

    @property
    def samples(self) -> list[Sample]:
        return [response.sample for response in self.responses]


def read_experiment(
    table: Table, factors: Sequence[FactorSpec], responses: Sequence[ResponseSpec], block: str | None = None
) -> Experiment:
    _check_roles(table, factors, responses, block)
    values = [np.column_stack([table.numbers(name) for name in _columns(spec)]) for spec in responses]
    block_of_row = np.zeros(table.row_count) if block is None else level_indices(table.labels(block))[1]
    settings = {spec.name: present_rows(table, spec) for spec in factors}
    if block is not None:
        settings[block] = ~np.isnan(block_of_row)
    measured = {spec.name: ~np.isnan(matrix) for spec, matrix in zip(responses, values, strict=True)}
    used = np.all(list(settings.values()), axis=0) & np.hstack(list(measured.values())).any(axis=1)
    if used.sum() < 2:
        raise InputError(
            "too_few_runs",
            f"Only {used.sum()} of {table.row_count} rows have every factor and a response; at least 2 must.",
        )

    space, x = read_factors(table, factors, used)
    keys = np.column_stack([x[:, np.argsort(space.names)], block_of_row[used], np.hstack(values)[used]])
    order = np.lexsort(keys.T[::-1])
    x, rows = x[order], np.flatnonzero(used)[order]
    blocks = None if block is None else block_of_row[rows].astype(np.intp)
    notices = [
        *_missing_notices("missing_setting", settings, "those rows are left out"),
        *_missing_notices(
            "missing_response",
            {name: (~present).sum(axis=1) == 0 for name, present in measured.items()},
            "the other values of those rows still count",
        ),
        *level_notices(space, x),
    ]
    samples = [
        _measured(spec.name, space, x, y[rows], blocks) for spec, y in zip(responses, values, strict=True)
    ]
    return Experiment(space, x, rows + 1, samples, notices)


def _columns(spec: ResponseSpec) -> list[str]:
    return spec.columns or [spec.name]


def _check_roles(
    table: Table, factors: Sequence[FactorSpec], responses: Sequence[ResponseSpec], block: str | None
) -> None:
    columns = [spec.name for spec in factors] + [name for spec in responses for name in _columns(spec)]
    columns += [] if block is None else [block]
    labels = [spec.name for spec in factors] + [spec.name for spec in responses]
    for names in (map(table.find, columns), labels):
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError("duplicate_name", f"{quoted(twice)} is named twice. Give each column one role.")


def _missing_notices(code: str, present: dict[str, Flags], consequence: str) -> list[Notice]:
    return [
        Notice(
            code=code,
            message=f"'{name}' is missing in row {listing(np.flatnonzero(~rows) + 1)}; {consequence}.",
        )
        for name, rows in present.items()
        if not rows.all()
    ]


def _measured(name: str, space: FactorSpace, x: Floats, values: Floats, blocks: Ints | None) -> Measured:
    runs, replicates = np.nonzero(~np.isnan(values))
    y = values[runs, replicates]
    if len(y) < 2:
        raise InputError(
            "too_few_runs", f"Response '{name}' has {len(y)} usable values; at least 2 are needed."
        )
    if is_constant(y):
        raise InputError(
            "constant_response",
            f"Response '{name}' is {y[0]:g} in every row, so there is nothing to model. Leave it out.",
        )
    sample = Sample(name, space, x[runs], y, np.ones(len(y)), None if blocks is None else blocks[runs])
    return Measured(sample, runs, replicates)
