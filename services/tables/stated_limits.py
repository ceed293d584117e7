"""The specification that a file states in rows above or below its runs."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.services.tables.margins import Cells
from setpoint.services.tables.numbers import Readings
from setpoint.services.tables.options import DecimalMark
from setpoint.services.tables.parsed import RawColumn, StatedLimits
from setpoint.services.tables.spellings import BOUND_SIGNS, BOUND_START, PLUS_MINUS

_MOST_ROWS, _MOST_COLUMNS = 8, 200
_NUMBER = r"[-+−]?[\d.,]*\d"
_RANGE = re.compile(rf"({_NUMBER})\s*(?:\.{{2,3}}|…|[-–~])\s*({_NUMBER})")
_TOLERANCE = re.compile(rf"({_NUMBER})?\s*{PLUS_MINUS}\s*({_NUMBER})\s*(%)?")
_BOUND = re.compile(rf"({BOUND_START})({_NUMBER})")
_UPPER, _LOWER = (
    re.compile(r"(?i)usl|o[gt][gw]|upper.*|.*上限"),
    re.compile(r"(?i)lsl|u[gt][gw]|lower.*|.*下限"),
)
# Control limits describe the process, and say nothing of what is acceptable.
_CONTROL_LIMIT = re.compile(r"(?i)[ul]cl")


def with_stated_limits(
    columns: list[RawColumn], labels: dict[int, str], statistics: Collection[int], runs: Flags
) -> list[RawColumn]:
    """`labels` are those of the rows that are no runs. A limit that could be read two ways is not offered."""
    rows = [
        row for row in sorted(labels) if row not in statistics and not _CONTROL_LIMIT.fullmatch(labels[row])
    ]
    if not 0 < len(rows) <= _MOST_ROWS or len(columns) > _MOST_COLUMNS:
        return columns
    cells = list(map(Cells, columns))
    texts = [one for one, column in zip(cells, columns, strict=True) if column.cells.dtype == pl.String]
    marks = {mark for one in texts for mark in one.readings.marks()}
    mark: DecimalMark = marks.pop() if len(marks) == 1 else "."
    numbers = np.array([one.numbers(mark) for one in cells]).T
    sides = _sides({row: labels[row] for row in rows}, numbers, runs)
    return [
        replace(column, limits=_limits({row: one.text(row) for row in rows}, sides, mark))
        for column, one in zip(columns, cells, strict=True)
    ]


def _sides(labels: dict[int, str], numbers: Floats, runs: Flags) -> dict[int, str]:
    """Which rows of plain numbers hold the `lower` limits, the `upper` ones and the `target`."""
    sides = {row: "lower" for row, label in labels.items() if _LOWER.fullmatch(label.strip(" :："))}
    sides |= {row: "upper" for row, label in labels.items() if _UPPER.fullmatch(label.strip(" :："))}
    shared = np.isfinite(numbers[list(labels)]).all(axis=0) & np.isfinite(numbers[runs]).any(axis=0)
    if len(labels) not in (2, 3) or not shared.any():
        return sides
    rows = sorted(labels, key=lambda row: numbers[row, shared][0])
    ordered = numbers[rows][:, shared]
    first, middle, third = np.nanquantile(numbers[runs][:, shared], [0.25, 0.5, 0.75], axis=0)
    # A nominal value and a bare tolerance also lie either side of the runs, but one of them far away.
    below, above = middle - ordered[0], ordered[-1] - middle
    encloses = (ordered[0] < first) & (ordered[-1] > third) & (below < 10 * above) & (above < 10 * below)
    if (np.diff(ordered, axis=0) >= 0).all() and (sides or encloses.all()):
        return (
            dict.fromkeys(rows, "target") | {rows[0]: "lower", rows[-1]: "upper"} | sides
            if len(sides) != 1
            else sides
        )
    return sides


def _limits(texts: dict[int, str], sides: dict[int, str], mark: DecimalMark) -> StatedLimits | None:
    def number(text: str) -> float:
        return float(Readings.of(pl.Series([text])).values(mark)[0])

    found: dict[str, float] = {}
    for row, text in texts.items():
        if tolerance := _TOLERANCE.fullmatch(text):
            target, width = number(tolerance[1] or texts.get(row - 1, "")), number(tolerance[2])
            width *= abs(target) / 100 if tolerance[3] else 1
            found |= {"lower": target - width, "target": target, "upper": target + width}
        elif bound := _BOUND.fullmatch(text):
            found["upper" if BOUND_SIGNS[bound[1].strip()] in "<≤" else "lower"] = number(bound[2])
        elif span := _RANGE.fullmatch(text):
            found |= {"lower": number(span[1]), "upper": number(span[2])}
        elif text and row in sides:
            found[sides[row]] = number(text)
    limits = {side: float(f"{value:.12g}") for side, value in found.items() if np.isfinite(value)}
    return (
        StatedLimits(**limits)
        if limits and limits.get("lower", -np.inf) < limits.get("upper", np.inf)
        else None
    )
