"""Keeps the rows and columns that are data, and gives each column a name of its own."""

from dataclasses import replace
from itertools import count

import numpy as np
import polars as pl

from setpoint.models_core.domain.arrays import Flags
from setpoint.models_core.domain.notices import InputError, Notice, name_key, quoted
from setpoint.services.tables.margins import find_margins
from setpoint.services.tables.numbers import nulls
from setpoint.services.tables.other_rows import labelled_rows
from setpoint.services.tables.parsed import RawColumn, RawTable
from setpoint.services.tables.run_sheets import planned_columns, planned_rows
from setpoint.services.tables.spellings import CONTROL_CHARACTERS, FORMULA_START
from setpoint.services.tables.stated_limits import with_stated_limits

_LONGEST_NAME = 490


def data_only(table: RawTable) -> RawTable:
    columns = _in_use(_tidied(planned_columns(table.columns, table.plan) if table.plan else table.columns))
    filled = _filled_rows(columns)
    if not filled.any():
        raise InputError(
            "empty_table",
            "The table has no rows of data. Check the file, the sheet (`sheet`) and the row of names (`header_row`).",
        )
    columns, notices = _keep(columns, filled), list(table.notices)
    if table.reading.header_row is not None:
        after_gap = np.r_[False, ~filled[:-1]][filled]
        columns, left_out = _runs_only(columns, after_gap, planned_rows(columns, table.plan))
        notices += left_out
    columns, renamed = _named(columns)
    return replace(table, columns=columns, notices=[*notices, *renamed])


def _in_use(columns: list[RawColumn]) -> list[RawColumn]:
    return [column for column in columns if column.name or column.cells.null_count() < len(column.cells)]


def _runs_only(
    columns: list[RawColumn], after_gap: Flags, planned: Flags
) -> tuple[list[RawColumn], list[Notice]]:
    if planned.all():
        return columns, []
    worded = labelled_rows(columns)
    margins = find_margins(columns, worded, after_gap)
    labels = {row: label for row, label in sorted((margins.labels | worded).items()) if not planned[row]}
    if not labels:
        return columns, []
    runs = ~np.isin(np.arange(len(after_gap)), list(labels))
    columns = _in_use(_keep(with_stated_limits(columns, labels, margins.statistics, runs), runs))
    message = f"Rows of statistics, limits, notes or names were left out: {quoted(labels.values())}."
    if limited := [column.name for column in columns if column.limits]:
        message += (
            f" They state limits for {quoted(limited)}, which count only once they are given as the limits."
        )
    return columns, [Notice(code="rows_left_out", message=message)]


def stacked(columns: list[pl.Series]) -> pl.Series:
    """Columns end to end: one call on all of them is far quicker than a call on each."""
    return pl.concat([pl.Series(dtype=pl.String), *columns], rechunk=True)


def _tidied(columns: list[RawColumn]) -> list[RawColumn]:
    texts = [at for at, column in enumerate(columns) if isinstance(column.cells.dtype, pl.String)]
    cells = stacked([columns[at].cells for at in texts])
    is_untidy = cells.str.contains(r"[^!#-&(-~]")
    if is_untidy.any():
        untidy = is_untidy.arg_true()
        clean = cells.gather(untidy).str.replace_all(CONTROL_CHARACTERS, "").str.normalize("NFC")
        clean = clean.str.replace_all(r"\p{Zs}", " ").str.replace(f"^'({FORMULA_START})", "${1}")
        # An export writes ="007" to keep Excel from dropping the zeros.
        cells = cells.scatter(untidy, clean.str.strip_chars().str.replace(r'^="([^"]*)"$', "${1}"))
    cells = cells.set(cells == "", None)
    tidied, height = list(columns), len(cells) // max(len(texts), 1)
    for place, at in enumerate(texts):
        tidied[at] = replace(columns[at], cells=cells.slice(place * height, height))
    return tidied


def _filled_rows(columns: list[RawColumn]) -> Flags:
    filled = np.zeros(len(columns[0].cells) if columns else 0, dtype=bool)
    for column in columns:
        filled |= ~nulls(column.cells)
        if filled.all():
            break
    return filled


def _keep(columns: list[RawColumn], rows: Flags) -> list[RawColumn]:
    if rows.all():
        return columns
    mask = pl.Series(rows)
    return [
        replace(
            column,
            cells=column.cells.filter(mask),
            stored=None if column.stored is None else column.stored[rows],
        )
        for column in columns
    ]


def _named(columns: list[RawColumn]) -> tuple[list[RawColumn], list[Notice]]:
    wanted = [column.name[:_LONGEST_NAME] or f"column {at}" for at, column in enumerate(columns, 1)]
    reserved, taken = set(map(name_key, wanted)), set[str]()
    suffixes: dict[str, count[int]] = {}
    named, changed = [], []
    for column, name in zip(columns, wanted, strict=True):
        if name_key(name) in taken:
            candidates = (f"{name} ({number})" for number in suffixes.setdefault(name_key(name), count(2)))
            name = next(candidate for candidate in candidates if name_key(candidate) not in reserved)
            changed.append(name)
        taken.add(name_key(name))
        named.append(column if name == column.name else replace(column, name=name))
    message = f"Some columns share a name, capitals aside. The later ones are now called {quoted(changed)}."
    return named, [Notice(code="duplicate_columns", message=message)] if changed else []
