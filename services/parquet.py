"""The stored form of a table, and its hash."""

from hashlib import sha256
from io import BytesIO

import polars as pl
from pydantic_core import to_json

from setpoint.services.tables.bounds import has_bounds, shown
from setpoint.services.tables.frames import type_of


def to_parquet(frame: pl.DataFrame) -> bytes:
    frame.write_parquet(buffer := BytesIO(), compression="lz4", statistics=False)
    return buffer.getvalue()


def from_parquet(parquet: bytes) -> pl.DataFrame:
    return pl.read_parquet(parquet)


def rows_of(parquet: bytes, start: int, count: int) -> pl.DataFrame:
    """To show: a bound is text, such as '<0.05'."""
    return shown(pl.scan_parquet(parquet).slice(start, count).collect())


def table_hash(frame: pl.DataFrame) -> str:
    """Of the cells as they were understood, so the same table has the same hash in any file format."""
    digest = sha256(to_json([frame.height, *([cells.name, type_of(cells.dtype)] for cells in frame)]))
    for cells in frame:
        if cells.dtype.is_float():
            digest.update(cells.to_numpy().tobytes())
        else:
            fields = cells.struct.unnest() if has_bounds(cells) else cells.to_frame("cells")
            digest.update(fields.write_csv().encode())
    return digest.hexdigest()
