"""Added rows that a dataset holds already, as when a growing sheet is sent again."""

import numpy as np
import polars as pl

from setpoint.models_core.domain.arrays import Flags, Ints
from setpoint.services.tables.bounds import without_signs
from setpoint.services.tables.roles import is_bookkeeping

# Fewer rows than this can agree in every cell by chance.
_FEWEST_COPIES = 3
_MOST_STARTS_TRIED = 100


def copied_rows(whole: pl.DataFrame, earlier: int, names: set[str]) -> Flags:
    """Which rows below the first `earlier` are copies, going by the columns of these `names`.

    A true repeat can give the same result too. So an equal row is a copy only as part of a stretch that
    ends the earlier rows, or among many equal rows of readings that would hardly have repeated.
    """
    columns = [cells.alias(str(at)) for at, cells in enumerate(whole) if cells.name in names]
    if not columns:
        return np.zeros(whole.height - earlier, dtype=bool)
    rows = np.unique(pl.DataFrame(columns).hash_rows().to_numpy(), return_inverse=True)[1]
    old, new = rows[:earlier], rows[earlier:]
    seen_before = pl.DataFrame({"row": new}).select(pl.int_range(pl.len()).over("row")).to_series().to_numpy()
    equal = seen_before < np.bincount(old, minlength=len(rows))[new]
    if not equal.any():
        return equal
    varied = [cells for cells in whole if cells.name in names and _seldom_repeats(cells.head(earlier))]
    if equal.sum() >= max(_FEWEST_COPIES, min(len(old), len(new)) / 2) and not all(map(_only_counts, varied)):
        return equal
    overlap = _overlap(old, new)
    is_whole_sheet = overlap == len(new) and bool(varied)
    is_copy = overlap >= _FEWEST_COPIES or is_whole_sheet
    return np.arange(len(new)) < overlap * is_copy


def _overlap(old: Ints, new: Ints) -> int:
    """The most rows with which `old` ends and `new` begins."""
    tail = old[-len(new) :]
    starts = np.flatnonzero(tail == new[0])[:_MOST_STARTS_TRIED]
    return next((len(tail) - at for at in starts.tolist() if (tail[at:] == new[: len(tail) - at]).all()), 0)


def _seldom_repeats(cells: pl.Series) -> bool:
    levels = without_signs(cells).alias("").drop_nulls().n_unique()
    return levels > max(_FEWEST_COPIES, 0.6 * cells.count()) or levels > 30


def _only_counts(cells: pl.Series) -> bool:
    """Run numbers start again in a second replicate, so their agreeing shows nothing."""
    return is_bookkeeping(cells.name)
