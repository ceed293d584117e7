"""Splits a table into training and test rows, so that the test rows shape nothing, not even the coding."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.experiment import Experiment, Measured, read_experiment
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.layout import RowOptions
from setpoint.models_core.domain.notices import InputError, Notice, listing
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.sample import Sample, group_rows
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.table import Table


def split_experiment(
    table: Table,
    factors: Sequence[FactorSpec],
    responses: Sequence[ResponseSpec],
    options: RowOptions,
    test_rows: Sequence[int],
) -> tuple[list[tuple[Measured, Sample | None]], list[Notice]]:
    """Each response's training rows and test sample."""
    if beyond := [row for row in test_rows if row > table.row_count]:
        raise InputError(
            "bad_option",
            f"`test_rows` names row {listing(beyond)}, but the dataset has {table.row_count} rows.",
        )
    whole = read_experiment(table, factors, responses, options)
    held, space = np.isin(whole.row_numbers, test_rows), whole.space
    if held.any():
        without = RowOptions(group=[], drift=False, exclude_rows=[*options.exclude_rows, *test_rows])
        space = read_experiment(table, factors, responses, without).space
    x = _recoded(table, space, whole.row_numbers - 1) if held.any() else whole.x
    samples = []
    for measured in whole.responses:
        sample, in_test = (
            replace(measured.sample, space=space, x=x[measured.runs], blocks=None),
            held[measured.runs],
        )
        samples.append(
            (replace(measured, sample=sample).rows(~in_test), sample.rows(in_test) if in_test.any() else None)
        )
    return samples, [*whole.notices, *_shared_settings(whole, held)]


def _recoded(table: Table, space: FactorSpace, rows: Ints) -> Floats:
    cells = [
        table.labels(factor.name) if factor.levels else table.numbers(factor.name).tolist()
        for factor in space.factors
    ]
    return space.encode(
        [{name: column[row] for name, column in zip(space.names, cells, strict=True)} for row in rows]
    )


def _shared_settings(whole: Experiment, held: Flags) -> list[Notice]:
    groups = group_rows(whole.x)[1]
    shared = held & np.isin(groups, groups[~held])
    message = (
        f"Test row {listing(np.sort(whole.row_numbers[shared]))} repeats a setting that the methods were "
        "fitted on, which flatters those that pass through every run."
    )
    return [Notice(code="test_setting_seen", message=message)] if shared.any() else []
