"""Columns of numbers in which some cells are only bounds, such as <0.05.

In a frame, such a column is a struct of each cell's `number` and its `sign`, which is null for an exact value.
"""

import polars as pl

from setpoint.models_core.domain.table import bound_label

_BOUNDED = pl.Struct({"number": pl.Float64, "sign": pl.String})


def has_bounds(cells: pl.Series) -> bool:
    return isinstance(cells.dtype, pl.Struct)


def _field(cells: pl.Series, name: str) -> pl.Series:
    # Polars takes a name such as ^a$ for a pattern.
    return cells.alias("").struct.field(name)


def with_signs(numbers: pl.Series, signs: pl.Series | None = None) -> pl.Series:
    """A column that can hold bounds, and is null where `numbers` is."""
    fields = pl.DataFrame({"number": numbers, "sign": signs}, schema=_BOUNDED.to_schema())
    cells = pl.when(pl.col("number").is_not_null()).then(pl.struct("number", "sign"))
    return fields.select(cells).to_series().alias(numbers.name)


def without_signs(cells: pl.Series) -> pl.Series:
    """Any column, with each bound at its limit."""
    return _field(cells, "number").alias(cells.name) if has_bounds(cells) else cells


def bound_count(cells: pl.Series) -> int:
    return _field(cells, "sign").count() if has_bounds(cells) else 0


def joined(upper: pl.DataFrame, lower: pl.DataFrame) -> pl.DataFrame:
    """One frame below the other, by column name. A column that has bounds in either can hold them in both."""
    bounded = {cells.name for frame in (upper, lower) for cells in frame if has_bounds(cells)}

    def widened(cells: pl.Series) -> pl.Series:
        return (
            with_signs(cells.cast(pl.Float64)) if cells.name in bounded and not has_bounds(cells) else cells
        )

    frames = [pl.DataFrame({cells.name: widened(cells) for cells in frame}) for frame in (upper, lower)]
    return pl.concat(frames, how="diagonal_relaxed", rechunk=True)


def shown(frame: pl.DataFrame) -> pl.DataFrame:
    """For `rows` and `to_dicts`: a bound is text such as '<0.05', among numbers."""
    if not any(map(has_bounds, frame)):
        return frame
    return pl.DataFrame({cells.name: _shown(cells) if has_bounds(cells) else cells for cells in frame})


def _shown(cells: pl.Series) -> pl.Series:
    pairs = zip(_field(cells, "sign"), _field(cells, "number"), strict=True)
    return pl.Series(
        [bound_label(sign, number) if sign else number for sign, number in pairs], dtype=pl.Object
    )
