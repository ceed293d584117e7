"""Rows of statistics and limits above or below the runs, told by their place and numbers in any language."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import product

import numpy as np
import polars as pl

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.services.tables.numbers import Readings
from setpoint.services.tables.options import DecimalMark
from setpoint.services.tables.parsed import RawColumn
from setpoint.services.tables.roles import is_bookkeeping
from setpoint.services.tables.spellings import PLUS_MINUS, is_value, is_word
from setpoint.services.tables.typed_cells import text_of

_MOST_ROWS = 15
_FEWEST_RUNS = 3
_COLUMNS_JUDGED = 60
_ROWS_SAMPLED = 20
_MARKS: tuple[DecimalMark, ...] = (".", ",")
_STATISTICS: list[Callable[[Floats], float]] = [
    np.mean,
    np.sum,
    np.median,
    np.min,
    np.max,
    np.ptp,
    len,
    np.std,
    np.var,
    lambda runs: runs.std(ddof=1),
    lambda runs: 3 * runs.std(ddof=1),
    lambda runs: 6 * runs.std(ddof=1),
    lambda runs: runs.var(ddof=1),
    lambda runs: runs.std(ddof=1) / np.sqrt(len(runs)),
    lambda runs: 100 * runs.std(ddof=1) / runs.mean(),
]
# Most margins start with a mean or a sum. Any other statistic is one of many that a run might match.
_USUAL_STATISTICS, _MANY = 2, 10
# Rows are statistics if runs would match them by a smaller chance than this; or the second, if they stand apart.
_SLIGHT_CHANCE, _SMALL_CHANCE = 1e-3, 0.3


class _Label(IntEnum):
    """How a row's first cells differ from the runs'."""

    NONE = 0
    NEW = 1
    """A text that no run has, or a blank where every run starts with something."""
    FOREIGN = 2
    """A word where the runs have numbers, dates or codes of one form."""


class Cells:
    """One column, whose numbers are read only if they are asked for."""

    def __init__(self, column: RawColumn) -> None:
        self._column, self.name = column, column.name

    def text(self, row: int) -> str:
        return text_of(self._column.cells[row])

    def texts(self, rows: list[int]) -> list[str]:
        return list(map(text_of, self._column.cells.gather(rows)))

    @cached_property
    def readings(self) -> Readings:
        return Readings.of(self._column.cells.cast(pl.String))

    def numbers(self, mark: DecimalMark) -> Floats:
        cells, stored = self._column.cells, self._column.stored
        if cells.dtype.is_float():
            return cells.to_numpy()
        return (self.readings if stored is None else self.readings.with_stored(stored)).values(mark)

    def likeliest_numbers(self) -> Floats:
        return self.numbers(min(self.readings.marks(), default="."))


@dataclass(frozen=True)
class Margins:
    """The rows that are no runs, each with its label; `statistics` are those computed from the runs."""

    labels: dict[int, str]
    statistics: set[int]


def find_margins(columns: list[RawColumn], known: Collection[int], after_gap: Flags) -> Margins:
    """`known` rows are no runs by their wording. `after_gap` marks each row that a blank row precedes."""
    count = len(after_gap)
    if len(columns) < 2 or count - len(known) <= _FEWEST_RUNS:
        return Margins({}, set())
    # The usual case, told quickly: the first and last rows neither start nor end with a label.
    if not known and all(is_value(Cells(columns[at]).text(row)) for at, row in product((0, -1), repeat=2)):
        return Margins({}, set())
    table = _Table(columns[:_COLUMNS_JUDGED], known, after_gap)
    top, bottom = list(range(count)[:_MOST_ROWS]), list(range(count - 1, -1, -1)[:_MOST_ROWS])
    # Statistics at one end are of the runs alone, so the other end must be settled first.
    for edge in (top, bottom, top):
        table.take_margin(edge)
    return Margins({row: table.label_text(row) for row in sorted(table.taken)}, table.statistics)


class _Table:
    def __init__(self, columns: list[RawColumn], known: Collection[int], after_gap: Flags) -> None:
        self._columns, self._known, self._after_gap = list(map(Cells, columns)), set(known), after_gap
        self._is_run = ~np.isin(np.arange(len(after_gap)), list(known))
        self.taken: set[int] = set()
        self.statistics: set[int] = set()
        self._rows: dict[int, list[str]] = {}
        # Runs fill the middle of a table, whatever its ends hold.
        runs = np.flatnonzero(self._is_run)
        middle = runs[len(runs) // 5 : len(runs) - len(runs) // 3]
        self._take_sample(
            np.unique(middle[np.linspace(0, len(middle) - 1, _ROWS_SAMPLED).astype(int)]).tolist()
        )
        plain = [row for row in self._sample if self._label(row) != _Label.FOREIGN]
        if 0 < len(plain) < len(self._sample):
            self._take_sample(plain)

    def _take_sample(self, rows: list[int]) -> None:
        self._sample = rows
        self._typical = [cells.texts(rows) for cells in self._columns]
        self._rows |= {
            row: list(texts) for row, texts in zip(rows, zip(*self._typical, strict=True), strict=True)
        }
        self._forms = [_form_of_most(texts) for texts in self._typical]

    def _texts(self, row: int) -> list[str]:
        if row not in self._rows:
            self._rows[row] = [cells.text(row) for cells in self._columns]
        return self._rows[row]

    def _lead(self, row: int) -> list[str]:
        """The row's cells before its first value."""
        texts = self._texts(row)
        return texts[: next((at for at, text in enumerate(texts) if is_value(text)), len(texts))]

    def _remarks(self, row: int) -> list[str]:
        """The row's words in columns that the runs leave empty."""
        pairs = zip(self._texts(row), self._typical, strict=True)
        return [text for text, typical in pairs if is_word(text) and not any(typical)]

    def label_text(self, row: int) -> str:
        return next(filter(None, [*self._lead(row), *self._remarks(row)]), "a row with no label")[:60]

    def _label(self, row: int) -> _Label:
        lead = self._lead(row)
        words = {at: text for at, text in enumerate(lead) if is_word(text)}
        unlike = [text for at, text in words.items() if self._forms[at] not in (None, _form(text))]
        if not all(map(_is_code, unlike)):
            return _Label.FOREIGN
        unseen = any(
            not self._forms[at] and self._typical[at].count(text) == (row in self._sample)
            for at, text in words.items()
        )
        starts_blank = lead[:1] == [""] and all(self._typical[0])
        return _Label.NEW if unlike or unseen or starts_blank or self._remarks(row) else _Label.NONE

    def take_margin(self, edge: list[int]) -> None:
        """`edge` runs inwards. The margin is the longest stretch of it that shows itself to be no runs."""
        labels: dict[int, _Label] = {}
        for row in edge:
            labels[row] = _Label.FOREIGN if row in self._known else self._label(row)
            if not labels[row]:
                break
        rows = [row for row, label in labels.items() if label]
        for is_margin, size in product((self._is_margin, self._is_stale_margin), range(len(rows), 0, -1)):
            runs = self._is_run.copy()
            runs[rows[:size]] = False
            if runs.sum() >= _FEWEST_RUNS and is_margin({row: labels[row] for row in rows[:size]}, runs):
                self.taken |= set(rows[:size]) - self._known
                self._is_run = runs
                return

    def _is_stale_margin(self, labels: dict[int, _Label], runs: Flags) -> bool:
        """Statistics of other runs than these match nothing, but a row of spreads is far from any run."""
        if (
            len(labels) < 2
            or not self._is_numbered
            or any(label != _Label.FOREIGN for label in labels.values())
        ):
            return False
        far = [[_is_far(cells, row, runs) for cells in self._cells_with_numbers(row)] for row in labels]
        if is_stale := any(sum(own) >= max(2, len(own) / 2) for own in far):
            self.statistics |= set(labels)
        return is_stale

    def _is_margin(self, labels: dict[int, _Label], runs: Flags) -> bool:
        inner = list(labels)[-1]
        foreign = {row for row, label in labels.items() if label == _Label.FOREIGN}
        certain = {row for row in labels if row in self._known or self._has_tolerance(row)}
        certain |= {row for row in labels if self._skips_settings(row, row in foreign)}
        nominal = {row for row in labels if row + 1 in labels and self._has_tolerance(row + 1)}
        certain |= nominal | self._enclosing(foreign, runs)
        # Where every run has a name of its own, a label shows nothing, and few runs have many statistics.
        if 3 * len(labels.keys() - foreign - certain) > runs.sum():
            return False
        chances: dict[int, Floats] = {}
        for row in reversed(labels):
            if (chance := self._chances_of_statistics(row, runs)) is not None:
                chances[row] = chance
            # Beyond a row that is no run, an unknown statistic such as Cpk needs only its label.
            elif row not in certain and (row == inner or row not in foreign):
                return False
        at_gap = self._after_gap[inner if inner == min(labels) and min(labels) > 0 else 0]
        apart = at_gap or (inner in foreign and self._is_numbered)
        if inner in certain or _joint_chance(list(chances.values())) < (
            _SMALL_CHANCE if apart else _SLIGHT_CHANCE
        ):
            # A nominal value may well be the mean, to its few digits.
            self.statistics |= set(chances) - nominal
            return True
        return False

    @cached_property
    def _is_numbered(self) -> bool:
        """Whether the first column names each run, so that a word there is no level of a factor."""
        first = self._typical[0]
        if len(set(first)) < len(first) or self._forms[0] is None:
            return False
        if not all(map(str.isdecimal, first)):
            return self._forms[0] != "0"
        numbers = np.array(first, dtype=float)
        return bool(np.ptp(numbers - self._sample) == 0 or numbers.max() <= len(self._is_run))

    def _has_tolerance(self, row: int) -> bool:
        return any(re.match(PLUS_MINUS, text) for text in self._texts(row))

    def _skips_settings(self, row: int, foreign: bool) -> bool:
        """Limits leave the factors blank. A run with a name of its own may lack its lot, but has its settings."""
        lead = self._lead(row)
        skipped = [
            _are_few(len(set(typical)), len(typical))
            for text, form, typical, cells in zip(
                lead, self._forms, self._typical, self._columns, strict=False
            )
            if not text
            and form == "0"
            and 5 * typical.count("") <= len(typical)
            and not is_bookkeeping(cells.name)
        ]
        first = self._typical[len(lead)] if len(lead) < len(self._columns) else []
        has_a_setting = _are_few(len(set(first)), len(first))
        if foreign:
            return len(skipped) > has_a_setting
        return any(skipped) and not has_a_setting and is_word(lead[0])

    def _cells_with_numbers(self, row: int) -> list[Cells]:
        columns = zip(self._columns, self._forms, strict=True)
        return [cells for cells, form in columns if form == "0" and is_value(cells.text(row))]

    def _enclosing(self, rows: set[int], runs: Flags) -> set[int]:
        """Two rows between which nearly all the runs lie in every column, as they do between limits."""
        sides = {
            row: {self._side(cells, row, runs) for cells in self._cells_with_numbers(row)} for row in rows
        }
        low, high = ({row for row in rows if sides[row] == {side}} for side in (-1, 1))
        return low | high if low and high and self._is_numbered else set()

    def _side(self, cells: Cells, row: int, runs: Flags) -> int:
        numbers = cells.likeliest_numbers()
        below, above = np.sum(numbers[runs] < numbers[row]), np.sum(numbers[runs] > numbers[row])
        return -1 if 10 * below <= above else 1 if 10 * above <= below else 0

    def _chances_of_statistics(self, row: int, runs: Flags) -> Floats | None:
        """For each statistic that the row holds in every column, the chance that a run would; None if none."""
        chances = np.ones(len(_STATISTICS))
        for cells in (columns := self._cells_with_numbers(row)):
            chances *= np.fmin(*(_coincidences(cells, row, runs, mark) for mark in _MARKS))
            if np.isnan(chances).all():
                return None
        return chances if columns else None


def _joint_chance(rows: list[Floats]) -> float:
    any_statistic = np.array([np.nanmin(chances) for chances in rows])
    # What it costs to take one of the rows for a mean or a sum.
    usual = [
        chance / least
        for own, least in zip(rows, any_statistic, strict=True)
        for chance in own[:_USUAL_STATISTICS]
    ]
    return float(any_statistic.prod() * np.nanmin([_MANY, *usual]))


def _coincidences(cells: Cells, row: int, runs: Flags, mark: DecimalMark) -> Floats:
    """For each statistic, the chance that a run's cell would match it as this one does; NaN if it does not."""
    numbers = cells.numbers(mark)
    value, others = numbers[row], numbers[runs & np.isfinite(numbers)]
    if len(others) < 2:
        return np.full(len(_STATISTICS), np.nan)
    decimals = re.search(rf"[{mark if value % 1 == 0 else '.,'}](\d+)\D*$", cells.text(row))
    places = len(decimals[1]) if decimals else 0
    rounding = max(0.51 * 10.0**-places, 1e-9 * abs(value))
    with np.errstate(all="ignore"):
        matches = np.abs(np.array([statistic(others) for statistic in _STATISTICS]) - value) <= rounding
        if _is_beyond(value, others):
            # Small counts and coarse settings match one statistic or another all too easily.
            chance = 0.2 if value % 1 == 0 else 0.02
        elif _are_few(len(np.unique(others)), len(others)):
            chance = 1.0  # A centre point is at the mean of a factor, and a corner at its least or greatest.
        elif places and (others.round(places - 1) == others).all() and round(value, places - 1) != value:
            chance = 0.005  # No run was measured so finely.
        else:
            # On a plane, a centre point's results are near their means, however widely they spread.
            chance = float(np.clip(2 * rounding / others.std(), 0.15 if places else 0.35, 1))
    return np.where(matches, chance, np.nan)


def _is_beyond(value: float, runs: Floats) -> bool:
    """Farther from the runs than they are from each other."""
    return bool(value < 2 * runs.min() - runs.max() or value > 2 * runs.max() - runs.min())


def _is_far(cells: Cells, row: int, runs: Flags) -> bool:
    numbers = cells.likeliest_numbers()
    others = numbers[runs & np.isfinite(numbers)]
    return len(others) > 1 and bool(np.ptp(others)) and _is_beyond(numbers[row], others)


def _are_few(levels: int, runs: int) -> bool:
    """As a factor's levels are."""
    return levels <= min(7, 0.6 * runs)


def _form(text: str) -> str:
    """'0' for any number, and 'R0' for 'R12'."""
    is_number = is_value(text) and not re.search(r"\d[-/:]\d|\d\.\d\d?\.\d", text)
    return "0" if is_number else re.sub(r"\d+", "0", text)


def _is_code(text: str) -> bool:
    """Such as '8b' or 'C1', which name a repeat or a centre point more often than a statistic."""
    return re.fullmatch(r"\w{0,2}[ -]?\d+[a-z*']?", text) is not None


def _form_of_most(texts: list[str]) -> str | None:
    """If most cells are numbers, dates or numbered codes of one form."""
    forms = Counter(_form(text) for text in texts if is_value(text) or is_word(text))
    form, count = forms.most_common(1)[0] if forms else ("", 0)
    return form if "0" in form and 2 * count > forms.total() else None
