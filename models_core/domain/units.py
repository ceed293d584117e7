"""A unit is shown once, even where a column's name already holds it, as "Zyklus (s)" does."""

import re

LONGEST_UNIT = 50


def unit_beside(name: str, unit: str | None) -> str | None:
    """The unit, unless the name ends in it. "mass" does not end in seconds."""
    if not unit or re.search(rf"(?!(?<=[A-Za-z])[A-Za-z]){re.escape(unit)}\s*[)\]）]?\s*$", name):
        return None
    return unit


def with_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit_beside(name, unit) else name


def amount(name: str, value: str, unit: str | None) -> str:
    """The value of `name` with its unit, to follow that name in a sentence."""
    return f"{value} {unit}" if unit_beside(name, unit) else value


def named_amount(name: str, value: str, unit: str | None) -> str:
    """Side by side, "zone 1" and "200" would read as 1 200."""
    between = " = " if re.search(r"\s\d+$", name) else " "
    return f"{name}{between}{amount(name, value, unit)}"
