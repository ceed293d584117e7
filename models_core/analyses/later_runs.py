"""What later runs must record, so that they can be added to the data and refitted with it."""

from itertools import count
from statistics import median_low

import numpy as np

from setpoint.models_core.analyses.process_request import Process, SearchRequest
from setpoint.models_core.designs.evaluation import WHOLE_PLOT
from setpoint.models_core.domain.coding import is_categorical
from setpoint.models_core.domain.definition import Definition
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.layout import DRIFT, PART, SET_UP
from setpoint.models_core.domain.notices import name_key
from setpoint.models_core.domain.spec import Cell
from setpoint.models_core.domain.table import Table


def held(spec: FactorSpec, table: Table) -> FactorSpec:
    """Fixed at a middle value that was run. A covariate or a mixture's component cannot be held."""
    if spec.fixed is not None or spec.role in ("covariate", "mixture"):
        return spec
    if is_categorical(table, spec):
        return spec.replace(fixed=median_low(spec.levels or filter(None, table.labels(spec.name))))
    values = table.numbers(spec.name)
    return spec.replace(fixed=median_low(values[~np.isnan(values)].tolist()))


def later_definition(process: Process, request: SearchRequest) -> Definition:
    """A stored model knows its blocks and lots only as shared errors, so they come as groups."""
    factors = [
        spec.replace(levels=spec.levels or list(factor.levels)) if factor.levels else spec
        for spec, factor in zip(process.factors, process.space.factors, strict=True)
    ]
    shared = [each.name for response in process.model.responses for each in response.errors.components]
    stored = [name for name in dict.fromkeys(shared) if name not in (SET_UP, DRIFT, PART)]
    return Definition(
        factors=[*factors, *process.model.screened_out],
        responses=process.specs,
        constraints=list(process.constraints),
        block=request.block,
        group=request.group if request.model_id is None else stored or None,
    )


def continued_columns(
    process: Process, request: SearchRequest, table: Table | None, runs: int
) -> dict[str, list[Cell]]:
    """Each of the `runs` is set up afresh, and together they are a new block."""
    columns: dict[str, list[Cell]] = {}
    if table is not None:
        taken = set(map(name_key, [*process.space.names, *(spec.name for spec in process.specs)]))
        for name in ("run", WHOLE_PLOT):
            if table.types.get(name) == "number" and name not in taken:
                columns[name] = [_after(table, name) + at for at in range(runs)]
        if request.block is not None and table.types[table.find(request.block)] != "time":
            columns[request.block] = [_new_block(table, request.block)] * runs
        for name in filter(None, (spec.out_of for spec in process.specs)):
            # Failures count only beside their number of parts, which the first sheet also gave.
            parts = np.unique(table.numbers(name))
            if len(parts := parts[parts > 0]) == 1:
                columns[name] = [float(parts[0])] * runs
    fixed = {spec.name: spec.fixed for spec in process.model.screened_out if spec.role != "covariate"}
    return columns | {name: [value] * runs for name, value in fixed.items() if value is not None}


def _after(table: Table, name: str) -> float:
    return float(np.floor(np.nanmax(table.numbers(name), initial=0))) + 1


def _new_block(table: Table, name: str) -> Cell:
    if table.types[table.find(name)] == "number":
        return _after(table, name)
    labels = set(table.labels(name))
    return next(label for number in count(1) if (label := f"later {number}") not in labels)
