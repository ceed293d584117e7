"""Which columns of a table are measurements that could explain the outcome, and why the others are not."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field

from setpoint.models_core.ctq.names import names_identifier, names_label
from setpoint.models_core.ctq.options import USUAL_MAX_MISSING, CtqOptions
from setpoint.models_core.ctq.outcomes import PartOutcome
from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.coding import is_constant, level_indices
from setpoint.models_core.domain.spec import Stored
from setpoint.models_core.domain.table import Table, label_of

# Up to this many, every level is a candidate. Among more, only those that enough parts have.
FEW_LEVELS = 20
MOST_LEVELS = 200
FEWEST_PARTS_OF_A_LEVEL = 8
# So far beyond chance that keeping such a column cannot flatter the validation.
LEAST_Z_OF_TELLING_GAPS = 5


class Measurement(Stored):
    """A column of numbers, or whether a text column has one of its `levels`."""

    column: str
    level: str | None = None
    levels: list[str] = Field(default_factory=list)

    @property
    def name(self) -> str:
        return self.column if self.level is None else f"{self.column} = {self.level}"


@dataclass(frozen=True)
class Candidate:
    """A column at the rows in use. Labels are held as each row's index among `levels`."""

    name: str
    type: str
    values: Floats
    levels: list[str]

    @classmethod
    def read(cls, table: Table, name: str, rows: Ints) -> "Candidate":
        if table.types[name] == "number":
            numbers = table.numbers_at_limits(name)[rows]
            if not (names_label(name) and _are_codes(numbers)):
                return cls(name, "number", numbers, [])
        labels = table.labels(name)
        levels, values = level_indices([labels[row] for row in rows])
        return cls(name, table.types[name], values, levels)

    @cached_property
    def _distinct(self) -> tuple[Floats, Ints]:
        """The values, and how many parts have each."""
        return np.unique(self.values[~np.isnan(self.values)], return_counts=True)

    @cached_property
    def _tried_levels(self) -> Ints:
        """Among the distinct values, those that are a candidate by themselves."""
        distinct, counts = self._distinct
        if not (self.levels or _may_be_codes(distinct, counts)) or len(distinct) > MOST_LEVELS:
            return np.arange(0)
        if len(distinct) > FEW_LEVELS:
            return np.flatnonzero(counts >= FEWEST_PARTS_OF_A_LEVEL)
        # One of two levels says everything.
        return np.arange(len(distinct))[int(len(distinct) == 2) :]

    @property
    def width(self) -> int:
        return len(self._tried_levels) + (not self.levels)

    def measurements(self) -> Iterator[tuple[Measurement, Floats]]:
        if not self.levels:
            yield Measurement(column=self.name), self.values
        if len(self._tried_levels):
            distinct, missing = self._distinct[0], np.isnan(self.values)
            levels = self.levels or list(map(label_of, distinct.tolist()))
            for at in self._tried_levels:
                has_level = np.where(missing, np.nan, self.values == distinct[at])
                yield Measurement(column=self.name, level=levels[at], levels=levels), has_level

    def flag(self) -> Flags | None:
        """For a column that is mostly 0, or 'no': the parts at which it is anything else."""
        distinct, counts = self._distinct
        if 2 * counts.max() < counts.sum():
            return None
        return (self.values != distinct[counts.argmax()]) & ~np.isnan(self.values)

    def fault(self, outcome: PartOutcome, options: CtqOptions, trusted: bool) -> str | None:
        """Why the column is of no use."""
        distinct, counts = self._distinct
        count = int(counts.sum())
        missing = (len(self.values) - count) / len(self.values)
        if missing > options.max_missing and not self._has_telling_gaps(outcome, options):
            return "missing"
        if is_constant(distinct) or _is_rounding_noise(distinct):
            return "constant"
        if not trusted and self._is_identifier(distinct, count):
            return "identifier"
        return "not_numeric" if self.type == "time" or not self.width else None

    def _has_telling_gaps(self, outcome: PartOutcome, options: CtqOptions) -> bool:
        """A sensor that is often over its range is often blank. A limit that the request sets is kept."""
        if self.levels or options.max_missing != USUAL_MAX_MISSING:
            return False
        return bool(outcome.flag_evidence(np.isnan(self.values)[:, None])[0] > LEAST_Z_OF_TELLING_GAPS)

    def resemblance(self, outcome: PartOutcome) -> tuple[bool, bool]:
        """Whether it restates the outcome, by its values or by its gaps; whether it all but decides it."""
        present = ~np.isnan(self.values)
        seen = outcome if present.all() else outcome.rows(present)
        verdicts = [seen.resemblance(values[present]) for _, values in self.measurements()]
        by_gaps = not present.all() and outcome.resemblance(present.astype(float))[0]
        return by_gaps or any(restates for restates, _ in verdicts), any(decides for _, decides in verdicts)

    def _is_identifier(self, distinct: Floats, count: int) -> bool:
        if self.levels:
            return self.type != "time" and (names_identifier(self.name) or len(distinct) > 0.9 * count)
        whole = distinct[0] % 1 == 0 and bool((distinct == np.floor(distinct)).all())
        if whole and (names_identifier(self.name) or names_label(self.name)):
            return True
        return len(distinct) >= 0.98 * count and _is_counter(distinct, whole)


def _are_codes(numbers: Floats) -> bool:
    distinct = np.unique(numbers[~np.isnan(numbers)])
    most = np.clip(len(numbers) // FEWEST_PARTS_OF_A_LEVEL, FEW_LEVELS, MOST_LEVELS)
    return bool(len(distinct) <= most and (distinct % 1 == 0).all())


def _may_be_codes(distinct: Floats, counts: Ints) -> bool:
    """Chambers or cavities numbered from 0 or 1 are used about equally, where readings thin out at their ends."""
    numbered = 4 <= len(distinct) <= 64 and distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
    return bool(numbered and counts.min() >= max(FEWEST_PARTS_OF_A_LEVEL, 0.4 * counts.mean()))


def _is_rounding_noise(distinct: Floats) -> bool:
    """A few values that single precision could hardly tell apart; a fine instrument gives many."""
    return len(distinct) <= 5 and bool(np.ptp(distinct) <= 2.5e-7 * np.abs(distinct).max())


def _is_counter(distinct: Floats, whole: bool) -> bool:
    """Values in equal steps, or whole numbers packed so closely that measurements would have repeated."""
    steps = np.sort(distinct[1:] - distinct[:-1])
    if len(steps) < 10:
        return False
    median = (steps[len(steps) // 2] + steps[(len(steps) - 1) // 2]) / 2
    if np.count_nonzero(np.abs(steps - median) <= 1e-4 * median) > 0.6 * len(steps):
        return True
    # Independent readings leave a share of about 1 / (2 · step) repeated.
    return whole and len(steps) >= 100 and bool(median <= 4)
