"""Numbers as they are written in any locale."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from setpoint.models_core.domain.arrays import Flags, Floats, batches
from setpoint.services.tables.options import DecimalMark
from setpoint.services.tables.spellings import (
    BAD_READINGS,
    BOUND_SIGNS,
    BOUND_START,
    MISSING,
    SPREADSHEET_ERROR,
)

_DASHES = "[−–—‐‑‒]"
_GROUPED = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
_IDENTIFIER = r"^(0\d+|\d{16,})$"


@dataclass(frozen=True)
class Readings:
    """What each cell would be under a decimal point and under a decimal comma; NaN where it is no number."""

    by_point: Floats
    by_comma: Floats
    blank: Flags
    missing: Flags
    fault: Flags
    percent: Flags
    identifier: Flags
    bound: Flags

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        """Plain numbers take one cast; only the other cells are studied."""
        plain = cells.cast(pl.Float64, strict=False).to_numpy(writable=True)
        blank = nulls(cells)
        matches = cells.str.contains(f"{_GROUPED}|{_IDENTIFIER}")
        doubtful = (matches.fill_null(False) if matches.has_nulls() else matches).to_numpy()
        whole = plain == np.floor(plain)
        odd = np.flatnonzero(~blank & (doubtful & whole | ~np.isfinite(plain)))
        by_comma = np.where(whole, plain, np.nan)
        # Three decimals are thousands, if the decimal mark is a comma.
        by_comma[doubtful & ~whole] = np.rint(1000 * plain[doubtful & ~whole])
        flags = [np.zeros(len(cells), dtype=bool) for _ in range(5)]
        arrays = [plain, by_comma, *flags]
        for part in batches(len(odd), 4):
            for array, studied in zip(arrays, _study(cells.gather(odd[part])), strict=True):
                array[odd[part]] = studied.to_numpy()
        return cls(arrays[0], arrays[1], blank, *flags)

    def part(self, start: int, count: int) -> Self:
        return type(self)(*(array[start : start + count] for array in vars(self).values()))

    def with_stored(self, stored: Floats) -> Self:
        """A number that the file holds as a number is the same under either mark."""
        known = np.isfinite(stored)
        by_point, by_comma = (np.where(known, stored, array) for array in (self.by_point, self.by_comma))
        return replace(self, by_point=by_point, by_comma=by_comma)

    @property
    def numeric(self) -> Flags:
        return ~(np.isnan(self.by_point) & np.isnan(self.by_comma))

    @property
    def ambiguous(self) -> Flags:
        return np.abs(self.by_point - self.by_comma) > 0

    def marks(self) -> set[DecimalMark]:
        """The decimal marks that some cell can only have been written with."""
        point, comma = ~np.isnan(self.by_point), ~np.isnan(self.by_comma)
        shown: dict[DecimalMark, Flags] = {".": point & ~comma, ",": comma & ~point}
        return {mark for mark, cells in shown.items() if cells.any()}

    def values(self, mark: DecimalMark | None) -> Floats:
        first, second = (self.by_comma, self.by_point) if mark == "," else (self.by_point, self.by_comma)
        return np.where(np.isnan(first), second, first)


def nulls(cells: pl.Series) -> Flags:
    """Polars knows their count already, but runs a query to find them."""
    return cells.is_null().to_numpy() if cells.has_nulls() else np.zeros(len(cells), dtype=bool)


def signs_of(cells: pl.Series) -> pl.Series:
    """'<', '≤', '>' or '≥' where a cell starts as a bound does, and null elsewhere."""
    return cells.str.extract(f"^({BOUND_START})").str.strip_chars().replace(BOUND_SIGNS)


def _study(cells: pl.Series) -> pl.DataFrame:
    cell, plain, bare = pl.col("cell"), pl.col("plain"), pl.col("bare")
    signed = (
        plain.str.replace(f"^{BOUND_START}", "")
        .str.replace(r"\s*%$", "")
        .str.replace(r"^\((.+)\)$|^([^-]+)-$", "-${1}${2}")
    )
    return (
        cells.to_frame("cell")
        .with_columns(plain=cell.str.normalize("NFKC").str.replace_all(_DASHES, "-").str.to_lowercase())
        # A superscript would turn into a digit: 10³ is not 103.
        .with_columns(bare=pl.when(~cell.str.contains(r"\p{No}")).then(signed.str.replace(r"^- ", "-")))
        .select(
            by_point=_number(bare, ".", ","),
            by_comma=_number(bare, ",", "."),
            missing=plain.is_in(list(MISSING)),
            fault=plain.is_in(list(BAD_READINGS)) | cell.str.contains(SPREADSHEET_ERROR),
            percent=plain.str.ends_with("%"),
            identifier=cell.str.contains(_IDENTIFIER),
            bound=cell.str.contains(f"^{BOUND_START}"),
        )
    )


def _number(text: pl.Expr, mark: str, other: str) -> pl.Expr:
    thousands = f"[{other} '’]"
    pattern = rf"^[+-]?([0-9]*|[1-9][0-9]{{0,2}}({thousands}[0-9]{{3}})+)([{mark}][0-9]*)?(e[+-]?[0-9]+)?$"
    digits = text.str.replace_all(thousands, "").str.replace(mark, ".", literal=True)
    number = digits.cast(pl.Float64, strict=False)
    return pl.when(text.str.contains(pattern) & number.is_finite()).then(number)
