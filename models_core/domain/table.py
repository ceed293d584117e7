"""A dataset as the core sees it: typed columns of equal length."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import InputError, find_name
from setpoint.models_core.domain.spec import LARGEST_NUMBER

ColumnType = Literal["number", "text", "time"]


def label_of(value: object) -> str:
    """The text of a cell that names a level: 1.0 is '1'."""
    return f"{value + 0.0:.15g}" if isinstance(value, float | int) else str(value)


@dataclass(frozen=True)
class Table:
    """`values` may load lazily. Numbers are float64 (NaN), text is objects (None), time is datetime64 (NaT).

    Messages count rows from 1, without the header.
    """

    types: Mapping[str, ColumnType]
    values: Mapping[str, NDArray[Any]]
    row_count: int

    @classmethod
    def of(cls, columns: Mapping[str, Sequence[Any] | NDArray[Any]]) -> Self:
        types: dict[str, ColumnType] = {}
        values = {}
        for name, cells in columns.items():
            array = np.asarray(cells)
            if array.dtype.kind == "M":
                types[name], values[name] = "time", array
            elif array.dtype.kind in "OU" and any(isinstance(cell, str) for cell in array):
                types[name], values[name] = "text", array.astype(object)
            else:
                types[name], values[name] = "number", array.astype(float)
        return cls(types, values, len(next(iter(values.values()))))

    @cached_property
    def names(self) -> list[str]:
        return list(self.types)

    def find(self, name: str) -> str:
        """The column's own spelling of `name`."""
        return name if name in self.types else self.names[find_name(name, self.names, "column")]

    def numbers(self, name: str) -> Floats:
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
        cells = self.values[self.find(name)].tolist()
        return [None if cell is None or cell != cell else label_of(cell) for cell in cells]
