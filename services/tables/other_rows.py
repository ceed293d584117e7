"""Finds the rows of a table that are no observation: totals, limits, notes and repeated names."""

import math

import numpy as np
import polars as pl

from setpoint.services.tables.bounds import without_signs
from setpoint.services.tables.parsed import RawColumn
from setpoint.services.tables.spellings import is_word

_SUMMARY = (
    r"(?i)^((grand |sub)?totals?|sum|summe|gesamt|somme|mean|average|avg|mittelwert|moyenne"
    r"|std?\.? ?dev\.?|standard deviation|合计|总计|小计|平均值?|标准差)\s?[:：]?$"
)
_LIMIT = r"(?i)^([ul][sc]l|[ou]gw|[ou]tg|(upper|lower) (spec|limit|spec limit)|(规格)?[上下]限)\s?[:：]?$"
# These may be a factor's levels, so they need more to go on.
_STATISTIC = (
    r"(?i)^(min|max|minimum|maximum|median|range|count|sd|std|n|cpk?|target|nominal|tolerance|soll(wert)?"
    r"|最大值|最小值|目标值?)\s?[:：]?$"
)
_NUMBER = r"^[-+−–]?[\d.,]+$"
_LAST_ROWS = 12
_FEWEST_SUMMED = 3
_LABEL_COLUMNS = 3


def labelled_rows(columns: list[RawColumn]) -> dict[int, str]:
    """Each with the text that shows it to be no observation."""
    labels = _repeated_names(columns) | _footnotes(columns) | _subheadings(columns)
    for column in columns[:_LABEL_COLUMNS]:
        if _may_hold_words(column.cells):
            labels |= _summaries(column.cells, set(labels))
    return labels if len(labels) < len(columns[0].cells) else {}


def unlabelled_last_row(frame: pl.DataFrame) -> str | None:
    """'sums' or 'means', if that is what the last row holds."""
    if frame.height <= _FEWEST_SUMMED:
        return None
    proofs = {"sums": 0}
    # A centre point is at the means too, but has its first cell filled, or its result still to come.
    results = [cells for cells in frame if cells.dtype.is_float() and cells.count()][-1:]
    if frame.to_series(0)[-1] is None and all(cells[-1] is not None for cells in results):
        proofs["means"] = 0
    for cells in frame:
        if (last := cells[-1]) is None:
            continue
        if not isinstance(last, float) or cells.count() < 2:
            return None
        above = without_signs(cells).to_numpy()[:-1]
        above = above[~np.isnan(above)]
        holds = {
            "sums": math.isclose(last, above.sum(), rel_tol=1e-6, abs_tol=1e-12),
            "means": abs(last - above.mean()) <= 0.01 * above.std() + 1e-9 * abs(last),
        }
        # Coded factors sum to zero, as a centre point does, so zeros prove nothing.
        is_proof = last not in (0, above.min(), above.max())
        proofs = {what: count + is_proof for what, count in proofs.items() if holds[what]}
        if not proofs:
            return None
    return next((what for what, count in proofs.items() if count > 1), None)


def _may_hold_words(cells: pl.Series) -> bool:
    """A cast is many times quicker than a pattern."""
    if cells.dtype != pl.String:
        return False
    return int(np.isfinite(cells.cast(pl.Float64, strict=False).to_numpy()).sum()) < cells.count()


def _repeated_names(columns: list[RawColumn]) -> dict[int, str]:
    if len(columns) < 2 or any(column.cells.dtype != pl.String for column in columns):
        return {}
    if any(column.name and not (column.cells == column.name).any() for column in columns[:20]):
        return {}
    same = np.all([column.cells.fill_null("") == column.name for column in columns[:20]], axis=0)
    return dict.fromkeys(np.flatnonzero(same).tolist(), columns[0].name)


def _footnotes(columns: list[RawColumn]) -> dict[int, str]:
    """Last rows with nothing but a sentence in the first column."""
    notes, first = {}, columns[0].cells
    for row in range(len(first) - 1, max(len(first) - _LAST_ROWS, 0), -1):
        text = first[row]
        is_sentence = isinstance(text, str) and is_word(text) and any(sign in text for sign in " :：")
        if len(columns) < 2 or not is_sentence or any(c.cells[row] not in (None, text) for c in columns[1:]):
            break
        notes[row] = text[:60]
    return notes


def _subheadings(columns: list[RawColumn]) -> dict[int, str]:
    """Rows such as 'Day 2', with nothing but words in a first column of numbers."""
    first = columns[0].cells
    if len(columns) < 2 or not _may_hold_words(first):
        return {}
    is_number = first.str.contains(_NUMBER)
    alone = ~is_number.fill_null(True)
    for column in columns[1:]:
        if not alone.any():
            return {}
        # A heading merged across the row repeats in every column.
        cells = column.cells
        alone &= cells.is_null() | (cells.dtype == pl.String and cells == first)
    if not _is_mostly(is_number.filter(~alone)):
        return {}
    return {row: first[row][:60] for row in alone.arg_true() if is_word(first[row])}


def _summaries(cells: pl.Series, notes: set[int]) -> dict[int, str]:
    """Among numbers, 'Total' is a summary anywhere. Among labels it may be a level, unless it is last."""
    limit, summary, statistic = (cells.str.contains(words) for words in (_LIMIT, _SUMMARY, _STATISTIC))
    rows = (limit | summary | statistic).arg_true().to_list()
    if not rows:
        return {}
    among_numbers = _is_mostly(cells.str.contains(_NUMBER))
    at_start = rows[-1] == len(rows) - 1
    at_end = len({*rows, *(row for row in notes if row > rows[0])}) == len(cells) - rows[0]
    once_each = cells.gather(rows).n_unique() == len(rows)
    if limit.any() and once_each and (at_start or at_end):
        found = True
    elif summary.any() or limit.any():
        found = among_numbers or (at_end and once_each) or cells.str.contains("(?i)^(subtotal|小计)").any()
    else:
        found = among_numbers and once_each and len(rows) > 1 and (at_start or at_end)
    return {row: cells[row] for row in rows} if found else {}


def _is_mostly(flags: pl.Series) -> bool:
    return 2 * flags.sum() > len(flags)
