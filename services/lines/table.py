"""A line's parts as a table to refit on."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

import polars as pl

from setpoint.models_core.domain.model import ModelDescription
from setpoint.models_core.domain.notices import name_key
from setpoint.services.tables.column_types import typed
from setpoint.services.tables.options import ReadOptions, TableLimits
from setpoint.services.tables.parsed import ParsedTable, RawColumn, RawTable, Reading, Role, StatedLimits
from setpoint.services.tables.roles import describe
from setpoint.services.tables.typed_cells import column_of

_OWN = ("id", "time", "lot")


def parts_table(parts: Iterable[dict[str, Any]], model: ModelDescription, limits: TableLimits) -> ParsedTable:
    """`parts` are in order. Names that only an earlier model had keep their columns."""
    own, cells = _columns(parts, limits)
    roles: dict[str, Role] = {each.name: "factor" for each in model.factors}
    roles |= {each.name: "response" for each in model.responses}
    names = {name: _unused(name, cells) for name in own}
    columns = {names[name]: each for name, each in own.items() if any(each)}
    columns |= {name: cells[name] for name in (*roles, *cells) if name in cells}
    raw = RawTable([_raw_column(each, name) for name, each in columns.items()], Reading(format="json"))
    labels = [names["id"], names["lot"], *(each.name for each in model.factors if each.levels)]
    table = typed(raw, ReadOptions(decimal="."), dict.fromkeys(labels, "text"))
    frame = pl.DataFrame([column.cells.alias(column.name) for column in table.columns])
    units = {each.name: each.unit for each in model.factors} | {
        each.name: each.unit for each in model.responses
    }
    stated = {
        each.name: StatedLimits(lower=each.lower, target=each.target, upper=each.upper)
        for each in model.responses
    }
    described = [
        each.replace(role=roles.get(each.name, "bookkeeping")) for each in describe(frame, units, stated)
    ]
    return ParsedTable(frame, described, table.reading, table.notices)


def _columns(
    parts: Iterable[dict[str, Any]], limits: TableLimits
) -> tuple[dict[str, list[Any]], dict[str, list[Any]]]:
    """The parts' ids, times and lots; and their settings and measurements."""
    own: dict[str, list[Any]] = {name: [] for name in _OWN}
    cells: dict[str, list[Any]] = defaultdict(list)
    seen: set[str] = set()
    lot = None
    for part in parts:
        # One whose time was corrected while the parts were read may come twice.
        if part["id"] in seen:
            continue
        for name, cell in (part["setting"] | part["measured"]).items():
            column = cells[name]
            column += [*[None] * (len(seen) - len(column)), cell]
        seen.add(part["id"])
        lot = part["lot"] or lot
        time = part["time"] and datetime.fromisoformat(part["time"]).replace(tzinfo=None)
        for name, cell in zip(_OWN, (part["id"], time, lot), strict=True):
            own[name].append(cell)
    limits.check(len(seen), len(cells) + len(own))
    return own, {name: column + [None] * (len(seen) - len(column)) for name, column in cells.items()}


def _raw_column(cells: list[Any], name: str) -> RawColumn:
    column = column_of(cells, name)
    return (
        replace(column, cells=column.cells.replace("", None)) if column.cells.dtype == pl.String else column
    )


def _unused(name: str, taken: Collection[str]) -> str:
    """A factor may be called `time`."""
    while name in map(name_key, taken):
        name = f"part_{name}"
    return name
