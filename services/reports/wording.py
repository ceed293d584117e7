"""Numbers as a reader wants them."""

import math
from collections.abc import Sequence

from models_core.domain.spec import Cell

NO_VALUE = "–"
_MOST_DIGITS = 12


def number(value: float, digits: int = 4) -> str:
    """At least `digits` significant digits, and never a rounded whole part."""
    if value and not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}".replace("-", "−")
    whole_digits = len(str(int(abs(value))))
    return f"{value + 0.0:.{max(digits, whole_digits)}g}".replace("-", "−")


def shown(cell: Cell | bool | None, digits: int = 4) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if cell is None:
        return NO_VALUE
    return cell if isinstance(cell, str) else number(cell, digits)


def shown_row(cells: Sequence[Cell | bool | None]) -> list[str]:
    """A number that was typed or rounded, such as a setting, is shown whole; so is what tells two apart."""
    values = sorted({cell for cell in cells if isinstance(cell, float)})
    digits = max(map(_digits_to_tell_apart, values, values[1:]), default=4)
    return [shown(cell, 8 if _is_short(cell) and digits < 8 else digits) for cell in cells]


def _is_short(cell: object) -> bool:
    return isinstance(cell, float) and float(f"{cell:.8g}") == cell


def _digits_to_tell_apart(low: float, high: float) -> int:
    shared = math.log10(max(abs(low), abs(high)) / (high - low))
    return max(4, math.ceil(shared) + 1) if shared < _MOST_DIGITS - 3 else 4


def percent(share: float | None) -> str:
    """An estimate is never shown as certain."""
    if share is None:
        return NO_VALUE
    return "> 99.9%" if share > 0.999 else "< 0.1%" if share < 0.001 else f"{share:.1%}"


def with_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit and not name.rstrip(")]）").endswith(unit) else name
