"""From a file's bytes to a typed table."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from setpoint.models_core.domain.notices import (
    InputError,
    Notice,
    find_name,
    listing,
    name_key,
    quoted,
    suggestion,
)
from setpoint.models_core.domain.table import ColumnType, label_of
from setpoint.models_core.domain.units import units_differ
from setpoint.services.tables.body import data_only
from setpoint.services.tables.bounds import joined, without_signs
from setpoint.services.tables.column_types import typed
from setpoint.services.tables.copies import copied_rows
from setpoint.services.tables.delimited import read_delimited
from setpoint.services.tables.frames import type_of
from setpoint.services.tables.json_rows import JSON_START, read_json
from setpoint.services.tables.options import ReadOptions, TableLimits
from setpoint.services.tables.other_rows import unlabelled_last_row
from setpoint.services.tables.parquet import read_parquet
from setpoint.services.tables.parsed import Column, ParsedTable, RawColumn, RawTable
from setpoint.services.tables.roles import describe, is_bookkeeping
from setpoint.services.tables.run_sheets import (
    planned_charset,
    planned_decimal,
    planned_roles,
    planned_rows,
    planned_types,
    with_new_block,
    with_own_blocks,
    with_planned_levels,
    with_sheet_filled_in,
)
from setpoint.services.tables.spellings import unit_in_name
from setpoint.services.tables.text import decode

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Below this, a percentage and a fraction may be of one size.
_CLEAR_PERCENT = 10


def read_table(data: bytes, options: ReadOptions, limits: TableLimits) -> ParsedTable:
    frame, table = read_frame(data, options, limits)
    units = {column.name: column.unit for column in table.columns}
    stated = {column.name: column.limits for column in table.columns}
    columns = describe(frame, units, stated, planned_roles(table.plan))
    return ParsedTable(frame, columns, table.reading, table.notices, table.plan)


def read_frame(data: bytes, options: ReadOptions, limits: TableLimits) -> tuple[pl.DataFrame, RawTable]:
    """The rows, and what the file says beside them. An analysis needs no more: its request gives the roles."""
    table = _typed(_raw(data, options, limits), options, {})
    frame, notices = _observations(table)
    columns = [replace(column, unit=column.unit or unit_in_name(column.name)) for column in table.columns]
    return frame, replace(table, columns=columns, notices=[*table.notices, *notices])


def append_rows(
    frame: pl.DataFrame,
    data: bytes,
    options: ReadOptions,
    limits: TableLimits,
    columns: Sequence[Column] = (),
) -> ParsedTable:
    """`frame` with the file's rows below it. Its `columns`, if given, pass on their units and roles."""
    raw = _raw(data, options, limits)
    raw = replace(raw, columns=_matched(raw.columns, frame.columns, planned_roles(raw.plan)))
    width = len({*frame.columns, *(column.name for column in raw.columns)})
    limits.check(frame.height + len(raw.columns[0].cells), width)
    # A column that was empty until now takes the type of its first values.
    required = {cells.name: type_of(cells.dtype) for cells in frame if cells.null_count() < frame.height}
    table = _typed(raw, options, required)
    new_columns = {column.name: column for column in table.columns}
    added, notices = _observations(table)
    for old in columns:
        if new := new_columns.get(old.name):
            _check_same_scale(old, without_signs(added[old.name]), new.unit)
    whole, blocked = with_new_block(joined(frame, added), frame.height, columns)
    notices += blocked
    expected = {
        column.name
        for column in columns
        if column.role == "block" or (table.plan and column.role == "bookkeeping")
    }
    if absent := sorted((set(frame.columns) ^ set(added.columns)) - expected):
        message = (
            f"Only the earlier or only the added rows have {quoted(absent)}; the other cells are missing."
        )
        notices.append(Notice(code="columns_absent", message=message))
    if (
        options.copies != "keep"
        and table.plan
        and (again := with_sheet_filled_in(whole, frame.height, table.plan))
    ):
        whole, notices = again[0], [*notices, *again[1]]
    elif options.copies != "keep":
        compared = {name for name in added.columns if name in frame.columns or not is_bookkeeping(name)}
        if (copies := copied_rows(whole, frame.height, compared)).any():
            whole = whole.filter(pl.Series(np.r_[np.ones(frame.height, dtype=bool), ~copies]))
            message = (
                f"{copies.sum()} of the file's {len(copies)} rows were in the dataset already, and were not added "
                "again. If they are true repeats with the same results, add them all the same (`copies: keep`)."
            )
            notices.append(Notice(code="rows_already_there", message=message))
    if table.plan:
        whole = with_own_blocks(whole, frame.height, table.plan)
    units = {new.name: new.unit for new in table.columns} | {
        old.name: old.unit for old in columns if old.unit
    }
    stated = {old.name: old.limits for old in columns} | {
        new.name: new.limits for new in table.columns if new.limits
    }
    # Later runs crowd near the best setting, where factors no longer keep to a few levels.
    roles = {old.name: old.role for old in columns if old.role in ("factor", "block")} | planned_roles(
        table.plan
    )
    described = describe(whole, units, stated, roles)
    return ParsedTable(whole, described, table.reading, [*table.notices, *notices], table.plan)


def _typed(raw: RawTable, options: ReadOptions, earlier: Mapping[str, ColumnType]) -> RawTable:
    """The types of `earlier` rows come first, then the caller's, then the plan's."""
    names, required = [column.name for column in raw.columns], planned_types(raw.plan)
    required |= {names[find_name(name, names, "column")]: "number" for name in options.as_number}
    required |= {names[find_name(name, names, "column")]: "text" for name in options.as_text}
    required |= earlier
    if mark := planned_decimal(raw.columns, raw.plan):
        raw = replace(raw, reading=raw.reading.replace(decimal=mark))
    table = typed(raw, options, required)
    columns = [_as_required(column, required) for column in table.columns]
    return replace(table, columns=with_planned_levels(columns, raw.plan))


def _raw(data: bytes, options: ReadOptions, limits: TableLimits) -> RawTable:
    table = data_only(_cells(data, options, limits))
    limits.check(len(table.columns[0].cells), len(table.columns))
    return table


def _cells(data: bytes, options: ReadOptions, limits: TableLimits) -> RawTable:
    if not data:
        raise InputError("empty_table", "The file is empty. Save or export it again.")
    if data.startswith(_WORKBOOK_STARTS):
        from setpoint.services.tables.workbook import read_workbook

        return read_workbook(data, options, limits)
    if data.startswith(b"PAR1\x15"):
        return read_parquet(data, limits)
    if JSON_START.match(data):
        return read_json(data, limits)
    text, charset = decode(data, options.charset)
    if not options.charset and (planned := planned_charset(data, charset)) != charset:
        text, charset = decode(data, planned)
    return read_delimited(text, charset, options, limits)


def _observations(table: RawTable) -> tuple[pl.DataFrame, list[Notice]]:
    frame, notices = _frame(table.columns)
    may_be_summary = table.reading.header_row is not None and not planned_rows(table.columns, table.plan)[-1]
    if may_be_summary and (what := unlabelled_last_row(frame)):
        message = f"The last row holds the {what} of the rows above it, and was left out."
        return frame.head(-1), [*notices, Notice(code="rows_left_out", message=message)]
    return frame, notices


def _frame(columns: list[RawColumn]) -> tuple[pl.DataFrame, list[Notice]]:
    """Null is the only missing value: NaN and infinity become it."""
    frame, infinite = {}, []
    for column in columns:
        cells = column.cells
        if cells.dtype.is_float() and not math.isfinite(cells.sum()):
            if rows := (cells.is_infinite().arg_true() + 1).to_list():
                infinite.append(f"'{column.name}' (row {listing(rows, 3)})")
            cells = cells.set(~cells.is_finite(), None)
        frame[column.name] = cells
    message = f"Infinite values count as missing, in {listing(infinite)}."
    return pl.DataFrame(frame), [Notice(code="unreadable_cells", message=message)] if infinite else []


def _matched(columns: list[RawColumn], names: list[str], planned: Collection[str]) -> list[RawColumn]:
    """With the table's own spellings. A strange name, while a known one is absent, is taken for a typing error."""
    known = {name_key(name): name for name in names}
    columns = [column if name_key(column.name) in known else _unit_apart(column, known) for column in columns]
    matched = [replace(column, name=known.pop(name_key(column.name), column.name)) for column in columns]
    absent, spelt = [name for name in known.values() if not is_bookkeeping(name)], {*names, *planned}
    for column in matched:
        if absent and column.name not in spelt and not is_bookkeeping(column.name):
            hint = suggestion(column.name, absent)
            raise InputError("unknown_column", f"The dataset has no column '{column.name}'. {hint}")
    return matched


def _unit_apart(column: RawColumn, known: Collection[str]) -> RawColumn:
    """'time (min)' is the column 'time', as in rows copied from a run sheet."""
    unit = unit_in_name(column.name)
    name = column.name[: -len(unit or "") - 2].strip()
    return replace(column, name=name, unit=unit) if unit and name_key(name) in known else column


def _as_required(column: RawColumn, required: Mapping[str, ColumnType]) -> RawColumn:
    found = type_of(column.cells.dtype)
    wanted = required.get(column.name, found)
    if found == wanted:
        return column
    if wanted != "text":
        raise InputError(
            "column_type_differs",
            f"Column '{column.name}' is of type {wanted}, but in this file it is {found}. Correct its cells.",
        )
    labels = [None if cell is None else label_of(cell) for cell in column.cells]
    return replace(column, cells=pl.Series(labels, dtype=pl.String))


def _check_same_scale(old: Column, cells: pl.Series, unit: str | None) -> None:
    """Nothing is converted, so millimetres below inches, or 0.81 below 79.8%, would pass for measurements."""
    if old.low is None or old.high is None or cells.null_count() == len(cells):
        return
    if units_differ(old.unit, unit):
        clash = f"is in {old.unit}, but the added rows are in {unit}"
    elif old.unit == "%" and not unit and old.low > _CLEAR_PERCENT and cells.is_between(0, 1).all():
        clash = f"holds percentages from {old.low:g} to {old.high:g}, but the added rows look like fractions"
    elif unit == "%" and not old.unit and old.high <= 1 and (cells > _CLEAR_PERCENT).all():
        clash = f"holds fractions from {old.low:g} to {old.high:g}, but the added rows are percentages"
    else:
        return
    raise InputError("unit_differs", f"Column '{old.name}' {clash}. Write them in the same unit.")
