"""A stored table is a run of Parquet files, each led by its length, so that a page reads only its own rows.

Any run of whole blocks is itself a stored table.
"""

from collections.abc import Iterator
from itertools import accumulate
from struct import Struct

import polars as pl

from setpoint.services.parquet import from_parquet, to_parquet
from setpoint.services.records import BlockIndex

_LENGTH = Struct("<Q")
_BLOCK_ROWS, _BLOCK_CELLS = 5000, 5_000_000


def to_blocks(frame: pl.DataFrame) -> tuple[bytes, BlockIndex]:
    rows = max(1, min(_BLOCK_ROWS, _BLOCK_CELLS // frame.width))
    files = [to_parquet(block) for block in frame.iter_slices(rows)]
    offsets = list(accumulate((_LENGTH.size + len(file) for file in files), initial=0))
    table = b"".join(part for file in files for part in (_LENGTH.pack(len(file)), file))
    return table, BlockIndex(rows=rows, offsets=offsets)


def from_blocks(table: bytes) -> pl.DataFrame:
    return pl.concat(map(from_parquet, parquet_files(table)), rechunk=False)


def parquet_files(table: bytes) -> Iterator[bytes]:
    position = 0
    while position < len(table):
        start = position + _LENGTH.size
        position = start + _LENGTH.unpack_from(table, position)[0]
        yield table[start:position]
