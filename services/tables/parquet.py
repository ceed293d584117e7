"""Parquet, whose columns have types already."""

from io import BytesIO

import polars as pl

from setpoint.models_core.domain.notices import InputError
from setpoint.services.tables.options import TableLimits
from setpoint.services.tables.parsed import RawColumn, RawTable, Reading
from setpoint.services.tables.spellings import tidy

_LARGEST_EXACT = 2**53


def read_parquet(data: bytes, limits: TableLimits) -> RawTable:
    try:
        scan = pl.scan_parquet(BytesIO(data))
        limits.check(scan.select(pl.len()).collect().item(), scan.collect_schema().len())
        columns = [_column(cells) for cells in scan.collect()]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError(
            "bad_parquet", "The Parquet file is damaged or cut short. Export it again."
        ) from None
    return RawTable(columns, Reading(format="parquet"))


def _column(cells: pl.Series) -> RawColumn:
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        raise InputError(
            "nested_column", f"Column '{cells.name}' holds lists, records or bytes. Export it without them."
        )
    return RawColumn(_plain(cells.alias("")), name=tidy(cells.name))


def _plain(cells: pl.Series) -> pl.Series:
    dtype = cells.dtype
    if dtype.is_integer() and (cells.cast(pl.Float64).abs() >= _LARGEST_EXACT).any():
        return cells.cast(pl.String)
    if dtype == pl.Float32:
        # By way of its shortest digits, so that 0.1 stays 0.1.
        return cells.cast(pl.String).cast(pl.Float64)
    if dtype.is_numeric():
        return cells.cast(pl.Float64)
    if dtype == pl.Duration:
        return cells.dt.total_seconds(fractional=True)
    return cells.cast(pl.Datetime("us") if dtype in (pl.Date, pl.Datetime) else pl.String)
