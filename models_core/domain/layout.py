"""How a table's rows were made: the lots, set-ups and order in time along which they may share an error.

These are candidates. Each response's evidence decides which of them count.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.coding import level_indices
from setpoint.models_core.domain.notices import InputError, Notice
from setpoint.models_core.domain.sample import Sample, group_rows
from setpoint.models_core.domain.shared_error import RandomEffect
from setpoint.models_core.domain.spec import ExcludedRows, Name, Spec
from setpoint.models_core.domain.table import Table

SET_UP, DRIFT, PART = "set_up", "drift", "part"
# The Bayes factor that a candidate needs. The less there is to suggest it, the more the data must.
STATED, NAMED, REPLICATED, TIMED, UNNAMED = 0.0, 0.2, 1.5, 5.0, 20.0
MOST_GROUPS = 4
MOST_COLUMNS_SEARCHED, MOST_CANDIDATES = 300, 8
LEAST_HISTORY, MOST_DESIGN_LEVELS = 40, 7
# Settings that nearly coincide differ by less than this share of the variance between set-ups.
WITHIN_SET_UP = 0.03

_NUMBERED = r"(id|no|nr|num|number|nummer|code|name|号)?"
_LOT_NAME = re.compile(
    r"(raw|material|resin|production)?(lot|batch|charge|los|heat|melt|coil|roll|wafer|block|(whole)?plot|wp|day|date"
    r"|week|shift|operator|campaign|setup|group|subgroup|tag|datum|schicht|批次?|日期)s?" + _NUMBERED
)
_ORDER_NAME = re.compile(
    r"(run(order)?|order|seq(uence)?|timestamp|datetime|date|lauf|reihenfolge|序|运行序)" + _NUMBERED
)
# Each of these may as well be a setting, so it orders the rows only if it rises down the table.
_CLOCK_NAME = re.compile(r"t|time|hour|minute|day|part|shot|cycle|serial|zeit|时间")


GroupColumns = Annotated[
    list[Name],
    Field(max_length=MOST_GROUPS),
    BeforeValidator(lambda names: [names] if isinstance(names, str) else names),
]


class RowOptions(Spec):
    """What a request says about its rows."""

    block: Name | None = Field(
        None, description="A column of blocks, such as days. The answer allows for a new block."
    )
    group: GroupColumns | None = Field(
        None,
        description="Columns such as lot or wafer, whose parts shift together; the largest unit first. Default: "
        "found from the data. An empty list for none.",
        examples=[["lot", "wafer"]],
    )
    time: Name | None = Field(None, description="The column that orders the rows. Default: found.")
    drift: bool | None = Field(
        None,
        description="Whether the process may drift in time (`time`), or else down the rows. Default: found from "
        "the data.",
    )
    exclude_rows: ExcludedRows = Field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*filter(None, [self.block]), *(self.group or ())]))


@dataclass(frozen=True)
class Source:
    """A random effect that counts if its Bayes factor reaches `needed`. A drift's `along` names its axis."""

    effect: RandomEffect
    needed: float
    along: str | None = None

    @property
    def stated(self) -> bool:
        return self.needed == STATED

    def rows(self, keep: Ints | Flags) -> "Source":
        return replace(self, effect=self.effect.rows(keep))


@dataclass(frozen=True)
class Layout:
    """`history` says that the rows are production data, not a designed experiment."""

    sources: list[Source]
    history: bool
    notices: list[Notice]


def read_layout(
    table: Table, options: RowOptions, rows: Ints, u: Floats, values: Floats, taken: Sequence[str]
) -> Layout:
    """For the table's `rows`, in rising order: their settings `u` in the unit cube, and `values` (rows, responses).

    `taken` are the columns that have a role.
    """
    history = _is_history(u)
    named = {table.find(name) for name in (*taken, *options.columns)}
    spare = [name for name in table.names if name not in named]
    drifts = [] if options.drift is False else _drifts(table, options, rows, spare, history, u, values)
    sources = list(_stated_groups(table, options, rows))
    notices = [*_unused_groups(sources, len(rows))]
    if options.group is None:
        sources += list(_found_groups(table, rows, spare, values))[:MOST_CANDIDATES]
    if options.group != []:
        sources += _set_ups(
            u, np.argsort(drifts[-1].effect.levels, kind="stable") if drifts and history else None
        )
    distinct = {_codes(each.effect.levels).tobytes(): each for each in reversed(sources)}
    groups = [each for each in reversed(distinct.values()) if 1 < each.effect.level_count < len(rows)]
    return Layout([*groups, *drifts], history, notices)


def _unused_groups(stated: list[Source], row_count: int) -> Iterator[Notice]:
    for effect in (source.effect for source in stated):
        if effect.level_count == 1:
            message = (
                f"Every row has the same '{effect.name}', so nothing shows how much one '{effect.name}' differs from "
                "the next. The figures hold for this one only; add runs from others."
            )
        elif effect.level_count == row_count:
            message = (
                f"Every row has its own '{effect.name}', so the differences between them count as part of "
                "the noise."
            )
        else:
            continue
        yield Notice(code="group_unused", message=message)


def _is_history(u: Floats) -> bool:
    """Designs have few levels, or spread each factor evenly over its range, as a Latin hypercube does."""
    if len(u) < LEAST_HISTORY:
        return False
    levels = [values for column in u.T if len(values := np.unique(column)) > MOST_DESIGN_LEVELS]
    if not levels:
        held = (u[1:] == u[:-1]).all(axis=1).mean()
        return len(u) >= 5 * LEAST_HISTORY and 0.8 < held < 1 - 1.5 * len(group_rows(u)[0]) / len(u)
    return any(np.abs(values - np.linspace(0, 1, len(values))).max() > 2 / len(values) for values in levels)


def _codes(*keys: Ints | Floats) -> Ints:
    """Each row's combination of keys, numbered in order of appearance."""
    combined = np.zeros(len(keys[0]), dtype=np.intp)
    for key in keys:
        own = np.unique(key, return_inverse=True, equal_nan=False)[1]
        _, first, combined = np.unique(
            combined * (own.max() + 1) + own, return_index=True, return_inverse=True
        )
    return np.argsort(np.argsort(first))[combined]


def column_codes(table: Table, name: str, rows: Ints) -> Ints:
    """A row without a label is a group of its own. Beside a single label, such rows are the other group."""
    column = table.find(name)
    cells = level_indices(table.labels(name))[1] if table.types[column] == "text" else table.values[column]
    cells = cells[rows]
    blank = np.isnan(cells)
    return _codes(blank.astype(np.intp) if len(np.unique(cells[~blank])) == 1 else cells)


def _stated_groups(table: Table, options: RowOptions, rows: Ints) -> Iterator[Source]:
    if options.block is not None and options.block not in (options.group or ()):
        yield Source(
            RandomEffect(table.find(options.block), column_codes(table, options.block, rows)), STATED
        )
    outer = np.zeros(len(rows), dtype=np.intp)
    for name in options.group or ():
        outer = _codes(outer, column_codes(table, name, rows))
        yield Source(RandomEffect(table.find(name), outer), STATED)


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _found_groups(table: Table, rows: Ints, spare: list[str], values: Floats) -> Iterator[Source]:
    named = [name for name in spare if _LOT_NAME.fullmatch(_bare(name))]
    for name in dict.fromkeys(named + spare[:MOST_COLUMNS_SEARCHED]):
        cells = table.values[name][rows]
        stretches = np.cumsum(np.r_[0, cells[1:] != cells[:-1]])
        unbroken = 2 <= stretches[-1] < 0.4 * len(rows)
        if name not in named and not unbroken:
            continue
        codes = column_codes(table, name, rows)
        # A label that comes back, as a shift's or a wafer's does, may stand for a new group each time.
        for levels in [codes, stretches] if unbroken else [codes]:
            if levels.max() < 0.7 * len(rows) and (
                name in named or (levels.max() > 1 and not _bins(codes, values))
            ):
                yield Source(
                    RandomEffect(name, levels), NAMED if name in named and levels is codes else UNNAMED
                )


def _bins(levels: Ints, values: Floats) -> bool:
    """Whether the groups merely cut a response into classes, as grades do."""
    for column in values.T:
        present = ~np.isnan(column)
        own = levels[present]
        means = np.bincount(own, column[present]) / np.maximum(np.bincount(own), 1)
        in_order = means[own[np.lexsort([means[own], column[present]])]]
        if np.count_nonzero(np.diff(in_order)) < len(np.unique(own)) + 0.05 * len(own):
            return True
    return False


def _set_ups(u: Floats, in_time: Ints | None) -> list[Source]:
    """Rows whose settings coincide, or nearly. In history, a setting that comes back is a new set-up."""
    exact = group_rows(u)[1]
    found = [Source(RandomEffect(SET_UP, exact), REPLICATED)] if np.mean(np.bincount(exact) > 1) > 0.5 else []
    if in_time is not None:
        steps = np.linalg.norm(np.diff(u[in_time], axis=0), axis=1)
        near = np.cumsum(np.r_[0, steps > 3.5 * np.median(steps) + 1e-9])[np.argsort(in_time)]
        if _are_set_ups(u, near):
            return [Source(RandomEffect(SET_UP, near), REPLICATED), *found]
    if not found and len(u) >= LEAST_HISTORY and _are_set_ups(u, near := _clusters(u)):
        return [Source(RandomEffect(SET_UP, near), REPLICATED)]
    return found


def _clusters(u: Floats) -> Ints:
    """Chains of near neighbours, among a sample of the rows; every row joins the nearest of those."""
    seeds = u[np.lexsort(np.round([u.sum(axis=1), (u**2).sum(axis=1)], 9))[:: 1 + len(u) // 1000]]
    squares = (seeds**2).sum(axis=1)
    distances = -2 * seeds @ seeds.T
    distances += squares
    distances += squares[:, None]
    np.fill_diagonal(distances, np.inf)
    nearest = np.median(distances.min(axis=1))
    if nearest > WITHIN_SET_UP * u.var(axis=0).sum():
        return np.arange(len(u))
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    labels = connected_components(csr_array(distances <= 16 * nearest + 1e-12), directed=False)[1]
    return _codes(labels[KDTree(seeds).query(u)[1]]) if labels.max() > 2 else np.arange(len(u))


def _are_set_ups(u: Floats, levels: Ints) -> bool:
    if not 4 <= levels.max() + 1 <= len(u) / 2:
        return False
    return bool(np.mean((u - _group_means(u, levels)) ** 2) < WITHIN_SET_UP * u.var(axis=0).mean())


def _group_means(x: Floats, levels: Ints) -> Floats:
    return np.column_stack([np.bincount(levels, column) / np.bincount(levels) for column in x.T])[levels]


def at_set_points(sample: Sample) -> Sample:
    """Where a group's settings only scatter about one set point, its mean stands for them.

    The scatter is likely to be in the readings. It would then pass for proof that the settings do nothing.
    """
    x = sample.x.copy()
    for effect in sorted(sample.shared, key=lambda each: each.level_count):
        if effect.times is None and 4 <= effect.level_count <= len(sample) / 2:
            # Each factor on its own: one may be set for each lot, while another is varied within it.
            means = _group_means(sample.x, effect.levels)
            held = np.mean((sample.x - means) ** 2, axis=0) < WITHIN_SET_UP * sample.x.var(axis=0)
            held &= ~sample.space.categorical & (np.abs(sample.x - means).max(axis=0) > 1e-9)
            x[:, held] = means[:, held]
    return sample if np.array_equal(x, sample.x) else replace(sample, x=x)


def _drifts(
    table: Table, options: RowOptions, rows: Ints, spare: list[str], history: bool, u: Floats, values: Floats
) -> list[Source]:
    """Along a time column, and down the rows: a found column may be an expiry date or an order's number."""
    as_made = bool(options.drift) or (history and _may_be_as_made(u, values))
    name = options.time or next((each for each in spare if _orders_rows(table, each, rows)), None)
    axes: dict[str | None, Floats] = {}
    if name is not None:
        times = _times(table, name, rows)
        axes[table.find(name)] = _untied(times) if as_made and _is_sorted(times) else times
    if as_made and (name is None or not (options.time or options.drift or _is_sorted(times))):
        axes[None] = rows.astype(float)
    drifts = []
    for along, times in axes.items():
        distinct, levels = np.unique(times, return_inverse=True)
        if len(distinct) >= 6:
            effect = RandomEffect(
                DRIFT, levels, times=(distinct - distinct[0]) / np.median(np.diff(distinct))
            )
            drifts.append(Source(effect, STATED if options.drift else TIMED if along else UNNAMED, along))
    return drifts


def _may_be_as_made(u: Floats, values: Floats) -> bool:
    """Rows that are sorted by a column are not in order of time, unless it is a factor that rises with time, as wear
    does. The other factors then still wander from row to row.
    """
    if any(map(_is_sorted, values.T)):
        return False
    rising = np.array([_is_sorted(column) for column in u.T])
    if not rising.any():
        return True
    trend = np.column_stack([np.ones(len(u)), u[:, rising]])
    rest = u[:, ~rising] - trend @ np.linalg.lstsq(trend, u[:, ~rising], rcond=None)[0]
    return bool(((rest[1:] * rest[:-1]).sum(axis=0) > 0.5 * (rest**2).sum(axis=0) + 1e-9).any())


def _untied(times: Floats) -> Floats:
    """Sorted times that tie, as dates do, spread in the rows' order over the step to the next one."""
    distinct, first, levels, counts = np.unique(
        times, return_index=True, return_inverse=True, return_counts=True
    )
    shares = (np.arange(len(times)) - first[levels]) / counts[levels]
    return times + np.sign(times[-1] - times[0]) * np.diff(distinct).min() * shares


def _orders_rows(table: Table, name: str, rows: Ints) -> bool:
    kind, bare = table.types[name], _bare(name)
    if kind == "text" or not (kind == "time" or _ORDER_NAME.fullmatch(bare) or _CLOCK_NAME.fullmatch(bare)):
        return False
    cells = table.values[name][rows]
    if np.isnan(cells).mean() > 0.1:
        return False
    return kind == "time" or bool(_ORDER_NAME.fullmatch(bare)) or bool((np.diff(cells) > 0).all())


def _times(table: Table, name: str, rows: Ints) -> Floats:
    """A missing time is taken from the rows around it."""
    column = table.find(name)
    if table.types[column] == "text":
        raise InputError("not_numeric", f"Column '{column}' holds text, where times or numbers are needed.")
    cells = table.values[column][rows]
    if not (known := ~np.isnan(cells)).any():
        raise InputError(
            "missing_time", f"'{column}' is missing in every row. Fill it in, or leave `time` out."
        )
    return np.interp(rows, rows[known], (cells[known] - cells[known].min()).astype(float))


def _is_sorted(column: Floats) -> bool:
    """A value that only ever rises or only ever falls."""
    steps = np.diff(column[~np.isnan(column)])
    return bool(steps.any()) and bool((steps >= 0).all() or (steps <= 0).all())
