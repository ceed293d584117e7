"""The stored form of a table, and its hash."""

from hashlib import sha256
from io import BytesIO

import polars as pl


def to_parquet(frame: pl.DataFrame) -> bytes:
    frame.write_parquet(buffer := BytesIO(), compression="lz4", statistics=False)
    return buffer.getvalue()


def from_parquet(parquet: bytes) -> pl.DataFrame:
    return pl.read_parquet(parquet)


def rows_of(parquet: bytes, start: int, count: int) -> pl.DataFrame:
    return pl.scan_parquet(parquet).slice(start, count).collect()


def table_hash(frame: pl.DataFrame) -> str:
    """Of the cells as they were understood, so the same table has the same hash in any file format."""
    digest = sha256()
    for index, rows in enumerate(frame.iter_slices(max(1, 2**20 // frame.width))):
        digest.update(rows.write_csv(include_header=index == 0).encode())
    return digest.hexdigest()
