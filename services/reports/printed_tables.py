"""A result's tables as a page or a terminal shows them. The downloads keep every digit."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from unicodedata import east_asian_width

from setpoint.models_core.analyses.kind import ProcessResult, Result, Sheet
from setpoint.models_core.domain.spec import Cell
from setpoint.services.reports.wording import is_typed, number, percent, shown, span_of

_SHARES = ("probability", "probability lower", "conformance", "share", "power")
_INDICES = ("Ppk", "cp", "cpk", "pp", "R²", "predicted R²", "adjusted R²")
# The downloads keep the names that programs know.
_PLAIN_HEADINGS = {
    "probability": "chance",
    "probability lower": "its lower bound",
    "conformance": "chance of a good part",
    "prediction lower": "95% of parts from",
    "prediction upper": "to",
    "prediction error": "typical miss on a new run",
    "tested to": "to",
    "cp": "Cp",
    "cpk": "Cpk",
    "pp": "Pp",
}
_SMALLEST_P_VALUE = 1e-4
_DIGITS, _EQUATION_DIGITS, _MOST_DIGITS = 4, 7, 10
# As wide as a digit, and as a point.
_DIGIT_SPACE, _POINT_SPACE = "\u2007", "\u2008"
# Between two columns, in characters.
_GUTTER = 2

Row = list[Cell | bool | None]


@dataclass(frozen=True)
class PrintedTable:
    sheet: Sheet
    headings: list[str]
    is_text: list[bool]
    rows: list[tuple[str, ...]]

    def pieces(self, width: int, longest_word: int = 24) -> list["PrintedTable"]:
        """Cut between columns into tables of at most `width` characters, each of which repeats the first column.

        A word longer than `longest_word` may be broken.
        """
        first, *others = (
            _GUTTER + min(_least_width(*column), longest_word)
            for column in zip(self.headings, *self.rows, strict=True)
        )
        groups, used = [[0]], first
        for at, own in enumerate(others, 1):
            if used + own > width and len(groups[-1]) > 1:
                groups.append([0])
                used = first
            groups[-1].append(at)
            used += own
        return list(map(self._only, groups))

    def without_blank_columns(self) -> "PrintedTable":
        return self._only(
            [at for at in range(len(self.headings)) if any(row[at].strip() for row in self.rows)]
        )

    def _only(self, columns: list[int]) -> "PrintedTable":
        return PrintedTable(
            self.sheet,
            [self.headings[at] for at in columns],
            [self.is_text[at] for at in columns],
            [tuple(row[at] for at in columns) for row in self.rows],
        )


def _least_width(*texts: str) -> int:
    """Lines break at spaces. An East Asian character takes two places."""
    words = (word for text in texts for word in text.replace("< ", "<.").replace("> ", ">.").split(" "))
    return max(sum(1 + (east_asian_width(sign) in "WF") for sign in word) for word in words)


def printed_for(result: Result, sheet: Sheet, most_rows: int) -> PrintedTable:
    """With the digits that the result's factors need. A run sheet keeps its blank columns, and gains units."""
    process = result.process if isinstance(result, ProcessResult) else None
    spans = {factor.name: span_of(factor) for factor in process.factors} if process else {}
    if sheet.columns[0] != "run":
        return printed(sheet, most_rows, spans).without_blank_columns()
    for name in sheet.columns:
        values = _numbers(row[sheet.columns.index(name)] for row in sheet.rows)
        spans.setdefault(name, max(values, default=0) - min(values, default=0))
    return replace(printed(replace(sheet, units=result.units), most_rows, spans), sheet=sheet)


def printed(sheet: Sheet, most_rows: int, spans: Mapping[str, float]) -> PrintedTable:
    """`spans` are the factors' ranges, which say how finely a row or column of that name must be shown."""
    rows = sheet.rows[:most_rows]
    is_text = [any(isinstance(row[at], str | bool) for row in rows) for at in range(len(sheet.columns))]
    columns = [_column(sheet.columns, at, rows, spans) for at in range(len(sheet.columns))]
    columns = [cells if text else _aligned(cells) for cells, text in zip(columns, is_text, strict=True)]
    headings = [name if name in spans else _PLAIN_HEADINGS.get(name, name) for name in sheet.headings]
    return PrintedTable(sheet, headings, is_text, list(zip(*columns, strict=True)))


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
        if are_shares and name in _SHARES:
            return percent(cell)
        if name in _INDICES and name not in spans:
            return f"{cell:.{3 if 'R²' in name else 2}f}".replace("-", "−")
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
