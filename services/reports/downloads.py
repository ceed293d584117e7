"""Result tables as CSV and XLSX, in which text can never run as a formula."""

import csv
import re
from collections.abc import Sequence
from io import BytesIO, StringIO
from typing import Any

from setpoint.models_core.analyses.kind import Sheet
from setpoint.services.tables.spellings import FORMULA_START

_LONGEST_TITLE = 31
_LONGEST_CELL = 32_767


def sheet_csv(sheet: Sheet, first_line: Sequence[str] = (), pinned: re.Pattern[str] | None = None) -> bytes:
    """Text that is `pinned`, which must hold no quotation mark, is written as ="007" and so stays as it is."""
    file = StringIO()
    writer = csv.writer(file)
    if first_line:
        writer.writerow(first_line)
    writer.writerow(_field(name, pinned) for name in sheet.columns)
    writer.writerows([_field(cell, pinned) for cell in row] for row in sheet.rows)
    # The byte order mark tells Excel that the text is UTF-8.
    return file.getvalue().encode("utf-8-sig")


def _field(cell: object, pinned: re.Pattern[str] | None) -> object:
    if pinned and isinstance(cell, str) and pinned.fullmatch(cell):
        return f'="{cell}"'
    if isinstance(cell, float):
        return repr(float(cell)).removesuffix(".0")
    return f"'{cell}" if isinstance(cell, str) and re.match(FORMULA_START, cell) else cell


def sheets_xlsx(
    sheets: Sequence[Sheet], hidden_row: Sequence[str] = (), hidden_sheet: Sheet | None = None
) -> bytes:
    """`hidden_row` goes above each table. `hidden_sheet` comes last, and has only its heading."""
    from xlsxwriter import Workbook

    file, top = BytesIO(), int(bool(hidden_row))
    with Workbook(file, {"in_memory": True}) as book:
        heading = book.add_format({"bold": True, "bottom": 1})
        for sheet, title in zip(sheets, _titles(sheets), strict=True):
            page = text_sheet(book, title)
            page.write_row(top, 0, sheet.headings, heading)
            for number, row in enumerate(sheet.rows, top + 1):
                page.write_row(number, 0, row)
            page.freeze_panes(top + 1, 0)
            page.autofit()
            if hidden_row:
                page.write_row(0, 0, hidden_row)
                page.set_row(0, options={"hidden": True})
        if hidden_sheet:
            page = text_sheet(book, hidden_sheet.title)
            page.write_row(0, 0, hidden_sheet.columns)
            page.hide()
    return file.getvalue()


def text_sheet(book: Any, title: str) -> Any:
    """A new worksheet, in which `write` keeps text as text."""
    page = book.add_worksheet(title)
    page.add_write_handler(str, _write_text)
    return page


def _write_text(page: Any, row: int, column: int, text: str, *style: object) -> int:
    """Left to itself, the writer takes some text for formulas or links, and ends a row at a cell too long."""
    # Excel counts in UTF-16, where some characters take two places.
    if len(units := text.encode("utf-16-le", "replace")) > 2 * _LONGEST_CELL:
        text = units[: 2 * (_LONGEST_CELL - 1)].decode("utf-16-le", "ignore") + "…"
    return page.write_string(row, column, text, *style)


def _titles(sheets: Sequence[Sheet]) -> list[str]:
    """Excel wants them short, distinct and free of some signs."""
    titles: dict[str, str] = {}
    for sheet in sheets:
        plain = " ".join(re.sub(r"[\[\]:*?/\\'\x00-\x1f]", " ", sheet.title).split()) or "Table"
        title, number = plain[:_LONGEST_TITLE], 1
        while title.lower() in titles:
            number += 1
            title = f"{plain[: _LONGEST_TITLE - 6]} ({number})"
        titles[title.lower()] = title
    return list(titles.values())
