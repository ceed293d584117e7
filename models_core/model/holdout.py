"""Splits a table into training and test rows, so that the test rows shape nothing, not even the coding."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.experiment import Experiment, read_experiment
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import InputError, Notice, listing
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.sample import Sample, group_rows
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.table import Table
from setpoint.models_core.linear.least_squares import block_columns, least_squares
from setpoint.models_core.linear.support import supported_terms


def split_experiment(
    table: Table,
    factors: Sequence[FactorSpec],
    responses: Sequence[ResponseSpec],
    block: str | None,
    test_rows: Sequence[int],
) -> tuple[list[tuple[Sample, Sample | None]], list[Notice]]:
    """Each response's training and test samples, with the blocks' effects taken out."""
    if beyond := [row for row in test_rows if row > table.row_count]:
        raise InputError(
            "bad_option",
            f"`test_rows` names row {listing(beyond)}, but the dataset has {table.row_count} rows.",
        )
    whole = read_experiment(table, factors, responses, block)
    held = np.isin(whole.row_numbers, test_rows)
    space = (
        read_experiment(_without(table, test_rows), factors, responses).space if held.any() else whole.space
    )
    x = _recoded(table, space, whole.row_numbers - 1) if held.any() else whole.x
    samples = []
    for measured in whole.responses:
        sample, in_test = replace(measured.sample, space=space, x=x[measured.runs]), held[measured.runs]
        sample = sample.with_y(sample.y - _block_effects(sample, sample.rows(~in_test)))
        samples.append((sample.rows(~in_test), sample.rows(in_test) if in_test.any() else None))
    return samples, [*whole.notices, *_shared_settings(whole, held)]


def _recoded(table: Table, space: FactorSpace, rows: Ints) -> Floats:
    cells = [
        table.labels(factor.name) if factor.levels else table.numbers(factor.name).tolist()
        for factor in space.factors
    ]
    return space.encode(
        [{name: column[row] for name, column in zip(space.names, cells, strict=True)} for row in rows]
    )


def _without(table: Table, rows: Sequence[int]) -> Table:
    kept = ~np.isin(np.arange(1, table.row_count + 1), rows)
    return Table(table.types, {name: table.values[name][kept] for name in table.names}, int(kept.sum()))


def _block_effects(sample: Sample, training: Sample) -> Floats:
    """A block that only test rows are in counts as average."""
    if sample.blocks is None or training.blocks is None:
        return np.zeros(len(sample))
    fit = least_squares(training, supported_terms(training))
    effects = np.zeros(sample.blocks.max() + 1)
    effects[training.blocks] = block_columns(training) @ fit.coefficients[len(fit.basis) :]
    return effects[sample.blocks]


def _shared_settings(whole: Experiment, held: Flags) -> list[Notice]:
    groups = group_rows(whole.x)[1]
    shared = held & np.isin(groups, groups[~held])
    message = (
        f"Test row {listing(np.sort(whole.row_numbers[shared]))} repeats a setting of the training rows, "
        "which flatters the methods that interpolate."
    )
    return [Notice(code="test_setting_seen", message=message)] if shared.any() else []
