"""The units that a file states: a factor or response takes its column's, or must agree with it."""

import re
from collections import ChainMap
from dataclasses import replace
from typing import TypeVar

from setpoint.models_core.analyses.kind import Inputs, RequestT
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import InputError, name_key
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.table import Table
from setpoint.models_core.domain.units import LONGEST_UNIT, need_conversion, units_differ

SpecT = TypeVar("SpecT", FactorSpec, ResponseSpec)


def with_file_units(request: RequestT, inputs: Inputs) -> RequestT:
    """A stored model keeps the units that it was fitted in: see `in_models_terms`."""
    if inputs.table is None or not inputs.table.units or inputs.model is not None:
        return request
    given = request.model_fields_set & {"factors", "responses"}
    return request.replace(
        **{name: [_with_unit(spec, inputs.table) for spec in getattr(request, name)] for name in given}
    )


def _has_own_unit(spec: FactorSpec | ResponseSpec) -> bool:
    """A formula has no column, and the mean of a pass or fail is a share, whatever was counted."""
    return isinstance(spec, ResponseSpec) and bool(spec.formula or spec.is_pass_fail)


def _with_unit(spec: SpecT, table: Table) -> SpecT:
    if spec.unit == "" or _has_own_unit(spec):
        return spec
    names = spec.columns if isinstance(spec, ResponseSpec) and spec.columns else [spec.name]
    try:
        units = {column: table.units[column] for column in map(table.find, names) if column in table.units}
    except InputError:
        # The kind's own check names a missing column.
        return spec
    unit = spec.unit or next(iter(units.values()), None)
    for column, own in units.items():
        # The request may correct what only looked like a unit, as in 'width (A)'.
        if need_conversion(unit, own):
            raise _clash(spec.name, f"is given in {unit}", column, own)
    if (
        spec.unit
        or not unit
        or len(unit) > LONGEST_UNIT
        or any(units_differ(unit, own) for own in units.values())
    ):
        return spec
    return spec.replace(unit=unit)


def in_models_terms(table: Table, specs: list[FactorSpec | ResponseSpec]) -> Table:
    """New rows for a stored model with these `specs`. 'time (min)' serves as 'time', and no unit may differ."""
    exact = {name_key(name): name for name in table.names}
    bare = {_bare(name, table.units.get(name)): name for name in table.names}
    renamed = {}
    for spec in specs:
        if name_key(spec.name) in exact:
            column = table.find(spec.name)
        elif column := bare.get(_bare(spec.name, spec.unit), ""):
            renamed[spec.name] = column
        if units_differ(spec.unit, table.units.get(column)) and not _has_own_unit(spec):
            raise _clash(spec.name, f"is in {spec.unit} in the model", column, table.units[column])
    return replace(
        table,
        types={**table.types, **{name: table.types[column] for name, column in renamed.items()}},
        values=ChainMap({name: table.values[column] for name, column in renamed.items()}, table.values),  # type: ignore[arg-type]
        signs={
            **table.signs,
            **{name: table.signs[own] for name, own in renamed.items() if own in table.signs},
        },
    )


def _bare(name: str, unit: str | None) -> str:
    return name_key(re.sub(rf"[(\[（]{re.escape(unit)}[)\]）]$", "", name) if unit else name)


def _clash(name: str, stated: str, column: str, unit: str) -> InputError:
    return InputError(
        "unit_differs",
        f"'{name}' {stated}, but the column '{column}' is in {unit}. Nothing is converted: write both in one "
        'unit. If they are in one already, give it no unit (`unit: ""`).',
    )
