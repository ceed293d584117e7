"""The quick way through a large file in which every line is one full row."""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from setpoint.models_core.domain.arrays import batches
from setpoint.services.tables.heading import Row
from setpoint.services.tables.options import DecimalMark, TableLimits

SMALLEST = 100_000
# How R, Minitab and JMP write a missing number.
_GAPS = ("NA", "*", ".")
_FRACTION = {mark: re.compile(rf"-?\d*[{mark}]\d+([eE][+-]?\d+)?") for mark in ".,"}
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


def read_regular(
    text: str, start: int, delimiter: str, sample: list[Row], decimal: DecimalMark | None, limits: TableLimits
) -> tuple[list[pl.Series], DecimalMark | None] | None:
    """The columns from `start` on, and the decimal mark if any is read as numbers. None if irregular."""
    width = min(map(len, sample), default=0)
    if len(text) - start < SMALLEST or delimiter in " ，" or width < 2 or width != max(map(len, sample)):
        return None
    data = (text.rstrip("\n") if text.endswith("\n\n") else text).encode()
    offset = len(text[:start].encode())
    count, spare = divmod(_occurrences(data, offset, delimiter), width - 1)
    if spare or (data.find(b'"', offset) >= 0 and data.find(b' "', offset) >= 0):
        return None
    limits.check(count // 2, width - 1)
    has_points = data.find(b".", offset) >= 0
    mark: DecimalMark = decimal or ("." if has_points else ",")
    fractions = [_holds_fractions(cells, mark, delimiter) for cells in zip(*sample, strict=True)]
    numbers = [] if mark == "," and has_points else [str(at) for at in range(width) if fractions[at]]
    gap = next((gap for gap in _GAPS if any(gap in row for row in sample)), _GAPS[0])
    # A cell that is no plain number fails the first attempt; the second leaves every cell as text.
    for numeric in (numbers, []) if numbers else ([],):
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_csv(
                data,
                has_header=False,
                skip_lines=text.count("\n", 0, start),
                n_rows=count + 1,
                separator=delimiter,
                schema=dict.fromkeys(map(str, range(width)), pl.String())
                | dict.fromkeys(numeric, pl.Float64()),
                null_values=dict.fromkeys(numeric, gap),
                decimal_comma=mark == "," and bool(numeric),
            )
            return (frame.get_columns(), mark if numeric else None) if frame.height == count else None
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
