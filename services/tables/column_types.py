"""Decides whether each column holds numbers, times or text, and reads its cells so."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from setpoint.models_core.domain.arrays import Flags, Ints
from setpoint.models_core.domain.notices import InputError, Notice, listing, quoted
from setpoint.models_core.domain.table import ColumnType
from setpoint.services.tables.body import stacked
from setpoint.services.tables.bounds import with_signs
from setpoint.services.tables.numbers import Readings, nulls, signs_of
from setpoint.services.tables.options import DateOrder, DecimalMark, ReadOptions
from setpoint.services.tables.parsed import RawColumn, RawTable
from setpoint.services.tables.roles import is_bookkeeping
from setpoint.services.tables.spellings import unit_in_cell
from setpoint.services.tables.times import LOOKS_LIKE_DATE, read_times

_MOST_NOTICES = 20


def typed(table: RawTable, options: ReadOptions, required: Mapping[str, ColumnType]) -> RawTable:
    """`required` gives the types of columns that continue an earlier table."""
    bare = [
        column if required.get(column.name) == "text" else _without_unit(column) for column in table.columns
    ]
    table = replace(table, columns=bare)
    typist = _Typist(table, options, required)
    columns = [typist.read(column) for column in table.columns]
    reading = table.reading.replace(decimal=typist.mark)
    return RawTable(columns, reading, [*table.notices, *_capped(typist.notices)], table.plan)


def _without_unit(column: RawColumn) -> RawColumn:
    """Takes off a unit that nearly every cell repeats."""
    cells = column.cells
    first = cells[int(nulls(cells).argmin())] if isinstance(cells.dtype, pl.String) else None
    unit = first and unit_in_cell(first)
    if not unit or 5 * (cells.str.starts_with(unit) | cells.str.ends_with(unit)).sum() <= 4 * cells.count():
        return column
    return replace(column, cells=cells.str.strip_prefix(unit).str.strip_suffix(unit), unit=unit.strip())


class _Typist:
    def __init__(self, table: RawTable, options: ReadOptions, required: Mapping[str, ColumnType]) -> None:
        self._options, self._required, self._reading = options, required, table.reading
        self.notices: list[Notice] = []
        self._levelled = table.plan.definition.levels if table.plan else {}
        self._texts = texts = [
            column for column in table.columns if isinstance(column.cells.dtype, pl.String)
        ]
        self._readings = _readings(texts)
        self._numeric = {column.name for column in texts if self._holds_numbers(column)}
        others = [column for column in texts if column.name not in self._numeric]
        self._times = {column.name: times for column in others if (times := self._as_times(column))}
        marks = {mark for name in self._numeric for mark in self._readings[name].marks()}
        marks |= {table.reading.decimal} if table.reading.decimal else set()
        self.mark: DecimalMark | None = options.decimal or (marks.pop() if len(marks) == 1 else None)
        orders = {order for times in self._times.values() if (order := _better_order(times))}
        self._order: DateOrder | None = orders.pop() if len(orders) == 1 else None

    def _tell(self, code: str, message: str) -> None:
        self.notices.append(Notice(code=code, message=message))

    def _holds_numbers(self, column: RawColumn) -> bool:
        if column.name in self._required:
            return self._required[column.name] == "number"
        cells = self._readings[column.name]
        values = cells.values(None)
        if cells.identifier.any() and not (values % 1 > 0).any():
            return False
        if not cells.numeric.any():
            return bool((cells.blank | cells.fault).all())
        return _mostly(cells.numeric, cells) and not _are_classes(column, cells)

    def _as_times(self, column: RawColumn) -> dict[DateOrder, pl.Series] | None:
        required = self._required.get(column.name)
        if required:
            return read_times(column.cells) if required == "time" else None
        cells = self._readings[column.name]
        first = np.flatnonzero(~(cells.blank | cells.missing | cells.fault))[:3].tolist()
        if not any(LOOKS_LIKE_DATE.match(column.cells[row]) for row in first):
            return None
        times = read_times(column.cells)
        return times if any(_mostly(one.is_not_null().to_numpy(), cells) for one in times.values()) else None

    def read(self, column: RawColumn) -> RawColumn:
        if column.name in self._numeric:
            return self._numbers(column)
        if column.name in self._times:
            return self._moments(column)
        return self._text(column) if column.name in self._readings else column

    def _numbers(self, column: RawColumn) -> RawColumn:
        cells = self._readings[column.name]
        values = cells.values(self._mark_for(column) if cells.ambiguous.any() else None)
        unit = column.unit
        if (cells.percent & cells.numeric).any():
            # Among percentages, a bare 0.8 could be 0.8% or 80%.
            values[~cells.percent & (values != 0) & (np.abs(values) <= 1)] = np.nan
            unit = "%"
        if len(cells.marks()) > 1:
            self._tell(
                "mixed_decimals", f"Column '{column.name}' has both decimal points and commas. Check it."
            )
        self._report_unread(column, np.isnan(values), "numbers")
        numbers = pl.Series(values, nan_to_null=True)
        if (rows := np.flatnonzero(cells.bound & ~np.isnan(values))).size:
            numbers = with_signs(numbers, signs_of(column.cells))
            self._tell("bounded_cells", f"{_holding(column, rows)}. Such cells are kept as bounds.")
        return replace(column, cells=numbers, stored=None, unit=unit)

    def _mark_for(self, column: RawColumn) -> DecimalMark:
        cells = self._readings[column.name]
        own = cells.marks()
        if self._options.decimal:
            return self._options.decimal
        row = int(cells.ambiguous.argmax())
        doubt = f"Column '{column.name}', row {row + 1}, holds '{column.cells[row]}'"
        if mark := next(iter(own)) if len(own) == 1 else self.mark:
            if reason := self._against_thousands(cells, mark):
                raise InputError(
                    "ambiguous_decimal",
                    f"{doubt}. By the file's other decimals that mark separates thousands, but {reason}. "
                    "Correct the cells, or give the decimal mark (`decimal`), '.' or ','.",
                )
            return mark
        has_commas = column.cells.filter(cells.ambiguous).str.contains(",").any()
        if has_commas or own or self._reading.delimiter == ";":
            raise InputError(
                "ambiguous_decimal",
                f"{doubt}, and nothing in the file shows whether that mark is a decimal or separates "
                "thousands. Give the decimal mark (`decimal`), '.' or ','.",
            )
        if self._reading.delimiter != "," and self._reading.format != "json":
            self._tell(
                "decimal_assumed",
                f"{doubt}, read with a decimal point. If it is not, give the decimal mark (`decimal`).",
            )
        return "."

    def _against_thousands(self, cells: Readings, mark: DecimalMark) -> str | None:
        """Why cells such as 1.210, among decimal commas, may be decimals from another instrument or hand."""
        sizes = np.abs(cells.values(mark))
        grouped, others = sizes[cells.ambiguous & (sizes >= 1000)], sizes[~cells.ambiguous & cells.numeric]
        if not grouped.size or (others >= grouped.min() / 100).any():
            return None
        if mark in cells.marks() and (others >= grouped.min() / 2000).any():
            return "it would then be a thousand times the rest of its column"
        if self._reading.format == "csv" and (plain := self._plain_thousands):
            return f"column '{plain}' writes thousands with no mark"
        return None

    @cached_property
    def _plain_thousands(self) -> str | None:
        """A column with a quantity such as 1000. Serial numbers and years have no mark in any file."""
        for column in self._texts:
            if column.name in self._numeric and not is_bookkeeping(column.name):
                plain = column.cells.filter(column.cells.str.contains(r"^-?[1-9]\d{3,}([.,]\d+)?$"))
                is_label = len(plain) == column.cells.count() and not plain.str.contains("[.,]|0$").all()
                if len(plain) and not is_label:
                    return column.name
        return None

    def _moments(self, column: RawColumn) -> RawColumn:
        times = self._times[column.name]
        order = self._options.date_order or _better_order(times) or self._order
        if order is None and not times["day_first"].equals(times["month_first"]):
            example = column.cells.filter(times["day_first"].ne_missing(times["month_first"]))[0]
            doubt = (
                f"Column '{column.name}' has dates such as '{example}', whose day could be first or second."
            )
            if column.name in self._required:
                raise InputError("ambiguous_dates", f"{doubt} Say which (`date_order`).")
            self._tell("ambiguous_dates", f"{doubt} It stays text until you say which (`date_order`).")
            return column
        cells = times[order or "day_first"]
        self._report_unread(column, cells.is_null().to_numpy(), "times")
        return replace(column, cells=cells)

    def _text(self, column: RawColumn) -> RawColumn:
        cells = self._readings[column.name]
        if column.name in self._levelled or not (cells.fault.any() or cells.missing.any()):
            return column
        if (column.cells == "NA").any():
            self._tell(
                "na_is_text",
                f"In column '{column.name}', 'NA' is kept as text. Empty it if it means missing.",
            )
        errors = cells.fault & column.cells.str.contains("^(#|Err:)").fill_null(False).to_numpy()
        self._report_unread(column, errors, "values")
        return replace(column, cells=column.cells.set(pl.Series(errors), None))

    def _report_unread(self, column: RawColumn, empty: Flags, what: str) -> None:
        cells = self._readings[column.name]
        rows = np.flatnonzero(empty & ~cells.blank & ~cells.missing)
        if rows.size:
            self._tell(
                "unreadable_cells",
                f"{_holding(column, rows)}, where {what} are expected. Such cells count as missing.",
            )


def _holding(column: RawColumn, rows: Ints) -> str:
    texts = column.cells.gather(rows).unique(maintain_order=True).str.slice(0, 40)
    return (
        f"Column '{column.name}' holds {quoted(texts, 3)} in row{'s' * (rows.size > 1)} {listing(rows + 1)}"
    )


def _are_classes(column: RawColumn, cells: Readings) -> bool:
    """Bounds on both sides and no exact value, as in '<50' and '≥50', name classes."""
    if (cells.numeric & ~cells.bound).any():
        return False
    signs = set(signs_of(column.cells))
    return bool(signs & {"<", "≤"} and signs & {">", "≥"})


def _readings(columns: list[RawColumn]) -> dict[str, Readings]:
    together, readings = Readings.of(stacked([column.cells for column in columns])), {}
    for at, column in enumerate(columns):
        own = together.part(at * len(column.cells), len(column.cells))
        readings[column.name] = own if column.stored is None else own.with_stored(column.stored)
    return readings


def _mostly(read: Flags, cells: Readings) -> bool:
    """A few stray words do not make a column text; as many as a level of a factor would have, do."""
    good = np.count_nonzero(read)
    stray = np.count_nonzero(~(read | cells.blank | cells.missing | cells.fault))
    return bool(good > stray and (stray <= 1 or 5 * stray < good + stray))


def _better_order(times: dict[DateOrder, pl.Series]) -> DateOrder | None:
    unread = {order: cells.null_count() for order, cells in times.items()}
    return min(unread, key=unread.__getitem__) if len(set(unread.values())) > 1 else None


def _capped(notices: list[Notice]) -> list[Notice]:
    if len(notices) <= _MOST_NOTICES:
        return notices
    message = f"{len(notices) - _MOST_NOTICES} more columns have such cells; see each column's count of missing cells."
    return [*notices[:_MOST_NOTICES], Notice(code="more_notices", message=message)]
