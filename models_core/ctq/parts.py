"""A table read as parts: their measurements, outcome, lot and time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from setpoint.models_core.ctq.fault_classes import restating_flags
from setpoint.models_core.ctq.folds import FEWEST_FOLDS, most_folds
from setpoint.models_core.ctq.measurements import FEW_LEVELS, MOST_LEVELS, Candidate, Measurement
from setpoint.models_core.ctq.options import CtqOptions
from setpoint.models_core.ctq.outcomes import PartOutcome
from setpoint.models_core.ctq.patterns import Scaled
from setpoint.models_core.ctq.results import DroppedColumn
from setpoint.models_core.ctq.roles import Roles, check_size, is_within_size, read_roles
from setpoint.models_core.ctq.row_order import drifts_down_the_rows
from setpoint.models_core.ctq.scaling import column_map
from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.coding import level_indices
from setpoint.models_core.domain.notices import InputError, Notice, listing, quoted
from setpoint.models_core.domain.table import Table

# With fewer columns, different parts can read alike.
FEWEST_COLUMNS_OF_A_COPY = 10

_WHY_DROPPED = {
    "missing": "more values are missing than is allowed (`max_missing`)",
    "constant": "the value never changes",
    "identifier": "a serial or lot number cannot be a cause. It may serve as the order of making (`time`) or as "
    "the lot (`group`). If it is a measurement, keep it (`keep`)",
    "restates_outcome": "it restates the outcome. If it is known beforehand, keep it (`keep`)",
    "not_numeric": f"it holds times, or text with more than {MOST_LEVELS} levels or too few parts at each. It "
    "may serve as the order of making (`time`) or as the lot (`group`)",
}


@dataclass(frozen=True)
class Parts:
    """Columns are sorted by name, and rows by time, lot and value, so the table's order counts only as a time.

    `lots` counts up from 0; a part without a lot is its own. `times` holds the start of each part's lot.
    """

    measurements: list[Measurement]
    x: Floats
    is_reading: Flags
    scaled: Scaled
    outcome: PartOutcome
    lots: Ints
    times: Floats | None
    roles: Roles
    dropped: list[DroppedColumn]
    notices: list[Notice]


def read_parts(table: Table, options: CtqOptions) -> Parts:
    roles = read_roles(table, options)
    usable, dropped, notices = _screen(table, roles, options)
    check_size(len(roles.rows), sum(candidate.width for candidate in usable))
    measurements, columns = zip(*(pair for one in usable for pair in one.measurements()), strict=True)
    x = np.array(columns).T
    ranks = row_ranks(columns)
    order = np.lexsort([roles.outcome.y, ranks])
    lots = np.empty(len(x), dtype=np.intp)
    lots[order] = _lots(table, roles, ranks[order], len(columns), order, notices)
    moments = _moments(table, roles, options, x, lots, notices)
    starts = _lot_starts(moments, lots)
    order = order[np.lexsort([lots[order], starts[order]])]
    lots = np.cumsum(np.r_[0, np.diff(lots[order]) != 0])
    times = None if moments is None else starts[order]
    notices = [*roles.notices, *notices]
    x, is_reading = x.T.take(order, axis=1).T, np.array([one.level is None for one in measurements])
    scaled = Scaled.of(x, is_reading, options.scale)
    return Parts(
        list(measurements),
        x,
        is_reading,
        scaled,
        roles.outcome.rows(order),
        lots,
        times,
        roles,
        dropped,
        notices,
    )


def row_ranks(columns: Sequence[Floats]) -> Ints:
    """Each row's place among the distinct rows, sorted by the first column, then the second. NaN comes last.

    A column is looked at only where those before it leave a tie, which for measurements is soon nowhere.
    """
    order, is_new = np.arange(len(columns[0])), np.arange(len(columns[0])) == 0
    for column in columns:
        if not len(tied := np.flatnonzero(~(is_new & np.append(is_new[1:], True)))):
            break
        values = np.nan_to_num(column[order[tied]], nan=np.inf)
        within = np.lexsort([values, np.cumsum(is_new[tied])])
        order[tied] = order[tied][within]
        is_new[tied[1:]] |= values[within][1:] != values[within][:-1]
    return (np.cumsum(is_new) - 1)[np.argsort(order)]


def _screen(
    table: Table, roles: Roles, options: CtqOptions
) -> tuple[list[Candidate], list[DroppedColumn], list[Notice]]:
    usable, decisive, reasons = [], [], dict.fromkeys(roles.excluded, "excluded")

    def examine(name: str) -> tuple[Candidate, str | None, bool, bool]:
        candidate, trusted = Candidate.read(table, name, roles.rows), name in roles.kept
        fault = candidate.fault(roles.outcome, options, trusted)
        restates, decides = (False, False) if fault or trusted else candidate.resemblance(roles.outcome)
        return candidate, fault, restates, decides

    for candidate, fault, restates, decides in column_map(examine, roles.candidates, len(roles.rows)):
        name = candidate.name
        if fault or restates:
            reasons[name] = fault or "restates_outcome"
        else:
            usable.append(candidate)
            decisive += [name] * bool(decides)
    flags = {
        one.name: flag for one in usable if one.name not in roles.kept and (flag := one.flag()) is not None
    }
    together = restating_flags(flags, roles.outcome)
    reasons |= dict.fromkeys(_too_wide(usable, len(roles.rows)), "not_numeric")
    notices = _dropped_notices(reasons)
    if together:
        message = (
            f"Dropped {quoted(sorted(together), 20)}: together they restate the outcome, as a column for each "
            "kind of fault does. If they are known beforehand, keep them (`keep`)."
        )
        notices.append(Notice(code="dropped_restates_outcome", message=message))
    reasons |= dict.fromkeys(together, "restates_outcome")
    usable = [candidate for candidate in usable if candidate.name not in reasons]
    decisive = [name for name in decisive if name not in reasons]
    if not usable:
        why = " ".join(notice.message for notice in notices)
        raise InputError(
            "no_usable_columns", f"No column is left that could explain the outcome. {why}".strip()
        )
    if decisive:
        message = (
            f"{quoted(decisive)} alone all but decides the outcome. "
            "If it is measured afterwards, or the outcome is computed from it, leave it out (`exclude`)."
        )
        notices.append(Notice(code="decides_outcome", message=message))
    return usable, [DroppedColumn(name=name, reason=reasons[name]) for name in sorted(reasons)], notices


def _too_wide(usable: list[Candidate], rows: int) -> list[str]:
    """The columns of many levels that must go for the table to stay within its limits, widest first."""
    width, names = sum(candidate.width for candidate in usable), []
    for candidate in sorted(usable, key=lambda candidate: -candidate.width):
        if len(candidate.levels) > FEW_LEVELS and not is_within_size(rows, width):
            width -= candidate.width
            names.append(candidate.name)
    return names


def _dropped_notices(reasons: dict[str, str]) -> list[Notice]:
    return [
        Notice(code=f"dropped_{reason}", message=f"Dropped {quoted(names)}: {why}.")
        for reason, why in _WHY_DROPPED.items()
        if (names := [name for name, found in reasons.items() if found == reason])
    ]


def _lots(table: Table, roles: Roles, copies: Ints, width: int, order: Ints, notices: list[Notice]) -> Ints:
    """In `order`. Copies of a row count as a lot, as one in training would give away the other."""
    if roles.group is not None:
        return level_indices(table.labels(roles.group))[1][roles.rows[order]].astype(np.intp)
    repeated = [lot for lot, count in Counter(copies.tolist()).items() if count > 1]
    enough = most_folds(roles.outcome.rows(order), copies) >= FEWEST_FOLDS
    if not (repeated and enough and width >= FEWEST_COLUMNS_OF_A_COPY):
        return np.arange(len(order))
    rows = listing(np.sort(roles.rows[order][np.isin(copies, repeated)]) + 1)
    message = (
        f"Rows {rows} have copies with the same measurements. They count once, and are never tested "
        "against each other."
    )
    notices.append(Notice(code="repeated_rows", message=message))
    return copies


def _moments(
    table: Table, roles: Roles, options: CtqOptions, x: Floats, lots: Ints, notices: list[Notice]
) -> Ints | None:
    """Each row's place in time, if that is known."""
    if roles.time is not None:
        return np.unique(table.values[roles.time][roles.rows], return_inverse=True)[1]
    if options.drift is None and drifts_down_the_rows(roles.outcome.y.astype(float), x, lots):
        message = (
            "Neighbouring rows have like outcomes, so the rows are taken to be in the order of making. "
            "If they are not, turn that off (`drift: false`)."
        )
        notices.append(Notice(code="drift_found", message=message))
    elif not options.drift:
        return None
    return np.arange(len(x))


def _lot_starts(ranks: Ints | None, lots: Ints) -> Floats:
    if ranks is None:
        return np.zeros(len(lots))
    starts = np.full(lots.max() + 1, np.inf)
    np.minimum.at(starts, lots, ranks)
    return starts[lots]
