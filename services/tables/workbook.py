"""Excel and OpenDocument workbooks."""

import zlib
from collections import defaultdict
from dataclasses import replace
from io import BytesIO
from itertools import product
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from setpoint.models_core.domain.notices import InputError, Notice, find_name, listing, quoted
from setpoint.services.tables.heading import HEAD_ROWS, find_heading, planned_heading
from setpoint.services.tables.options import ReadOptions, TableLimits
from setpoint.services.tables.parsed import RawTable, Reading
from setpoint.services.tables.plan_line import PLAN_SHEET, SheetPlan, read_plan_line
from setpoint.services.tables.typed_cells import Percent, column_of, text_of
from setpoint.services.tables.xlsx_parts import XlsxParts

Grid = list[list[Any]]
# A sheet takes far more memory for each cell than a text file does.
_MOST_CELLS = 10_000_000
_DAMAGE = (CalamineError, BadZipFile, ParseError, zlib.error, EOFError, RuntimeError, ValueError, OSError)


def read_workbook(data: bytes, options: ReadOptions, limits: TableLimits) -> RawTable:
    try:
        book = _Book(data, replace(limits, cells=min(limits.cells, _MOST_CELLS)))
        sheet, grid = book.named(options.sheet) if options.sheet else book.first_table()
        plan = book.plan() if book.has_plan and sheet == book.sheets[0] else None
    except PasswordError:
        raise InputError("bad_workbook", "The workbook has a password. Save a copy without one.") from None
    except _DAMAGE:
        raise InputError(
            "bad_workbook", "The file is damaged, or is no workbook. Save it again as XLSX or CSV."
        ) from None
    head = [list(map(text_of, row)) for row in grid[: HEAD_ROWS + (options.header_row or 0)]]
    # A name merged down over the row of units would count as a unit.
    for row, column in book.merged_below[sheet]:
        if row < len(head):
            head[row][column] = ""
    if above := read_plan_line(" ".join(head[0]) if head else ""):
        plan, head[0] = above, [""] * len(head[0])
    heading = (planned_heading if plan else find_heading)(head, options.header_row)
    body = zip(*grid[heading.last_row :], strict=True)
    columns = list(map(column_of, body, heading.names, heading.units))
    reading = Reading(
        format="workbook",
        sheet=sheet,
        sheets=book.sheets,
        header_row=heading.header_row,
        units_row=heading.units_row,
    )
    notices = heading.notices
    if formulas := book.uncalculated[sheet]:
        message = (
            f"The formulas in {listing(formulas)} were never calculated, so those cells count as missing. "
            "Open the workbook in a spreadsheet, recalculate it, and save it again."
        )
        if not any(cell is not None for row in grid[heading.last_row :] for cell in row):
            raise InputError("uncalculated_formulas", message)
        notices = [Notice(code="uncalculated_formulas", message=message), *notices]
    if not options.sheet and (others := [name for name in book.sheets if name != sheet]):
        message = f"Sheet '{sheet}' was read. To read {quoted(others)} instead, choose it (`sheet`)."
        notices = [Notice(code="other_sheets", message=message), *notices]
    return RawTable(heading.without_side_blocks(columns), reading, notices, plan)


class _Book:
    def __init__(self, data: bytes, limits: TableLimits) -> None:
        self._limits = limits
        self._parts = XlsxParts(data, limits)
        self._book = CalamineWorkbook.from_filelike(BytesIO(data))
        sheets = [sheet for sheet in self._book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        self.sheets = [sheet.name for sheet in sheets if sheet.name != PLAN_SHEET] or [PLAN_SHEET]
        self.has_plan = len(self.sheets) < len(sheets)
        # For each sheet read: the first rows' cells that repeat text merged from above, and formulas with no value.
        self.merged_below: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self.uncalculated: dict[str, list[str]] = defaultdict(list)
        self._visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]

    def named(self, name: str) -> tuple[str, Grid]:
        numbered = {str(number): sheet for number, sheet in enumerate(self.sheets, 1)}
        if name in self.sheets or name not in numbered:
            name = self.sheets[find_name(name, self.sheets, "sheet")]
        else:
            name = numbered[name]
        return name, self._grid(name)

    def plan(self) -> SheetPlan | None:
        return read_plan_line(" ".join(text_of(cell) for row in self._grid(PLAN_SHEET)[:1] for cell in row))

    def first_table(self) -> tuple[str, Grid]:
        """The first visible sheet with rows of numbers, unlike a cover or notes; else the fullest."""
        best: tuple[int, str, Grid] = (0, "", [])
        for name in self._visible:
            grid = self._grid(name)
            head = grid[:HEAD_ROWS]
            if sum(sum(isinstance(cell, float) for cell in row) > 1 for row in head) > 1:
                return name, grid
            filled = sum(cell is not None for row in head for cell in row)
            best = max(best, (filled, name, grid), key=lambda entry: entry[0])
        return best[1:]

    def _grid(self, name: str) -> Grid:
        xml = self._parts.sheet_xml(name)
        self._parts.check_extent(name, xml)
        try:
            sheet = self._book.get_sheet_by_name(name, load_merged_cells=True)
            merged = sheet.merged_cell_ranges
        except MergedCellsNotSupported:
            sheet, merged = self._book.get_sheet_by_name(name, load_merged_cells=False), []
        bottom, right = sheet.end or (0, 0)
        self._limits.check(bottom, right + 1)
        rows: Grid = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        grid = [[float(cell) if type(cell) is int else cell for cell in row] for row in rows]
        for row, column in self._parts.percent_cells(xml):
            if row <= bottom and column <= right and type(share := grid[row][column]) is float:
                grid[row][column] = Percent(f"{100 * share:.15g}")
        for cell, (row, column) in self._parts.uncalculated_cells(xml).items():
            self.uncalculated[name].append(cell)
            if row < len(grid) and column <= right:
                grid[row][column] = None
        for (top, left), (last_row, last_column) in merged:
            _fill_merged(grid[top : last_row + 1], left, min(last_column, right))
            if top < min(HEAD_ROWS, len(grid)) and left <= right and isinstance(grid[top][left], str):
                below = range(top + 1, min(last_row + 1, HEAD_ROWS))
                self.merged_below[name] += product(below, range(left, min(last_column, right) + 1))
        return grid


def _fill_merged(rows: Grid, left: int, right: int) -> None:
    """A merged cell holds for every row that it spans, but one number does not fill several columns."""
    if rows and left <= right:
        value = rows[0][left]
        span = right - left + 1 if isinstance(value, str) else 1
        for row in rows:
            row[left : left + span] = [value] * span
