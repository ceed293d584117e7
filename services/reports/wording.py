"""Numbers as a reader wants them."""

import math

from models_core.domain.spec import Cell

NO_VALUE = "–"
_TYPED_DIGITS = 8
_LARGEST_PLAIN = 1e12


def number(value: float, digits: int = 4) -> str:
    """At least `digits` significant digits, and never a rounded whole part."""
    return f"{value + 0.0:.{max(digits, _whole_digits(value))}g}".replace("-", "−")


def shown(cell: Cell | bool | None) -> str:
    """A number that was typed or rounded, such as a setting, is shown whole."""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if cell is None or isinstance(cell, str):
        return NO_VALUE if cell is None else cell
    return number(cell, _TYPED_DIGITS if _is_typed(cell) else max(4, _whole_digits(cell) + 2))


def setting_value(value: Cell, span: float | None) -> str:
    """To about a thousandth of the factor's range."""
    if isinstance(value, str) or _is_typed(value) or not span:
        return shown(value)
    return number(round(value, 3 - math.floor(math.log10(span))), 15)


def _is_typed(value: float) -> bool:
    return float(f"{value:.{_TYPED_DIGITS}g}") == value


def _whole_digits(value: float) -> int:
    return len(str(int(abs(value)))) if abs(value) < _LARGEST_PLAIN else 1


def percent(share: float | None) -> str:
    """An estimate is never shown as certain."""
    if share is None:
        return NO_VALUE
    return "> 99.9%" if share > 0.999 else "< 0.1%" if share < 0.001 else f"{share:.1%}"


def with_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit and not name.rstrip(")]）").endswith(unit) else name
