"""A result's tables as the page shows them. The downloads keep every digit."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from setpoint.models_core.analyses.kind import Sheet
from setpoint.models_core.domain.spec import Cell
from setpoint.services.reports.wording import is_typed, number, percent, shown

_CHANCES = ("probability", "conformance")
_SMALLEST_P_VALUE = 1e-4
_DIGITS, _EQUATION_DIGITS, _MOST_DIGITS = 4, 7, 10
# As wide as a digit, and as a point.
_DIGIT_SPACE, _POINT_SPACE = "\u2007", "\u2008"

Row = list[Cell | bool | None]


@dataclass(frozen=True)
class PrintedTable:
    sheet: Sheet
    is_text: list[bool]
    rows: list[tuple[str, ...]]


def printed(sheet: Sheet, most_rows: int, spans: Mapping[str, float]) -> PrintedTable:
    """`spans` are the factors' ranges, which say how finely a row or column of that name must be shown."""
    rows = sheet.rows[:most_rows]
    is_text = [any(isinstance(row[at], str | bool) for row in rows) for at in range(len(sheet.columns))]
    columns = [_column(sheet.columns, at, rows, spans) for at in range(len(sheet.columns))]
    columns = [cells if text else _aligned(cells) for cells, text in zip(columns, is_text, strict=True)]
    return PrintedTable(sheet, is_text, list(zip(*columns, strict=True)))


def _column(names: list[str], at: int, rows: list[Row], spans: Mapping[str, float]) -> list[str]:
    name, values = names[at], _numbers(row[at] for row in rows)
    # An equation in natural units is a small difference of large terms, and people copy it.
    digits = _EQUATION_DIGITS if name == "coefficient" and "coded coefficient" in names else _DIGITS
    are_shares = all(0 <= value <= 1 for value in values) and name not in spans
    spread = max(values, default=0) - min(values, default=0)

    def text(row: Row) -> str:
        cell = row[at]
        if cell is None or isinstance(cell, str | bool):
            return "" if cell is None else shown(cell)
        if are_shares and name in _CHANCES:
            return percent(cell)
        if are_shares and name.endswith("p value"):
            return f"< {_SMALLEST_P_VALUE}" if cell < _SMALLEST_P_VALUE else f"{cell:.4f}"
        span = spans.get(str(row[0]) if names[0] == "factor" else name, 0)
        return _computed(cell, digits, [spread, span / 100, *(abs(cell - other) for other in _numbers(row))])

    return list(map(text, rows))


def _numbers(cells: Iterable[object]) -> list[float]:
    return [cell for cell in cells if isinstance(cell, int | float) and not isinstance(cell, bool)]


def _computed(value: float, digits: int, gaps: list[float]) -> str:
    """With enough digits to show each of `gaps`: 25.4003 must not read like its limit of 25.4015."""
    if is_typed(value) or not math.isfinite(value):
        return shown(value)
    size = math.floor(math.log10(abs(value)))
    needed = [size + 2 - math.floor(math.log10(gap)) for gap in gaps if gap > 1e-9 * abs(value)]
    return number(value, min(_MOST_DIGITS, max([digits, *needed])), trailing_zeros=True)


def _aligned(cells: list[str]) -> list[str]:
    """Padded on the right, so that the decimal points stand in a line."""
    decimals = [len(cell.partition(".")[2]) for cell in cells]
    most = max(decimals, default=0)
    return [
        cell + _POINT_SPACE * (own == 0 < most) + _DIGIT_SPACE * (most - own)
        for cell, own in zip(cells, decimals, strict=True)
    ]
