"""A response's cells as they were recorded: exact values, bounds such as <0.05, verdicts and counts."""

from dataclasses import dataclass, replace

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.notices import InputError, Notice, listing
from setpoint.models_core.domain.pass_fail import is_two_valued, is_verdict, names_passes, read_failures
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.table import Table


@dataclass(frozen=True)
class Observations:
    """Arrays of one shape, NaN where missing. Each value lies from `lower` to `upper`, which are equal if it is exact.

    For pass or fail they hold the share of failures among `trials` parts. `pass_label` is what the good ones said.
    """

    lower: Floats
    upper: Floats
    trials: Floats
    pass_label: str | None = None

    @classmethod
    def exact(cls, values: Floats) -> "Observations":
        return cls(values, values, np.ones(values.shape))

    @property
    def values(self) -> Floats:
        """A bound stands at its limit."""
        return np.where(np.isfinite(self.lower), self.lower, self.upper)

    @property
    def inexact(self) -> Flags:
        return self.lower < self.upper

    def at(self, index: Ints | Flags | tuple[Ints, Ints]) -> "Observations":
        return Observations(self.lower[index], self.upper[index], self.trials[index], self.pass_label)


def columns_of(spec: ResponseSpec) -> list[str]:
    return spec.columns or [spec.name]


def read_observations(
    table: Table, spec: ResponseSpec, included: Flags
) -> tuple[ResponseSpec, Observations, list[Notice]]:
    """By (row, replicate). The spec that comes back says whether the response is pass or fail, and which label fails.

    Rows that are not `included` come back as missing, whatever they hold.
    """
    if not included.all():
        table = _blanked(table, [*columns_of(spec), *filter(None, [spec.out_of])], included)
    if spec.out_of is not None:
        passes = _counts_passes(spec)
        message = (
            f"'{spec.name}' is read as the parts that passed. If it counts failures, say so (`fail: 1`)."
        )
        said = [Notice(code="type_found", message=message)] if passes and spec.fail is None else []
        found = _failures_out_of(table, spec, spec.out_of)
        found = Observations(1 - found.lower, 1 - found.upper, found.trials) if passes else found
        return spec.as_pass_fail("0" if passes else spec.fail), found, said + _unused_limits(spec)
    if spec.is_pass_fail or (spec.type is None and _holds_verdicts(table, spec)):
        return _verdicts(table, spec)
    lower, upper = np.stack([table.intervals(name) for name in columns_of(spec)], axis=2)
    found = Observations(lower, upper, np.ones(lower.shape))
    if spec.type == "count":
        require_counts(found, spec.name)
    return spec, found, []


def _blanked(table: Table, names: list[str], included: Flags) -> Table:
    values = {
        column: np.where(included, table.values[column], np.nan if table.types[column] == "number" else None)  # type: ignore[arg-type]
        for column in map(table.find, names)
    }
    signs = {name: np.where(included, table.signs[name], None) for name in values if name in table.signs}  # type: ignore[call-overload]
    return Table({name: table.types[name] for name in values}, values, table.row_count, signs)


def require_counts(observations: Observations, name: str) -> None:
    values = observations.values
    if (bad := (values < 0) | (values % 1 > 0) | observations.inexact).any():
        raise InputError(
            "not_a_count",
            f"'{name}' needs whole numbers from 0 up, but row {listing(np.unique(bad.nonzero()[0]) + 1)} holds "
            "something else. Correct it, or use `type: measurement`.",
        )


def _holds_verdicts(table: Table, spec: ResponseSpec) -> bool:
    names = columns_of(spec)
    if all(table.types[table.find(name)] == "number" for name in names):
        # A limit that allows one, with nothing else asked, is that of a count.
        if (
            spec.upper is not None
            and spec.goal is None
            and (spec.upper > 1 or (spec.upper == 1 and spec.lower is None))
        ):
            return False
        values = np.concatenate([np.concatenate(table.intervals(name)) for name in names])
        present = values[~np.isnan(values)]
        return bool(((present == 0) | (present == 1)).all()) and present.sum() not in (0, len(present))
    labels = _labels(table, spec)
    distinct = {label for label in labels if label is not None}
    return is_two_valued(labels) or (bool(distinct) and all(map(is_verdict, distinct)))


def _labels(table: Table, spec: ResponseSpec) -> list[str | None]:
    return [label for name in columns_of(spec) for label in table.labels(name)]


def _verdicts(table: Table, spec: ResponseSpec) -> tuple[ResponseSpec, Observations, list[Notice]]:
    labels = _labels(table, spec)
    binary = set(labels) <= {"0", "1", None}
    stated = spec.fail if spec.fail is not None or not binary else _failure_by_wishes(spec)
    failed, fail, guessed = read_failures(labels, stated, spec.name)
    reason = ", since that is the rarer. If that is wrong, name the failing label (`fail`)" if guessed else ""
    message = f"'{spec.name}' is read as pass or fail, and '{fail}' as the failure{reason}."
    found = [Notice(code="type_found", message=message)] if spec.type is None or stated is None else []
    passing = next((label for label, verdict in zip(labels, failed, strict=True) if verdict == 0), None)
    observations = replace(Observations.exact(failed.reshape(-1, table.row_count).T), pass_label=passing)
    return spec.as_pass_fail(fail), observations, found + ([] if binary else _unused_limits(spec))


def _failure_by_wishes(spec: ResponseSpec) -> str | None:
    """On 0 and 1, a limit, goal or target says which is good."""
    good = [
        value
        for value in (0, 1)
        if (spec.lower is None or value >= spec.lower) and (spec.upper is None or value <= spec.upper)
    ]
    if len(good) == 1:
        return str(1 - good[0])
    if spec.goal in ("maximize", "minimize"):
        return "0" if spec.goal == "maximize" else "1"
    return None if spec.target is None else "0" if spec.target > 0.5 else "1"


def _unused_limits(spec: ResponseSpec) -> list[Notice]:
    message = f"'{spec.name}' is pass or fail, so a good part is one that passes. Its limits are not used."
    return (
        [] if spec.lower is None and spec.upper is None else [Notice(code="limits_unused", message=message)]
    )


def _counts_passes(spec: ResponseSpec) -> bool:
    """Nobody asks for more failures."""
    if spec.fail is not None or spec.goal in ("maximize", "minimize"):
        return spec.fail == "0" if spec.fail else spec.goal == "maximize"
    return (bool(spec.lower) and spec.upper is None) or names_passes(spec.name)


def _failures_out_of(table: Table, spec: ResponseSpec, out_of: str) -> Observations:
    failures = np.column_stack([table.numbers(name) for name in columns_of(spec)])
    trials = np.broadcast_to(table.numbers(out_of)[:, None], failures.shape)
    require_counts(Observations.exact(failures), spec.name)
    require_counts(Observations.exact(trials), out_of)
    if (beyond := (failures > trials).any(axis=1)).any():
        raise InputError(
            "too_many_failures",
            f"'{spec.name}' has more failures than '{out_of}' has parts in row {listing(np.flatnonzero(beyond) + 1)}.",
        )
    if (unknown := (np.isnan(trials) & ~np.isnan(failures)).any(axis=1)).any():
        raise InputError(
            "missing_parts",
            f"'{spec.name}' has a count in row {listing(np.flatnonzero(unknown) + 1)}, but '{out_of}' does not say "
            "out of how many. Fill that in, or clear the count.",
        )
    shares = failures / np.where(trials > 0, trials, np.nan)
    return Observations(shares, shares, trials)
