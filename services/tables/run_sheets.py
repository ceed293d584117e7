"""Reads a filled run sheet by its plan, and finds its runs among the rows that a dataset already has."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest

import numpy as np
import polars as pl

from setpoint.models_core.domain.arrays import Flags
from setpoint.models_core.domain.notices import Notice, listing, name_key
from setpoint.models_core.domain.table import ColumnType, label_of
from setpoint.services.tables.bounds import has_bounds, shown
from setpoint.services.tables.numbers import Readings
from setpoint.services.tables.options import DecimalMark
from setpoint.services.tables.parsed import Column, RawColumn, Role
from setpoint.services.tables.plan_line import SheetPlan, read_plan_line
from setpoint.services.tables.spellings import tidy
from setpoint.services.tables.text import ENCODINGS

RUN = "run"
# A sheet whose results differ from the earlier ones in more than this share is a repeat, not a correction.
_MOST_CORRECTED = 0.1


def planned_charset(data: bytes, guessed: str) -> str:
    """A few letters are little to guess a run sheet's encoding from, but its plan says which they are."""
    plan = read_plan_line(data[: max(data.find(b"\n"), 0)].decode("latin-1"))
    if plan is None:
        return guessed
    words = {*plan.columns, *chain(*plan.levels.values())}

    def words_found(charset: str) -> int:
        try:
            text = data.decode(charset)
        except ValueError:
            return -1
        return sum(word in text for word in words)

    return max((guessed, *ENCODINGS), key=words_found)


def planned_columns(columns: list[RawColumn], plan: SheetPlan) -> list[RawColumn]:
    """Under the plan's names and units. A heading that another encoding has garbled is known by its place."""
    known = {_key(heading): name for heading, name in plan.columns.items()}
    known |= {_key(name): name for name in plan.columns.values() if _key(name) not in known}
    names = [known.get(_key(column.name)) for column in columns]
    for at, (column, (heading, name)) in enumerate(zip(columns, plan.columns.items(), strict=False)):
        if names[at] is None and name not in names and _is_garbled(column.name, heading):
            names[at] = name
    units = plan.definition.units
    return [
        replace(column, name=name, unit=units.get(name)) if name else column
        for column, name in zip(columns, names, strict=True)
    ]


def planned_rows(columns: list[RawColumn], plan: SheetPlan | None) -> Flags:
    """The rows that are runs for certain: the first with each planned number."""
    flags = np.zeros(len(columns[0].cells), dtype=bool)
    numbers = next((column.cells for column in columns if column.name == RUN), None)
    if plan and numbers is not None:
        values = numbers.cast(pl.Float64, strict=False)
        flags = np.isin(values.to_numpy(), plan.runs) & values.is_first_distinct().to_numpy()
    return flags


def planned_types(plan: SheetPlan | None) -> dict[str, ColumnType]:
    """Cavities 1, 2 and 3 are names, with nothing between them."""
    if plan is None:
        return {}
    levels = plan.definition.levels
    return {
        spec.name: "text" if spec.name in levels else "number"
        for spec in plan.definition.factors
        if spec.name in levels or spec.low is not None or spec.fixed is not None
    }


def planned_decimal(columns: list[RawColumn], plan: SheetPlan | None) -> DecimalMark | None:
    """The mark under which settings such as 1.234 are of the size that was planned."""
    specs = {spec.name: spec for spec in plan.definition.factors} if plan else {}
    marks = set[DecimalMark]()
    for column in columns:
        if (spec := specs.get(column.name)) is None or column.cells.dtype != pl.String or spec.levels:
            continue
        size = max(
            (abs(end) for end in (spec.low, spec.high, spec.fixed) if isinstance(end, float)), default=0
        )
        cells = Readings.of(column.cells)
        if size and cells.ambiguous.any():
            options: tuple[DecimalMark, ...] = ".", ","
            read = {mark: np.abs(cells.values(mark)[cells.ambiguous]).max() for mark in options}
            marks |= {mark for mark in options if size / 10 < read[mark] < 10 * size}
    return marks.pop() if len(marks) == 1 else None


def with_planned_levels(columns: list[RawColumn], plan: SheetPlan | None) -> list[RawColumn]:
    """Levels as the plan spells them, where a spreadsheet has made 7 of 007, or ?? of letters that it lacks."""
    if plan is None:
        return columns
    numbers = next((column.cells.to_list() for column in columns if column.name == RUN), [])

    def respelt(column: RawColumn) -> RawColumn:
        planned = dict(zip(plan.runs, plan.levels[column.name], strict=False))
        exact = {
            tidy(level): level for level in (*plan.definition.levels.get(column.name, ()), *planned.values())
        }
        keys = Counter(map(_level_key, exact))
        near = {_level_key(text): level for text, level in exact.items() if keys[_level_key(text)] == 1}

        def spelt(cell: str, meant: str | None) -> str:
            if level := exact.get(tidy(cell)) or near.get(_level_key(cell)):
                return level
            return meant if meant and _is_garbled(cell, meant) else cell

        cells = [
            cell and spelt(cell, planned.get(number)) for cell, number in zip_longest(column.cells, numbers)
        ]
        return replace(column, cells=pl.Series(cells, dtype=pl.String))

    return [
        respelt(each) if each.name in plan.levels and each.cells.dtype == pl.String else each
        for each in columns
    ]


def planned_roles(plan: SheetPlan | None) -> dict[str, Role]:
    if plan is None:
        return {}
    definition = plan.definition
    roles: dict[str, Role] = dict.fromkeys(plan.columns.values(), "bookkeeping")
    roles |= dict.fromkeys((spec.name for spec in definition.factors), "factor")
    roles |= dict.fromkeys(definition.response_columns, "response")
    return roles | ({definition.block: "block"} if definition.block else {})


def with_sheet_filled_in(
    whole: pl.DataFrame, earlier: int, plan: SheetPlan
) -> tuple[pl.DataFrame, list[Notice]] | None:
    """A sheet that comes again, filled in further or corrected, takes the place of its earlier rows.

    The sheet's rows are those of `whole` below the first `earlier`. None if its runs are new.
    """
    settings = [spec.name for spec in plan.definition.factors if spec.role != "covariate"]
    results = plan.definition.response_columns
    if not {RUN, *settings, *results} <= set(whole.columns):
        return None
    twins, values = _twins(_rows(whole, [RUN, *settings]), earlier), _rows(whole, results)
    pairs = [
        (old, before != after)
        for old, new in twins.items()
        for before, after in zip(values[old], values[new], strict=True)
        if before is not None and after is not None
    ]
    corrected = [old + 1 for old, differs in pairs if differs]
    if not twins or len(corrected) > _MOST_CORRECTED * len(pairs) + (len(pairs) > 3):
        return None
    kept = [*range(earlier), *sorted(set(range(earlier, whole.height)) - set(twins.values()))]
    latest = [twins.get(row, row) for row in kept]
    merged = {}
    for cells in whole:
        first, second = (kept, latest) if cells.name in _numbered(plan) else (latest, kept)
        merged[cells.name] = cells.gather(first).zip_with(
            cells.gather(first).is_not_null(), cells.gather(second)
        )
    message = f"{len(twins)} of this sheet's runs were in the dataset already, and were brought up to date."
    if corrected:
        message += f" A result changed in row {listing(dict.fromkeys(corrected))}."
    message += " If the runs were made a second time, add them all the same (`copies: keep`)."
    return pl.DataFrame(merged), [Notice(code="rows_already_there", message=message)]


def _twins(keys: list[tuple[str | None, ...]], earlier: int) -> dict[int, int]:
    """By earlier row, the new one of the same run. Each key is a run's number and then its setting.

    Most runs that share a number must share their setting too. The others then had theirs corrected.
    """
    places = {key: row for row, key in enumerate(keys[:earlier])}
    twins = {places.pop(keys[row]): row for row in range(earlier, len(keys)) if keys[row] in places}
    if not twins:
        return {}
    matched, middle = set(twins.values()), (min(twins) + max(twins)) / 2
    # Rows further off than the sheet is long are another sheet's, which numbers its runs from 1 too.
    near = [row for row in places.values() if abs(row - middle) < len(keys) - earlier]
    nearest_last = sorted(near, key=lambda row: -abs(row - middle))
    by_number = {keys[row][0]: row for row in nearest_last if keys[row][0] is not None}
    others = {
        by_number.pop(keys[row][0]): row
        for row in range(earlier, len(keys))
        if row not in matched and keys[row][0] in by_number
    }
    return twins | others if len(others) < len(twins) else {}


def with_own_blocks(whole: pl.DataFrame, earlier: int, plan: SheetPlan) -> pl.DataFrame:
    """A second plan numbers its runs, blocks and whole plots from 1 again. Those blocks and plots are new ones."""
    block = plan.definition.block
    if (
        block
        and block in whole.columns
        and whole[block].dtype.is_float()
        and not whole[block][:earlier].count()
    ):
        # Earlier rows without one are block 0. A fit would leave them out.
        whole = whole.with_columns(whole[block].clone().scatter(np.arange(earlier), 0.0))
    if RUN not in whole.columns or not set(whole[RUN][:earlier].drop_nulls()) & set(whole[RUN][earlier:]):
        return whole
    for cells in (whole[name] for name in _numbered(plan) if name in whole.columns):
        old, new = cells[:earlier], cells[earlier:]
        if cells.dtype.is_float() and set(old.drop_nulls()) & set(new):
            whole = whole.with_columns(pl.concat([old, new + old.max()], rechunk=True))
    return whole


def _numbered(plan: SheetPlan) -> list[str]:
    roles = planned_roles(plan)
    return [name for name in ("block", "whole plot") if roles.get(name) in ("block", "bookkeeping")]


def with_new_block(
    whole: pl.DataFrame, earlier: int, columns: Sequence[Column]
) -> tuple[pl.DataFrame, list[Notice]]:
    """Runs that are added later with no block of their own are a new one. A fit would leave them out."""
    name = next((column.name for column in columns if column.role == "block"), None)
    if name is None or has_bounds(cells := whole[name]) or not cells.count():
        return whole, []
    if whole.height == earlier or cells.slice(earlier).count():
        return whole, []
    if cells.dtype.is_float():
        label: float | str = float(np.nanmax(cells.to_numpy())) + 1
    elif cells.dtype == pl.String:
        label = f"after row {earlier}"
    else:
        return whole, []
    message = f"The added rows name no '{name}', so they are a new one: {label_of(label)}."
    filled = cells.clone().scatter(np.arange(earlier, whole.height), label)
    return whole.with_columns(filled), [Notice(code="new_block", message=message)]


def _rows(frame: pl.DataFrame, names: list[str]) -> list[tuple[str | None, ...]]:
    """To the digits that every spreadsheet keeps."""
    rows = shown(pl.DataFrame({str(at): frame[name] for at, name in enumerate(names)})).rows()
    cells = [[f"{cell:.9g}" if isinstance(cell, float) else cell for cell in row] for row in rows]
    return list(map(tuple, cells)) if names else [()] * frame.height


def _key(heading: str) -> str:
    return name_key(_unpinned(tidy(heading)))


def _level_key(level: str) -> str:
    try:
        return label_of(float(level.replace(",", ".")))
    except ValueError:
        return _key(level)


def _is_garbled(text: str, original: str) -> bool:
    """Whether letters beyond ASCII have become question marks, or have been read as Windows-1252."""

    def spelling(letter: str) -> str:
        misread = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in letter.encode())
        return re.escape(letter) if letter.isascii() else rf"(?>{re.escape(misread)}|[{letter}?])"

    return re.fullmatch("".join(map(spelling, tidy(original))), _unpinned(tidy(text))) is not None


def _unpinned(text: str) -> str:
    return re.sub(r'^="([^"]*)"$', r"\1", text)
