"""A stored frame as the core's table."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl
from numpy.typing import NDArray

from setpoint.models_core.domain.table import ColumnType, Table
from setpoint.services.tables.bounds import has_bounds, without_signs
from setpoint.services.tables.parsed import Column, RawColumn


def type_of(dtype: pl.DataType) -> ColumnType:
    return (
        "number"
        if dtype.is_float() or isinstance(dtype, pl.Struct)
        else "time"
        if dtype.is_temporal()
        else "text"
    )


class _Arrays(Mapping[str, NDArray[Any]]):
    """Converts a column when it is first asked for: most analyses use a few of many."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame
        self._arrays: dict[str, NDArray[Any] | None] = dict.fromkeys(frame.columns)

    def __getitem__(self, name: str) -> NDArray[Any]:
        array = self._arrays[name]
        if array is None:
            array = self._arrays[name] = without_signs(self._frame.get_column(name)).to_numpy(writable=True)
        return array

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


def to_table(frame: pl.DataFrame, columns: Iterable[Column | RawColumn] = ()) -> Table:
    types = {name: type_of(dtype) for name, dtype in frame.schema.items()}
    signs = {
        cells.name: cells.alias("").struct.field("sign").to_numpy() for cells in frame if has_bounds(cells)
    }
    units = {column.name: column.unit for column in columns if column.unit}
    return Table(types, _Arrays(frame), frame.height, signs, units)
