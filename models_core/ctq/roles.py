"""The role of each column, the usable rows and their outcome: what can be checked before computing."""

from dataclasses import dataclass

import numpy as np

from setpoint.models_core.ctq.folds import FEWEST_FOLDS, most_folds
from setpoint.models_core.ctq.names import names_lot, names_own_lot
from setpoint.models_core.ctq.options import MAX_COLUMNS, CtqOptions, OutcomeSpec
from setpoint.models_core.ctq.outcomes import MeasuredOutcome, PartOutcome, PassFail
from setpoint.models_core.domain.arrays import Ints
from setpoint.models_core.domain.coding import is_constant, level_indices
from setpoint.models_core.domain.experiment import included_rows
from setpoint.models_core.domain.notices import InputError, Notice, listing
from setpoint.models_core.domain.pass_fail import label_counts, read_failures, tally
from setpoint.models_core.domain.table import Table

MAX_ROWS = 100_000
MAX_CELLS = 20_000_000
FEWEST_OF_A_CLASS = 4
FEWEST_MEASURED = 20
# The share of each outcome that may be left out for want of a time or a lot that the request did not name.
MOST_GAPS = 0.1
# A label with a larger share might as well be the good parts.
CLEARLY_RARER = 0.2


@dataclass(frozen=True)
class Roles:
    rows: Ints
    outcome: PartOutcome
    time: str | None
    group: str | None
    candidates: list[str]
    excluded: list[str]
    kept: set[str]
    notices: list[Notice]


def read_roles(table: Table, options: CtqOptions) -> Roles:
    name = table.find(options.outcome.name)
    time, group = (None if given is None else table.find(given) for given in (options.time, options.group))
    if name in (time, group):
        raise InputError("duplicate_name", f"'{name}' is the outcome, so it cannot be `time` or `group` too.")
    if time is not None and table.types[time] == "text":
        raise InputError("not_a_time", f"Column '{time}' holds text; `time` needs times or numbers.")
    excluded = set(map(table.find, options.exclude)) - {name, time, group}
    kept = set(map(table.find, options.keep))
    free = sorted(set(table.names) - excluded - {name, time, group})
    check_size(table.row_count, len(free))

    rows, notices = _complete_rows(table, [name, time, group], options.exclude_rows)
    outcome = _read_outcome(table, options.outcome, rows, notices)
    if group is not None and most_folds(outcome, _codes(table, group, rows)) < FEWEST_FOLDS:
        raise InputError(
            "too_few_lots",
            f"To keep lots apart, every kind of outcome must occur in at least {FEWEST_FOLDS} lots of "
            f"'{group}'. Add lots, or leave out `group`.",
        )
    open_to_a_role = [column for column in free if column not in kept]
    assumed: list[Notice] = []
    time = time or _evident_time(table, open_to_a_role, rows, outcome, assumed)
    group = group or _evident_lots(table, open_to_a_role, rows, outcome, assumed)
    if assumed:
        rows, notices = _complete_rows(table, [name, time, group], options.exclude_rows)
        outcome = _read_outcome(table, options.outcome, rows, notices)
    candidates = [column for column in free if column not in (time, group)]
    return Roles(rows, outcome, time, group, candidates, sorted(excluded), kept, [*assumed, *notices])


def is_within_size(rows: int, columns: int) -> bool:
    return rows <= MAX_ROWS and columns <= MAX_COLUMNS and rows * columns <= MAX_CELLS


def check_size(rows: int, columns: int) -> None:
    if not is_within_size(rows, columns):
        raise InputError(
            "table_too_large",
            f"The table has {rows:,} rows and {columns:,} candidates; the limits are {MAX_ROWS:,} rows, "
            f"{MAX_COLUMNS:,} candidates and {MAX_CELLS:,} cells. Use fewer rows, or `exclude` columns.",
        )


def _complete_rows(table: Table, columns: list[str | None], excluded: list[int]) -> tuple[Ints, list[Notice]]:
    complete = included_rows(table, excluded)
    notices = []
    for name in filter(None, columns):
        missing = np.array([label is None for label in table.labels(name)], dtype=bool)
        complete &= ~missing
        if missing.any():
            message = (
                f"'{name}' is missing in row {listing(np.flatnonzero(missing) + 1)}; those rows are left out."
            )
            notices.append(Notice(code="rows_left_out", message=message))
    return np.flatnonzero(complete), notices


def _codes(table: Table, name: str, rows: Ints) -> Ints:
    """A number for each label; −1 where missing."""
    return np.nan_to_num(level_indices(table.labels(name))[1][rows], nan=-1).astype(np.intp)


def _evident_time(
    table: Table, free: list[str], rows: Ints, outcome: PartOutcome, notices: list[Notice]
) -> str | None:
    name = _finest(table, [one for one in free if table.types[one] == "time"], rows, outcome, len(rows))
    if name is not None:
        message = f"'{name}' is taken as the time of each part. If it is not, leave it out (`exclude`)."
        notices.append(Notice(code="time_assumed", message=message))
    return name


def _evident_lots(
    table: Table, free: list[str], rows: Ints, outcome: PartOutcome, notices: list[Notice]
) -> str | None:
    """Parts of a lot resemble each other, so folds that split lots flatter the model."""
    lots = [one for one in free if names_lot(one) and table.types[one] != "time"]
    for named in (list(filter(names_own_lot, lots)), lots):
        if name := _finest(table, named, rows, outcome, len(rows) - 1):
            message = f"'{name}' is taken as the lot of each part. If it is not, leave it out (`exclude`)."
            notices.append(Notice(code="group_assumed", message=message))
            return name
    return None


def _finest(table: Table, names: list[str], rows: Ints, outcome: PartOutcome, most_values: int) -> str | None:
    """Of the columns of labels that have few gaps, the one with the most values."""
    counts = {}
    for name in names:
        codes = _codes(table, name, rows)
        count = len(np.unique(codes[codes >= 0]))
        few_gaps = all(np.mean(codes[members] < 0) <= MOST_GAPS for members in outcome.members)
        measured = table.types[name] == "number" and np.nansum(table.numbers(name) % 1) > 0
        if few_gaps and not measured and 1 < count <= most_values:
            counts[name] = count
    return max(counts, key=counts.__getitem__, default=None)


def _read_outcome(table: Table, spec: OutcomeSpec, rows: Ints, notices: list[Notice]) -> PartOutcome:
    name = table.find(spec.name)
    every = table.labels(name)
    labels = [every[row] for row in rows]
    counts = label_counts(labels)
    holds = f"'{name}' holds {tally(counts)}"
    if len(counts) < 2:
        raise InputError(
            "one_class", f"'{name}' holds only {tally(counts)}. Both good and bad parts are needed."
        )
    if len(counts) == 2 and min(counts.values()) < FEWEST_OF_A_CLASS:
        raise InputError(
            "too_few_parts", f"{holds}: too few, as at least {FEWEST_OF_A_CLASS} of each are needed."
        )
    if len(counts) == 2 or spec.fail is not None or table.types[name] != "number":
        failed, fail, guessed = read_failures(labels, spec.fail, name)
        if guessed and min(counts.values()) > CLEARLY_RARER * len(labels):
            message = f"{holds}. '{fail}' is taken as the failure; if it is not, say which label is (`outcome.fail`)."
            notices.append(Notice(code="fail_label_assumed", message=message))
        return PassFail(name, failed, fail)
    if len(counts) <= 5:
        message = f"{holds}, and is treated as a measured number. Pass or fail needs two labels."
        notices.append(Notice(code="few_outcome_values", message=message))
    return _measured(name, table, rows)


def _measured(name: str, table: Table, rows: Ints) -> MeasuredOutcome:
    y = table.numbers_at_limits(name)[rows]
    if len(y) < FEWEST_MEASURED:
        detail = f"'{name}' has {len(y)} values: too few, as at least {FEWEST_MEASURED} are needed."
        raise InputError("too_few_parts", detail)
    if is_constant(y):
        raise InputError(
            "constant_response", f"'{name}' is {y[0]:g} in every row, so there is nothing to explain."
        )
    return MeasuredOutcome(name, y)
