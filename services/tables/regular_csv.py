"""The quick way through a large file in which every line is one full row."""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from models_core.domain.arrays import batches
from services.tables.heading import Row
from services.tables.options import DecimalMark, TableLimits

SMALLEST = 100_000
_FRACTION = {mark: re.compile(rf"-?\d*[{mark}]\d+([eE][+-]?\d+)?") for mark in ".,"}
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


def read_regular(
    text: str, start: int, delimiter: str, sample: list[Row], decimal: DecimalMark | None, limits: TableLimits
) -> tuple[list[pl.Series], DecimalMark | None] | None:
    """The columns from `start` on, and the decimal mark if any is read as numbers. None if irregular."""
    width = min(map(len, sample), default=0)
    if len(text) - start < SMALLEST or delimiter == " " or width < 2 or width != max(map(len, sample)):
        return None
    data = (text.rstrip("\n") if text.endswith("\n\n") else text).encode()
    offset = len(text[:start].encode())
    count, spare = divmod(_occurrences(data, offset, delimiter), width - 1)
    if spare or (data.find(b'"', offset) >= 0 and data.find(b' "', offset) >= 0):
        return None
    limits.check(count // 2, width - 1)
    has_points = data.find(b".", offset) >= 0
    mark: DecimalMark = decimal or ("." if has_points else ",")
    all_text = (False,) * width
    fractions = tuple(_holds_fractions(cells, mark, delimiter) for cells in zip(*sample, strict=True))
    # A cell that is no plain number fails the first attempt; the second leaves every cell as text.
    for numeric in dict.fromkeys([all_text if mark == "," and has_points else fractions, all_text]):
        with suppress(pl.exceptions.PolarsError):
            frame = _parse(data, text.count("\n", 0, start), count + 1, delimiter, numeric, mark)
            return (frame.get_columns(), mark if any(numeric) else None) if frame.height == count else None
    return None


def _occurrences(data: bytes, offset: int, character: str) -> int:
    """Several times quicker than `bytes.count`."""
    codes = np.frombuffer(data, dtype=np.uint8, offset=offset)
    return sum(int(np.count_nonzero(codes[part] == ord(character))) for part in batches(len(codes), 8))


def _holds_fractions(cells: tuple[str, ...], mark: DecimalMark, delimiter: str) -> bool:
    """Whole numbers are read as text, since they may be lots such as 007."""
    settled = delimiter == "," and mark == "."
    return any(
        _FRACTION[mark].fullmatch(cell) and (settled or not _THOUSANDS.fullmatch(cell)) for cell in cells
    )


def _parse(
    data: bytes, skipped: int, most_rows: int, delimiter: str, numeric: tuple[bool, ...], mark: DecimalMark
) -> pl.DataFrame:
    number, text = pl.Float64(), pl.String()
    return pl.read_csv(
        data,
        has_header=False,
        skip_lines=skipped,
        n_rows=most_rows,
        separator=delimiter,
        schema={f"column_{at}": number if is_number else text for at, is_number in enumerate(numeric)},
        decimal_comma=mark == "," and any(numeric),
    )
