"""The quick way through a large file in which every line is one full row."""

import re
from contextlib import suppress

import polars as pl

from services.tables.heading import Row
from services.tables.options import DecimalMark, TableLimits

SMALLEST = 100_000
_FRACTION = {mark: re.compile(rf"-?\d*[{mark}]\d+([eE][+-]?\d+)?") for mark in ".,"}
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


def read_regular(
    text: str, start: int, delimiter: str, sample: list[Row], decimal: DecimalMark | None, limits: TableLimits
) -> tuple[list[pl.Series], DecimalMark | None] | None:
    """The columns from `start` on, and the decimal mark if any is read as numbers. None if irregular."""
    if len(text) - start < SMALLEST or delimiter == " " or len({len(row) for row in sample}) != 1:
        return None
    body, width = text[start:].rstrip("\n").encode(), len(sample[0])
    count = body.count(b"\n") + 1
    if body.count(delimiter.encode()) != count * (width - 1) or (b'"' in body and b' "' in body):
        return None
    limits.check(count - len(sample), width - 1)
    mark: DecimalMark = decimal or ("." if b"." in body else ",")
    fractions = [_holds_fractions(cells, mark, delimiter) for cells in zip(*sample, strict=True)]
    if mark == "," and b"." in body:
        fractions = [False] * width
    # A cell that is no plain number fails the first attempt; the second leaves every cell as text.
    for numeric in dict.fromkeys([tuple(fractions), (False,) * width]):
        with suppress(pl.exceptions.PolarsError):
            frame = _parse(body, delimiter, numeric, mark)
            return (frame.get_columns(), mark if any(numeric) else None) if frame.height == count else None
    return None


def _holds_fractions(cells: tuple[str, ...], mark: DecimalMark, delimiter: str) -> bool:
    """Whole numbers are read as text, since they may be lots such as 007."""
    settled = delimiter == "," and mark == "."
    return any(
        _FRACTION[mark].fullmatch(cell) and (settled or not _THOUSANDS.fullmatch(cell)) for cell in cells
    )


def _parse(body: bytes, delimiter: str, numeric: tuple[bool, ...], mark: DecimalMark) -> pl.DataFrame:
    number, text = pl.Float64(), pl.String()
    return pl.read_csv(
        body,
        has_header=False,
        separator=delimiter,
        schema={f"column_{at}": number if is_number else text for at, is_number in enumerate(numeric)},
        decimal_comma=mark == "," and any(numeric),
    )
