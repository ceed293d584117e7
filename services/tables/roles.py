"""Describes each column, and suggests its part in an analysis."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from setpoint.models_core.domain.factors import MAX_LEVELS
from setpoint.models_core.domain.mixture import components_among
from setpoint.models_core.domain.pass_fail import is_two_valued, is_verdict
from setpoint.services.tables.bounds import bound_count, has_bounds, shown, without_signs
from setpoint.services.tables.frames import type_of
from setpoint.services.tables.parsed import Column, Role, StatedLimits
from setpoint.services.tables.spellings import unit_in_name

_BLOCK = re.compile(r"(?i)blocks?|blk|区组")
_BOOKKEEPING = re.compile(
    r"(?i)(std|standard|run)[ ._]?(r?order|roder|no\.?|number)|runs?|order"
    r"|(pt|point)[ ._]?type|center[ ._]?pt|whole[ ._]?plots?"
    r"|pattern|type|id|index|row|no\.?|nr\.?|#|obs|trial|serial.*|sample|lot|rep(licate)?|notes?|comments?|remarks?"
    r"|.*[ ._]id|unnamed: \d+|.*(序号|编号)|备注"
)
_RESPONSE = re.compile(
    r"(?i)y[ _]?\d*|.*(yield|response|result|outcome|defect|scrap|收率|转化率).*|fail(ed)?|pass(ed)?"
)
_ROWS_JUDGED = 200
_MOST_LEVELS = 7
# An experiment has few columns; in a plant's log, nearly every one is a possible cause.
_WIDEST_EXPERIMENT = 40
# With fewer rows, a table with many measured columns is more likely an experiment than a log.
_SHORTEST_LOG = 30
_MOST_DESIGN_CORRELATION = 0.3
_MOST_LATER_MEASUREMENTS = 12


def describe(
    frame: pl.DataFrame,
    units: Mapping[str, str | None],
    limits: Mapping[str, StatedLimits | None],
    known: Mapping[str, Role] = {},
) -> list[Column]:
    """The `known` roles are a plan's, or those of earlier rows."""
    roles = [known.get(name, role) for name, role in zip(frame.columns, _roles(frame), strict=True)]
    return [
        _column(cells, role, units.get(cells.name), limits.get(cells.name))
        for cells, role in zip(frame, roles, strict=True)
    ]


def is_bookkeeping(name: str) -> bool:
    return _BOOKKEEPING.fullmatch(name) is not None


def _column(cells: pl.Series, role: Role, unit: str | None, limits: StatedLimits | None) -> Column:
    kind, name, numbers = type_of(cells.dtype), cells.name, without_signs(cells)
    low, high = (numbers.min(), numbers.max()) if kind == "number" else (None, None)
    return Column.model_validate(
        {"name": name, "type": kind, "missing": cells.null_count(), "role": role}
        | {"unit": unit or unit_in_name(name), "bounds": bound_count(cells), "low": low, "high": high}
        | {"limits": limits if kind == "number" else None, "levels": _few_labels(cells)}
    )


def _few_labels(cells: pl.Series) -> list[str]:
    if cells.dtype != pl.String or cells.head(_ROWS_JUDGED).n_unique() > MAX_LEVELS:
        return []
    labels = cells.alias("").drop_nulls().unique()
    return sorted(labels) if len(labels) <= MAX_LEVELS and labels.str.len_chars().le(500).all() else []


def _roles(frame: pl.DataFrame) -> list[Role]:
    named = [_role_by_name(cells) for cells in frame]
    if frame.width > _WIDEST_EXPERIMENT:
        later = _after_the_outcome(frame, named)
        return [role or ("response" if at in later else "factor") for at, role in enumerate(named)]
    if any(cells.dtype.is_temporal() for cells in frame):
        named = [
            role or ("bookkeeping" if _holds_lots(cells) else None)
            for cells, role in zip(frame, named, strict=True)
        ]
    # Polars takes a name such as ^a$ for a pattern, so the values go without theirs.
    sample = frame.head(_ROWS_JUDGED)
    spread = frame.gather_every(1 + frame.height // (10 * _ROWS_JUDGED))
    roles = [role or _role_by_values(cells.alias("")) for cells, role in zip(sample, named, strict=True)]
    unnamed = [at for at, role in enumerate(roles) if named[at] is None and role != "bookkeeping"]
    if "factor" not in roles:
        inputs = _replicated(sample, unnamed) or _inputs(unnamed, named)
    else:
        inputs = _inputs(unnamed, named) if _is_log(spread, unnamed, roles) else []
    later = _after_the_outcome(frame, named) if inputs else []
    for at in unnamed:
        roles[at] = "response" if at in later else "factor" if at in inputs else roles[at]
    # A mixture's amounts seldom keep to a few levels. Measured shares sum to a constant too, but come last.
    blend = _components(sample, unnamed)
    if len(blend) > 2 and (blend[0] == unnamed[0] or any(roles[at] == "factor" for at in blend)):
        roles = ["factor" if at in blend else role for at, role in enumerate(roles)]
    if "response" not in roles and len(unnamed) > 1:
        roles[unnamed[-1]] = "response"
    return roles


def _is_log(rows: pl.DataFrame, columns: list[int], roles: list[Role]) -> bool:
    """A log may have a shift or a machine among its readings. A design's factors come first, and are crossed."""
    stepped = [at for at in columns if roles[at] == "factor"]
    measured = [at for at in columns if roles[at] == "response"]
    if rows.height < _SHORTEST_LOG or len(measured) < 3:
        return False
    settings = [rows.to_series(at).alias("") for at in stepped]
    numbers = [cells for cells in settings if cells.dtype.is_float()]
    if stepped[-1] > measured[0] or any(cells.n_unique() > 2 * _MOST_LEVELS for cells in numbers):
        return len(measured) > len(stepped)
    if len(measured) <= len(stepped) + 1:
        return False
    if len(numbers) < 2:
        return len(measured) > 2 * len(stepped) + 1
    codes = np.column_stack([cells.rank("dense").fill_null(0).to_numpy() for cells in numbers])
    return bool(np.abs(np.triu(np.corrcoef(codes.T), 1)).max() > _MOST_DESIGN_CORRELATION)


def _inputs(columns: list[int], named: list[Role | None]) -> list[int]:
    """In a log or a space-filling design, the outcomes come last, unless their names say which they are."""
    return columns if "response" in named else columns[:-1]


def _after_the_outcome(frame: pl.DataFrame, named: list[Role | None]) -> list[int]:
    """The few numbers that follow a log's verdict were measured on the part. A log may also open with its verdict."""
    outcomes = [at for at, role in enumerate(named) if role == "response"]
    if not outcomes:
        return []
    verdict = next((at for at in outcomes if frame.to_series(at).drop_nulls().n_unique() <= 2), outcomes[-1])
    numbers = [
        at for at, dtype in enumerate(frame.dtypes) if named[at] is None and type_of(dtype) == "number"
    ]
    later = [at for at in numbers if at > verdict]
    earlier = len(numbers) - len(later)
    if earlier < 2 or len(later) > min(2 * earlier, _MOST_LATER_MEASUREMENTS):
        return []
    return [at for at in later if not _is_evenly_used(frame.to_series(at).alias("").drop_nulls())]


def _is_evenly_used(cells: pl.Series) -> bool:
    """As the numbers of shifts or cavities are, and grades and counts are not."""
    if has_bounds(cells) or not 0 < cells.n_unique() <= _MOST_LEVELS:
        return False
    counts = cells.unique_counts().to_numpy()
    return bool(counts.max() <= 2 * counts.min())


def _components(sample: pl.DataFrame, columns: list[int]) -> list[int]:
    numbers = {str(at): sample.to_series(at) for at in columns}
    complete = {
        key: cells.to_numpy().astype(float)
        for key, cells in numbers.items()
        if cells.dtype.is_numeric() and not cells.null_count() and cells.n_unique() > 1
    }
    return [
        int(key)
        for key in components_among({key: own for key, own in complete.items() if np.abs(own).max() < 1e100})
    ]


def _replicated(sample: pl.DataFrame, columns: list[int]) -> list[int]:
    """The first of `columns`, as far as whole runs repeat in them; none if no runs do."""
    rows = [[row[at] for at in columns] for row in shown(sample).rows()]
    distinct = [len({tuple(row[:width]) for row in rows}) for width in range(len(columns))]
    # By chance, rounded readings repeat too; but each further column then parts more of them.
    widths = [w for w in range(2, len(columns)) if distinct[w - 1] == distinct[w] <= 0.8 * len(rows)]
    return columns[: max(widths, default=0)]


def _role_by_name(cells: pl.Series) -> Role | None:
    if _BLOCK.fullmatch(cells.name):
        return "block" if cells.n_unique() > 1 else "bookkeeping"
    if cells.dtype.is_temporal() or is_bookkeeping(cells.name):
        return "bookkeeping"
    return "response" if _RESPONSE.fullmatch(cells.name) or _holds_verdicts(cells) else None


def _holds_lots(cells: pl.Series) -> bool:
    """Many labels that follow each other and never come back, so that none can be chosen again."""
    return cells.dtype == pl.String and _MOST_LEVELS < cells.n_unique() == len(cells.alias("").rle())


def _holds_verdicts(cells: pl.Series) -> bool:
    """Such as OK and NG, under any name."""
    labels = _few_labels(cells)
    return is_two_valued(labels) and all(map(is_verdict, labels))


def _role_by_values(cells: pl.Series) -> Role:
    """A factor is set to a few levels again and again; a response is measured, and seldom repeats."""
    values = cells.drop_nulls()
    count, levels = len(values), values.n_unique()
    if count == 0 or has_bounds(cells):
        return "response"
    if levels == 1 and count > 1:
        return "bookkeeping"
    if cells.dtype == pl.String:
        return "factor" if 2 * levels <= count else "bookkeeping"
    if count > 4 and np.array_equal(values.sort(), np.arange(1, count + 1)):
        return "bookkeeping"
    return "factor" if levels <= _MOST_LEVELS and 1.7 * levels <= count else "response"
