"""Keeps the rows and columns that are data, and gives each column a name of its own."""

import math
from dataclasses import replace
from itertools import count

import numpy as np
import polars as pl

from models_core.domain.arrays import Flags
from models_core.domain.notices import InputError, Notice, name_key, quoted
from services.tables.parsed import RawColumn, RawTable
from services.tables.spellings import CONTROL_CHARACTERS, FORMULA_START, is_word

_LONGEST_NAME = 490
_SUMMARY = (
    r"(?i)^((grand |sub)?totals?|sum|summe|gesamt|somme|mean|average|avg|mittelwert|moyenne"
    r"|std?\.? ?dev\.?|standard deviation|合计|总计|小计|平均值?|标准差)\s?[:：]?$"
)
_STATISTIC = r"(?i)^(min|max|minimum|maximum|median|range|count|sd|std|n|最大值|最小值)\s?[:：]?$"
_LAST_ROWS = 12
_FEWEST_SUMMED = 3
_LABEL_COLUMNS = 3


def data_only(table: RawTable) -> RawTable:
    columns = [
        column
        for column in _tidied(table.columns)
        if column.name or column.cells.null_count() < len(column.cells)
    ]
    filled = _filled_rows(columns)
    if not filled.any():
        raise InputError(
            "empty_table", "The table has no rows of data. Check the file, `sheet` and `header_row`."
        )
    columns, notices = _keep(columns, filled), list(table.notices)
    if table.reading.header_row is not None:
        labels = _labels_of_other_rows(columns)
        if labels:
            columns = _keep(columns, ~np.isin(np.arange(len(columns[0].cells)), list(labels)))
            message = f"Rows of totals, notes or repeated names were left out: {quoted(labels.values())}."
            notices.append(Notice(code="rows_left_out", message=message))
    columns, renamed = _named(columns)
    return RawTable(columns, table.reading, [*notices, *renamed])


def ends_with_sums(frame: pl.DataFrame) -> bool:
    """A row of totals with no label. Coded factors sum to zero, as a centre point does, so zeros prove nothing."""
    proofs = 0
    for cells in frame if frame.height > _FEWEST_SUMMED else ():
        if (last := cells[-1]) is None:
            continue
        if not isinstance(last, float) or not math.isclose(
            last, cells.head(-1).sum(), rel_tol=1e-6, abs_tol=1e-12
        ):
            return False
        proofs += last != 0 and last not in (cells.head(-1).max(), cells.head(-1).min())
    return proofs > 1


def stacked(columns: list[pl.Series]) -> pl.Series:
    """Columns end to end: one call on all of them is far quicker than a call on each."""
    return pl.concat([pl.Series(dtype=pl.String), *columns], rechunk=True)


def _tidied(columns: list[RawColumn]) -> list[RawColumn]:
    texts = [at for at, column in enumerate(columns) if isinstance(column.cells.dtype, pl.String)]
    cells = stacked([columns[at].cells for at in texts])
    untidy = cells.str.contains(r"[^!-&(-~]").arg_true()
    if len(untidy):
        clean = cells.gather(untidy).str.replace_all(CONTROL_CHARACTERS, "").str.normalize("NFC")
        clean = clean.str.replace_all(r"\p{Zs}", " ").str.replace(f"^'({FORMULA_START})", "${1}")
        cells = cells.scatter(untidy, clean.str.strip_chars())
    cells = cells.set(cells == "", None)
    tidied, height = list(columns), len(cells) // max(len(texts), 1)
    for place, at in enumerate(texts):
        tidied[at] = replace(columns[at], cells=cells.slice(place * height, height))
    return tidied


def _filled_rows(columns: list[RawColumn]) -> Flags:
    filled = np.zeros(len(columns[0].cells) if columns else 0, dtype=bool)
    for column in columns:
        filled |= column.cells.is_not_null().to_numpy()
        if filled.all():
            break
    return filled


def _keep(columns: list[RawColumn], rows: Flags) -> list[RawColumn]:
    if rows.all():
        return columns
    mask = pl.Series(rows)
    return [
        replace(
            column,
            cells=column.cells.filter(mask),
            stored=None if column.stored is None else column.stored[rows],
        )
        for column in columns
    ]


def _labels_of_other_rows(columns: list[RawColumn]) -> dict[int, str]:
    """The rows that are no observation, each with the text that shows it."""
    labels = _repeated_names(columns) | _footnotes(columns)
    for column in columns[:_LABEL_COLUMNS]:
        if column.cells.dtype == pl.String:
            labels |= _summaries(column.cells, set(labels))
    return labels if len(labels) < len(columns[0].cells) else {}


def _repeated_names(columns: list[RawColumn]) -> dict[int, str]:
    if len(columns) < 2 or any(column.cells.dtype != pl.String for column in columns):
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


def _summaries(cells: pl.Series, notes: set[int]) -> dict[int, str]:
    """Among numbers, 'Total' is a summary anywhere. Among labels it may be a level, unless it is last."""
    summary = cells.str.contains(_SUMMARY)
    if not summary.any():
        return {}
    rows = (summary | cells.str.contains(_STATISTIC)).arg_true().to_list()
    among_numbers = 2 * cells.cast(pl.Float64, strict=False).count() > len(cells)
    at_end = len({*rows, *(row for row in notes if row > rows[0])}) == len(cells) - rows[0]
    once_each = cells.gather(rows).n_unique() == len(rows)
    subtotals = cells.str.contains("(?i)^(subtotal|小计)").any()
    return {row: cells[row] for row in rows} if among_numbers or subtotals or (at_end and once_each) else {}


def _named(columns: list[RawColumn]) -> tuple[list[RawColumn], list[Notice]]:
    wanted = [column.name[:_LONGEST_NAME] or f"column {at}" for at, column in enumerate(columns, 1)]
    reserved, taken = set(map(name_key, wanted)), set[str]()
    suffixes: dict[str, count[int]] = {}
    named, changed = [], []
    for column, name in zip(columns, wanted, strict=True):
        if name_key(name) in taken:
            candidates = (f"{name} ({number})" for number in suffixes.setdefault(name_key(name), count(2)))
            name = next(candidate for candidate in candidates if name_key(candidate) not in reserved)
            changed.append(name)
        taken.add(name_key(name))
        named.append(column if name == column.name else replace(column, name=name))
    message = f"Some columns share a name. The later ones are now called {quoted(changed)}."
    return named, [Notice(code="duplicate_columns", message=message)] if changed else []
