"""Finds the column names among a file's first rows: below titles, above units, or nowhere."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby, pairwise

from setpoint.models_core.domain.notices import InputError, Notice, quoted
from setpoint.services.tables.parsed import RawColumn
from setpoint.services.tables.spellings import (
    bare_unit,
    is_bracketed,
    is_rule,
    is_unit,
    is_value,
    is_word,
    tidy,
    unit_in_name,
)

HEAD_ROWS = 60
# So many columns are enough to tell a heading from data.
_COLUMNS_JUDGED = 40
_WIDEST_WITH_SIDE_BLOCKS = 500
# A comment, a label before its value, or the C1 above Minitab's names.
_REMARK = re.compile(r"#.+|.+[:：]|C1(-[TD])?")

Row = list[str]


@dataclass(frozen=True)
class Heading:
    """Rows count from 1, so `last_row` is also how many rows come before the data."""

    names: list[str]
    units: list[str | None]
    header_row: int
    last_row: int
    units_row: int | None = None
    notices: list[Notice] = field(default_factory=list)
    side_columns: frozenset[int] = frozenset()

    def without_side_blocks(self, columns: list[RawColumn]) -> list[RawColumn]:
        return [column for at, column in enumerate(columns) if at not in self.side_columns]


def find_heading(rows: list[Row], header_row: int | None) -> Heading:
    if not any(cell.strip() for row in rows for cell in row):
        raise InputError("empty_table", "The file holds no table. Save or export it again.")
    side = _side_columns(rows, header_row)
    if not side:
        return _heading(rows, header_row)
    texts = [cell for row in rows for at, cell in enumerate(row) if at in side and is_word(cell)]
    message = f"Cells beside the table, beyond an empty column, were left out: {quoted(texts, 3)}."
    heading = _heading(_blanked(rows, side), header_row)
    notices = [*heading.notices, Notice(code="cells_beside_table", message=message)]
    return replace(heading, side_columns=side, notices=notices)


def planned_heading(rows: list[Row], header_row: int | None) -> Heading:
    """A run sheet has one row of names, which holds `run`. Nothing below that is a heading."""
    found = next((at for at, row in enumerate(rows, 1) if "run" in row), None)
    heading = find_heading(rows, header_row or found)
    if header_row or not found:
        return heading
    names = [tidy(_cell(rows[found - 1], at)) for at in range(len(heading.names))]
    notices = [notice for notice in heading.notices if notice.code == "cells_beside_table"]
    return Heading(names, [None] * len(names), found, found, None, notices, heading.side_columns)


def _blanked(rows: list[Row], columns: frozenset[int]) -> list[Row]:
    return [["" if at in columns else cell for at, cell in enumerate(row)] for row in rows]


def _side_columns(rows: list[Row], header_row: int | None) -> frozenset[int]:
    """Blocks beyond an empty column that have labels of their own, and are no columns of the table."""
    wide = [row for row in rows if len(set(row) - {""}) > 1]
    width = max(map(len, wide), default=0)
    stretches = groupby(range(width), lambda at: any(_cell(row, at) for row in wide))
    blocks = [list(columns) for filled, columns in stretches if filled]
    if len(blocks) < 2 or width > _WIDEST_WITH_SIDE_BLOCKS:
        return frozenset()
    cells = [[_cell(row, at) for row in rows for at in block] for block in blocks]
    values = [sum(map(is_value, own)) * (len(block) > 1) for own, block in zip(cells, blocks, strict=True)]
    main = next(block for block, count in zip(blocks, values, strict=True) if 3 * count >= max(values))
    others = frozenset(range(max(map(len, rows)))) - set(main)
    heading = _heading(_blanked(rows, others), None)
    top = rows[max((header_row or heading.header_row) - 1, 0) : max(heading.last_row, header_row or 0)]
    return frozenset(
        at
        for block, own in zip(blocks, cells, strict=True)
        if block != main and heading.header_row and len(block) > 1 and any(map(is_word, own))
        if 2 * sum(any(is_word(_cell(row, at)) for row in top) for at in block) <= len(block)
        or _is_list_beside(rows[heading.last_row :], main, block)
        for at in block
    )


def _is_list_beside(body: list[Row], main: list[int], block: list[int]) -> bool:
    """Labelled figures, each label once, that end on another row than the table does."""
    own, runs = ([row for row in body if any(_cell(row, at) for at in columns)] for columns in (block, main))
    labels = [_cell(row, block[0]) for row in own]
    has_figures = all(any(is_value(_cell(row, at)) for at in block) for row in own)
    return (
        block > main
        and len(own) != len(runs)
        and has_figures
        and len(set(filter(is_word, labels))) == len(own) > 1
    )


def _heading(rows: list[Row], header_row: int | None) -> Heading:
    head = _Head(rows)
    if header_row is None:
        header_row = head.likeliest_header()
    elif header_row and not (header_row <= len(rows) and any(head.whole(header_row - 1))):
        raise InputError(
            "bad_header_row",
            f"Row {header_row} of the file is empty. Say which row holds the names (`header_row`).",
        )
    if header_row:
        return head.heading_at(header_row - 1)
    message = "The file has no row of names, so its columns are numbered. If it has one, say which row (`header_row`)."
    return Heading(
        [""] * head.width, [None] * head.width, 0, 0, None, [Notice(code="no_header", message=message)]
    )


class _Head:
    def __init__(self, rows: list[Row]) -> None:
        self._rows = rows
        self.width = max(map(len, rows))
        self._rules = {index for index, row in enumerate(rows) if is_rule(" ".join(row))}
        self._filled = [
            index for index, row in enumerate(rows) if any(map(str.strip, row)) and index not in self._rules
        ]
        lower = [rows[index] for index in self._filled[len(self._filled) // 2 :]]
        # With few runs, even the lower half of the rows begins in the heading.
        values = [sum(map(is_value, map(str.strip, row[:_COLUMNS_JUDGED]))) for row in lower]
        lower = lower[next((at for at, count in enumerate(values) if 2 * count >= max(values)), 0) :]
        self._widest_data = max(map(len, lower), default=0)
        used = [at for at in range(self.width) if any(at < len(row) and row[at].strip() for row in lower)]
        half = _COLUMNS_JUDGED // 2
        self._judged = sorted({*used[:half], *used[-half:]})
        self._numeric = [at for at in self._judged if _mostly_values([_cell(row, at) for row in lower])]

    def whole(self, index: int) -> Row:
        return [tidy(_cell(self._rows[index], at)) for at in range(self.width)]

    def _next_filled(self, index: int) -> int:
        return next((row for row in self._filled if row > index), len(self._rows))

    def _cells(self, index: int, columns: list[int]) -> Row:
        return [cell for at in columns if (cell := _cell(self._rows[index], at))]

    def _is_data(self, index: int) -> bool:
        cells = self._cells(index, self._numeric)
        return 2 * sum(map(is_value, cells)) > len(self._numeric) and not any(map(is_word, cells))

    def _is_units(self, index: int) -> bool:
        cells = self._cells(index, self._numeric)
        shows_units = any(map(is_word, cells)) or (index > 0 and set(cells) == {"-"})
        return shows_units and 3 * sum(map(is_unit, cells)) >= 2 * len(cells)

    def _score(self, index: int) -> tuple[int, int]:
        words = set(filter(is_word, self._cells(index, self._numeric)))
        return len(words), len(set(self._cells(index, self._judged)))

    def likeliest_header(self) -> int:
        """The row with the most different words above numbers; 0 if the file starts with data."""
        pairs = pairwise(self._filled)
        start = next((a for a, b in pairs if self._is_data(a) and self._is_data(b)), len(self._rows))
        above = [index for index in self._filled if index < start]
        if not above:
            return start + 1 if self._has_own_labels(start) else 0
        best = above[0]
        for index in above[1:]:
            if self._outranks(index, best):
                best = index
        return 0 if self._is_data(best) and not self._has_own_labels(best) else best + 1

    def _outranks(self, later: int, earlier: int) -> bool:
        above, below = self._cells(earlier, self._judged), self._cells(later, self._judged)
        if (
            self._is_units(later)
            and later == self._next_filled(earlier)
            and len(set(above)) > 1
            and len(above) >= len(below)
        ):
            return False
        if self._score(later) != self._score(earlier):
            return self._score(later) > self._score(earlier)
        # Of equals, the earlier holds the names, unless it is too wide, is set apart or reads like a remark.
        if self._overhangs(earlier, later):
            return bool(self._score(later)[0])
        is_remark = later - 1 not in self._filled or _REMARK.fullmatch(above[0] if above else "")
        return bool(is_remark and self._score(later)[0])

    def _overhangs(self, index: int, other: int) -> bool:
        """Whether a row reaches beyond the data, and another does not."""
        beyond = [any(map(str.strip, self._rows[row][self._widest_data :])) for row in (index, other)]
        return beyond == [True, False]

    def _has_own_labels(self, index: int) -> bool:
        """Names may be numbers, such as wavelengths; the row then has a word that no other row has."""
        others = {cell for row in self._filled if row != index for cell in self._cells(row, self._judged)}
        return any(is_word(cell) and cell not in others for cell in self._cells(index, self._judged))

    def heading_at(self, index: int) -> Heading:
        names, last, units_row = self.whole(index), index, None
        units: list[str | None] = [None] * self.width
        notices = self._skipped_above(index)
        if self._is_data(index):
            message = (
                f"Row {index + 1} was read as names, though it holds numbers. If the file has no names, "
                "say so (`header_row: 0`)."
            )
            notices.append(Notice(code="numeric_names", message=message))
        if self._continues(index, names):
            last += 1
            names, units = _joined(names, self.whole(last))
        elif self._ends_names(index + 1):
            last += 1
            names = [f"{upper} {lower}".strip() for upper, lower in zip(names, self.whole(last), strict=True)]
        elif (
            index - 1 in self._filled
            and self._score(index - 1)[1] > 1
            and not self._overhangs(index - 1, index)
        ):
            names, units = _joined(self.whole(index - 1), names)
        below = self._next_filled(last)
        if self._describes(below) and (below == last + 1 or self._is_units(below)):
            last, units_row = below, below + 1
            units = [bare_unit(cell) or unit for cell, unit in zip(self.whole(last), units, strict=True)]
            message = (
                f"Row {units_row} of the file was read as units: {quoted(filter(None, self.whole(last)))}."
            )
            notices.append(Notice(code="units_row", message=message))
        last += last + 1 in self._rules
        return Heading(names, units, index + 1, last + 1, units_row, notices)

    def _skipped_above(self, index: int) -> list[Notice]:
        above = [
            " ".join(filter(None, dict.fromkeys(self.whole(row))))[:60] for row in self._filled if row < index
        ]
        message = (
            f"The column names are in row {index + 1} of the file. What is above them is not data: "
            f"{quoted(above, 3)}. If that is wrong, say which row holds the names (`header_row`)."
        )
        return [Notice(code="rows_above_header", message=message)] if above else []

    def _continues(self, index: int, names: Row) -> bool:
        """Whether the next row names the columns of a group, as '1, 2, 3' under 'thickness'."""
        if index + 1 not in self._filled or self._is_units(index + 1) or not self._numeric:
            return False
        judged, first = [names[at] for at in self._judged], self._judged[0]
        has_groups = bool(names[first]) and ("" in judged or len(set(judged)) < len(judged))
        return has_groups and _cell(self._rows[index + 1], first) in ("", names[first])

    def _ends_names(self, index: int) -> bool:
        """Whether a row holds the second words of the names. Units, even unknown ones, are mostly shorter."""
        if not self._describes(index):
            return False
        cells = self._cells(index, self._numeric)
        words = [cell for cell in cells if cell.isalpha() and len(cell) >= 5]
        return 2 * len(words) > len(cells) and not any(map(is_unit, cells))

    def _describes(self, index: int) -> bool:
        if index not in self._filled:
            return False
        cells = self._cells(index, self._numeric)
        all_words = len(set(cells)) > 1 and all(map(is_word, cells))
        return (self._is_units(index) or all_words) and not any(
            is_value(cell) for cell in cells if cell != "1"
        )


def _cell(row: Row, at: int) -> str:
    return row[at].strip() if at < len(row) else ""


def _mostly_values(cells: Row) -> bool:
    others = [cell for cell in cells if not is_value(cell)]
    return len(cells) - len(others) > sum(map(is_word, others))


def _own_or_previous(previous: str, group: str) -> str:
    return group or previous


def _joined(groups: Row, names: Row) -> tuple[Row, list[str | None]]:
    """Names and units from two rows. A group holds until the next begins, and gives its unit to its columns.

    Names that cannot stand alone take their group's.
    """
    counts, carried = Counter(names), list(accumulate(groups, _own_or_previous))
    spans = Counter(group for group, name in zip(carried, names, strict=True) if name)
    are_groups = not any(map(is_value, groups))
    joined, units = [], list[str | None]()
    for own, group, name in zip(groups, carried, names, strict=True):
        # A letter such as T or d is as likely to be a name.
        is_bare_unit = spans[group] == 1 and is_unit(name) and not re.fullmatch(r"[A-Za-z1-]\d?", name)
        if own and (not name or is_bracketed(name) or is_bare_unit):
            joined.append(own)
            units.append(bare_unit(name))
            continue
        stands_alone = not name or name == group or (counts[name] == 1 and not is_value(name))
        joined.append(name if stands_alone else f"{group} {name}".strip())
        inherits = name and are_groups and spans[group] > 1 and not unit_in_name(name)
        units.append(unit_in_name(group) if inherits else None)
    return joined, units
