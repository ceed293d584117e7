"""Which columns of a table are measurements that could explain the outcome, and why the others are not."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from setpoint.models_core.ctq.names import names_identifier, names_label
from setpoint.models_core.ctq.options import CtqOptions
from setpoint.models_core.ctq.outcomes import PartOutcome
from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.coding import is_constant, level_indices
from setpoint.models_core.domain.spec import Stored
from setpoint.models_core.domain.table import Table

MOST_LEVELS = 20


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

    @property
    def width(self) -> int:
        return len(self.levels) if len(self.levels) > 2 else 1

    def measurements(self) -> Iterator[tuple[Measurement, Floats]]:
        if not self.levels:
            yield Measurement(column=self.name), self.values
        # One of two levels says everything.
        for index in range(len(self.levels))[-self.width :]:
            has_level = np.where(np.isnan(self.values), np.nan, self.values == index)
            yield Measurement(column=self.name, level=self.levels[index], levels=self.levels), has_level

    def fault(self, options: CtqOptions, trusted: bool) -> str | None:
        """Why the column is of no use, whatever the outcome."""
        missing = np.isnan(self.values)
        if missing.mean() > options.max_missing:
            return "missing"
        distinct = np.unique(self.values[~missing])
        if is_constant(distinct) or _is_rounding_noise(distinct):
            return "constant"
        if not trusted and self._is_identifier(distinct, int((~missing).sum())):
            return "identifier"
        return "not_numeric" if self.type == "time" or len(self.levels) > MOST_LEVELS else None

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
        whole = bool((distinct % 1 == 0).all())
        if whole and (names_identifier(self.name) or names_label(self.name)):
            return True
        return len(distinct) >= 0.98 * count and _is_counter(distinct, whole)


def _are_codes(numbers: Floats) -> bool:
    distinct = np.unique(numbers[~np.isnan(numbers)])
    return len(distinct) <= MOST_LEVELS and bool((distinct % 1 == 0).all())


def _is_rounding_noise(distinct: Floats) -> bool:
    """A few values that single precision could hardly tell apart; a fine instrument gives many."""
    return len(distinct) <= 5 and bool(np.ptp(distinct) <= 2.5e-7 * np.abs(distinct).max())


def _is_counter(distinct: Floats, whole: bool) -> bool:
    """Values in equal steps, or whole numbers packed so closely that measurements would have repeated."""
    steps = np.diff(distinct)
    if len(steps) >= 10 and np.isclose(steps, np.median(steps), rtol=1e-4, atol=0).mean() > 0.6:
        return True
    # Independent readings leave a share of about 1 / (2 · step) repeated.
    return whole and len(steps) >= 100 and bool(np.median(steps) <= 4)
