"""Numbers and messages as a reader wants them."""

import re

from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.rounding import rounded_to_range
from setpoint.models_core.domain.spec import Cell

NO_VALUE = "–"
_TYPED_DIGITS = 8
_LARGEST_PLAIN = 1e12


def number(value: float, digits: int = 4, trailing_zeros: bool = False) -> str:
    """At least `digits` significant digits, and never a rounded whole part."""
    whole_digits = len(str(int(abs(value)))) if abs(value) < _LARGEST_PLAIN else 1
    text = f"{value + 0.0:{'#' * trailing_zeros}.{max(digits, whole_digits)}g}"
    return text.removesuffix(".").replace("-", "−")


def shown(cell: Cell | bool) -> str:
    """A number that was typed or rounded, such as a setting, is shown whole."""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return cell if isinstance(cell, str) else number(cell, _TYPED_DIGITS if is_typed(cell) else 4)


def is_typed(value: float) -> bool:
    return float(f"{value:.{_TYPED_DIGITS}g}") == value


def span_of(factor: FactorSpec) -> float:
    """0 where it has no range."""
    return 0 if factor.low is None or factor.high is None else factor.high - factor.low


def setting_value(value: Cell, span: float) -> str:
    """To about a thousandth of the factor's range."""
    if isinstance(value, str) or is_typed(value) or not span:
        return shown(value)
    return number(rounded_to_range(value, span), 15)


def percent(share: float | None) -> str:
    """An estimate is never shown as certain."""
    if share is None:
        return NO_VALUE
    return "> 99.9%" if share > 0.999 else "< 0.1%" if share < 0.001 else f"{share:.1%}"


def apart_from_options(message: str) -> list[tuple[str, str]]:
    """Stretches of words, each with any bracket of option names that follows it."""
    parts = re.split(r"( \(`[^()]*`\))", message)
    return list(zip(parts[::2], [*parts[1::2], ""], strict=True))
