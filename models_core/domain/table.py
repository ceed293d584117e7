"""A dataset as the core sees it: typed columns of equal length."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.notices import InputError, find_name
from setpoint.models_core.domain.spec import LARGEST_NUMBER

ColumnType = Literal["number", "text", "time"]

_BOUND = re.compile(r"([<≤>≥])\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")


def label_of(value: object) -> str:
    """The text of a cell that names a level: 1.0 is '1'."""
    return f"{value + 0.0:.15g}" if isinstance(value, float | int) else str(value)


def bound_label(sign: str, limit: float) -> str:
    return f"{sign}{label_of(limit)}"


@dataclass(frozen=True)
class Table:
    """`values` may load lazily. Numbers are float64 (NaN), text is objects (None), time is datetime64 (NaT).

    A number column may have bounds, such as <0.05. Its `values` then hold the limits, and `signs` holds
    an array of '<', '≤', '>' or '≥' at those cells and None at the others.

    `units` are those that the file states. Messages count rows from 1, without the header.
    """

    types: Mapping[str, ColumnType]
    values: Mapping[str, NDArray[Any]]
    row_count: int
    signs: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: Mapping[str, Sequence[Any] | NDArray[Any]]) -> Self:
        """Among numbers, a string such as '<0.05' is a bound."""
        types: dict[str, ColumnType] = {}
        values, signs = {}, {}
        for name, cells in columns.items():
            array = np.asarray(cells)
            texts = [cell for cell in cells if isinstance(cell, str)] if array.dtype.kind in "OU" else []
            if array.dtype.kind == "M":
                types[name], values[name] = "time", array
            elif not all(map(_BOUND.fullmatch, texts)):
                types[name], values[name] = "text", array.astype(object)
            elif texts:
                signs[name] = np.array(
                    [cell[0] if isinstance(cell, str) else None for cell in cells], dtype=object
                )
                limits = [float(cell[1:]) if isinstance(cell, str) else cell for cell in cells]
                types[name], values[name] = "number", np.array(limits, dtype=float)
            else:
                types[name], values[name] = "number", array.astype(float)
        return cls(types, values, len(next(iter(values.values()))), signs)

    def take(self, rows: Ints | Flags) -> Self:
        """The table of these rows, with their bounds."""
        values = {name: self.values[name][rows] for name in self.names}
        signs = {name: cells[rows] for name, cells in self.signs.items()}
        return type(self)(self.types, values, len(np.arange(self.row_count)[rows]), signs, self.units)

    @cached_property
    def names(self) -> list[str]:
        return list(self.types)

    @cached_property
    def last_read(self) -> list[Any]:
        """Where `read_experiment` keeps its latest arguments and result."""
        return []

    def find(self, name: str) -> str:
        """The column's own spelling of `name`."""
        if name in self.types:
            return name
        column = self.names[find_name(name, self.names, "column")]
        # A file's columns t and T are read as 't' and 'T (2)', and T means the second.
        return next(
            (each for each in self.names if re.fullmatch(rf"{re.escape(name)} \(\d+\)", each)), column
        )

    def numbers(self, name: str) -> Floats:
        """(n,) exact values; NaN where a cell is missing or only a bound."""
        lower, upper = self.intervals(name)
        return lower if lower is upper else np.where(lower == upper, lower, np.nan)

    def intervals(self, name: str) -> tuple[Floats, Floats]:
        """Each cell's (n,) lower and upper ends: equal if exact, infinite on a bound's open side, NaN if missing."""
        numbers, signs = self.numbers_at_limits(name), self.signs.get(self.find(name))
        if signs is None:
            return numbers, numbers
        below, above = (signs == "<") | (signs == "≤"), (signs == ">") | (signs == "≥")
        return np.where(below, -np.inf, numbers), np.where(above, np.inf, numbers)

    def numbers_at_limits(self, name: str) -> Floats:
        """(n,) values, with <0.05 as 0.05: fit for ranks and plots, but not for means."""
        column = self.find(name)
        if self.types[column] != "number":
            raise InputError(
                "not_numeric",
                f"Column '{column}' holds {self.types[column]}, where numbers are needed. "
                "Correct its cells or name another column.",
            )
        numbers = self.values[column]
        if (huge := np.abs(numbers) > LARGEST_NUMBER).any():
            raise InputError(
                "number_too_large",
                f"Column '{column}', row {huge.argmax() + 1}, is beyond ±{LARGEST_NUMBER:g}. Correct it.",
            )
        return numbers

    def labels(self, name: str) -> list[str | None]:
        """Any column as the names of levels; None where missing."""
        column = self.find(name)
        cells = self.values[column].tolist()
        if column in self.signs:
            pairs = zip(self.signs[column], cells, strict=True)
            cells = [bound_label(sign, cell) if sign else cell for sign, cell in pairs]
        return [None if cell is None or cell != cell else label_of(cell) for cell in cells]
