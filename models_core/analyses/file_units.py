"""A factor or response without a `unit` of its own takes the one that the file states for its column."""

from typing import TypeVar

from setpoint.models_core.analyses.kind import Inputs, RequestT
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.table import Table
from setpoint.models_core.domain.units import LONGEST_UNIT

SpecT = TypeVar("SpecT", FactorSpec, ResponseSpec)


def with_file_units(request: RequestT, inputs: Inputs) -> RequestT:
    """A stored model keeps the units that it was fitted in."""
    if inputs.table is None or not inputs.table.units or inputs.model is not None:
        return request
    given = request.model_fields_set & {"factors", "responses"}
    return request.replace(
        **{name: [_with_unit(spec, inputs.table) for spec in getattr(request, name)] for name in given}
    )


def _with_unit(spec: SpecT, table: Table) -> SpecT:
    # A formula has no column, and the mean of a pass or fail is a share, whatever was counted.
    if spec.unit is not None or (isinstance(spec, ResponseSpec) and (spec.formula or spec.is_pass_fail)):
        return spec
    columns = spec.columns if isinstance(spec, ResponseSpec) and spec.columns else [spec.name]
    try:
        units = {table.units.get(table.find(name)) for name in columns} - {None}
    except InputError:
        # The kind's own check names a missing column.
        return spec
    unit = units.pop() if len(units) == 1 else None
    return spec.replace(unit=unit) if unit and len(unit) <= LONGEST_UNIT else spec
