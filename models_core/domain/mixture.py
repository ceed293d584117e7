"""Components that sum to a constant, and how they are found among a table's columns."""

from collections.abc import Sequence

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import InputError, Notice, listing, quoted
from setpoint.models_core.domain.spec import Stored
from setpoint.models_core.domain.table import Table
from setpoint.models_core.domain.units import can_be_added

# A recipe may miss its total by this share, as three thirds typed 0.33 do.
TYPING = 0.0101
# In finding a mixture, the sum must also be steady beside the components' own ranges.
STEADY = 0.05
# Amounts logged as weighed may miss their total by so many sds of their sum, and by this share at most.
WEIGHING_SDS, WEIGHING = 6, 0.1
# The most that their sum may vary, as a share of what free amounts would give: for three shares or more of
# 1 or 100, and otherwise.
STEADY_SHARES, STEADY_AMOUNTS = 0.4, 0.03
# If this share of at least so many recipes have one sum, the others are mistyped.
MOSTLY, LEAST_RECIPES = 0.8, 7
MOST_COLUMNS, MOST_ROWS = 150, 1000


class Mixture(Stored):
    """The factors `components` sum to `total`; or to at most that, if columns that are not factors hold the `rest`.

    A recipe may miss the total by the share `tolerance`.
    """

    components: tuple[str, ...]
    total: float
    rest: tuple[str, ...] = ()
    tolerance: float = TYPING

    def __str__(self) -> str:
        return f"{quoted(self.components)} sum to {'at most ' * bool(self.rest)}{self.total:g}"

    def misses(self, sums: Floats) -> Flags:
        gaps = sums - self.total
        return (gaps if self.rest else np.abs(gaps)) > self.tolerance * self.total


def find_mixture(
    table: Table, specs: Sequence[FactorSpec], numeric: dict[str, Floats], used: Flags, taken: Sequence[str]
) -> Mixture | None:
    """`numeric` holds the numeric factors' values in the `used` rows. The columns `taken` have other roles."""
    stated = [spec.name for spec in specs if spec.role == "mixture"]
    if bad := [name for name in stated if name not in numeric or numeric[name].min() < 0]:
        raise InputError(
            "bad_option", f"A mixture's components are amounts of 0 or more, and {quoted(bad)} is not."
        )
    free = [spec.name for spec in specs if spec.role is None and spec.name in numeric]
    factors = {name: numeric[name] for name in stated + free if numeric[name].min() >= 0}
    if not factors:
        return None
    columns = factors | _other_amounts(table, used, taken)
    units = {name: table.units.get(table.find(name)) for name in columns}
    units |= {spec.name: spec.unit for spec in specs if spec.unit is not None}
    for names in [stated, *_steadiest_first([*_candidates(columns), list(factors)], columns)]:
        if len(names) < 2 or not set(stated) <= set(names) or names[0] not in factors:
            continue
        amounts = np.column_stack([columns[name] for name in names])
        rest = tuple(name for name in names if name not in factors)
        weighed = names == stated or can_be_added([units[name] for name in names])
        if found := _total_of(amounts, names == stated, weighed):
            components = tuple(spec.name for spec in specs if spec.name in names)
            return Mixture(components=components, total=found[0], rest=rest, tolerance=found[1])
        if not rest:
            _refuse_mistyped(names, amounts, used, weighed)
    if stated:
        sums = np.sum([numeric[name] for name in stated], axis=0)
        raise InputError(
            "not_a_mixture",
            f"The components {quoted(stated)} must have one sum in every row, but it runs from {sums.min():g} to "
            f"{sums.max():g}. Name every component and give each as a share, or do not call them a mixture (`role`).",
        )
    return None


def components_among(columns: dict[str, Floats]) -> list[str]:
    """The first set of these columns, each (rows,), that has one sum in every row; empty if there is none."""
    for names in _steadiest_first(_candidates(columns), columns) if columns else ():
        amounts = np.column_stack([columns[name] for name in names])
        if amounts.min() >= 0 and _total_of(amounts, stated=False):
            return names
    return []


def _other_amounts(table: Table, used: Flags, taken: Sequence[str]) -> dict[str, Floats]:
    skipped = {table.find(name) for name in taken}
    names = [name for name, type in table.types.items() if type == "number" and name not in skipped]
    columns = {}
    for name in names[:MOST_COLUMNS]:
        try:
            values = table.numbers(name)[used]
        except InputError:
            continue
        if values.min() >= 0 and np.ptp(values) > 0:
            columns[name] = values
    return columns


def _candidates(columns: dict[str, Floats]) -> list[list[str]]:
    """Each column is regressed on those before it. The last component of a mixture has a slope of −1 on the others."""
    names, matrix = list(columns), np.column_stack(list(columns.values()))
    matrix = matrix[:: 1 + len(matrix) // MOST_ROWS]
    matrix = matrix - matrix.mean(axis=0)
    sizes = np.linalg.norm(matrix, axis=0) + 1e-300
    gram, kept, found = (matrix / sizes).T @ (matrix / sizes), list[int](), []
    for last in range(len(names)):
        slopes = np.linalg.solve(gram[np.ix_(kept, kept)], gram[kept, last])
        unexplained = gram[last, last] - slopes @ gram[kept, last]
        near = np.abs(slopes * sizes[last] / sizes[kept] + 1) < 0.4
        if near.any() and unexplained < 0.5:
            # With weighing error, any column of small numbers may have that slope by chance.
            variances = np.linalg.inv(gram[np.ix_(kept, kept)]).diagonal() * unexplained
            clear = near & (slopes**2 * (len(matrix) - len(kept) - 1) > 9 * variances)
            for others in (clear, near) if (clear != near).any() and clear.any() else (near,):
                found.append([*(names[kept[at]] for at in np.flatnonzero(others)), names[last]])
        if unexplained > 1e-8:
            kept.append(last)
    return found


def _steadiest_first(candidates: list[list[str]], columns: dict[str, Floats]) -> list[list[str]]:
    """Without a minor component the sum is nearly steady too. One more column must steady it by more than chance."""

    def unsteadiness(names: list[str]) -> float:
        sums = sum((columns[name] for name in names), np.zeros(1))
        scatter = _scatter(sums)
        return scatter * 1.05 ** len(names) if scatter > 1e-9 * abs(np.median(sums)) else 0

    return sorted(candidates, key=unsteadiness)


def _roundest(sums: Floats) -> float:
    """The number of fewest digits among the sums' own range."""
    middle, low, high = np.median(sums), sums.min() * (1 - 1e-9), sums.max() * (1 + 1e-9)
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 13))
    return next((each for each in rounded if low <= each <= high), float(middle))


def _total_of(amounts: Floats, stated: bool, weighed: bool = True) -> tuple[float, float] | None:
    """The sum of (rows, components) and the share by which a recipe may miss it, if they are a mixture.

    Unless they can have been `weighed`, the sum must be exact.
    """
    sums = amounts.sum(axis=1)
    if _is_exact(amounts, total := _roundest(sums), stated):
        return total, TYPING
    if not weighed or len(np.unique(amounts, axis=0)) < LEAST_RECIPES:
        return None
    total = _roundest(sums.mean() + np.array([-4, 4]) * sums.std(ddof=1) / np.sqrt(len(sums)))
    allowed = _allowed_gap(sums)
    if total <= 0 or np.abs(sums - total).max() > allowed or not _is_steady(amounts, total, stated):
        return None
    return total, float(np.ceil(1000 * allowed / total) / 1000)


def _scatter(sums: Floats) -> float:
    """Their sd, from a quartile, so that a few mistyped recipes do not widen it."""
    return float(np.quantile(np.abs(sums - np.median(sums)), 0.75, method="lower") / 1.15)


def _allowed_gap(sums: Floats) -> float:
    """Few recipes may understate their scatter."""
    middle, gap = abs(np.median(sums)), WEIGHING_SDS * _scatter(sums) * (1 + 5 / len(sums))
    return float(np.clip(gap, TYPING * middle, WEIGHING * middle))


def _is_steady(amounts: Floats, total: float, stated: bool) -> bool:
    """Whether the amounts make up for each other, as far as weighing error can let them."""
    scatter, free = amounts.sum(axis=1).var(), amounts.var(axis=0).sum()
    if stated:
        return True
    # A process factor beside them does not steady the sum.
    if ((amounts.sum(axis=1, keepdims=True) - amounts).var(axis=0) < scatter * (1 + 8 / len(amounts))).any():
        return False
    if min(abs(total / whole - 1) for whole in (1, 100)) < 0.02:
        # Any two columns that move against each other may happen to add up to about that.
        return bool(scatter < (STEADY_SHARES if amounts.shape[1] > 2 else STEADY_AMOUNTS) * free)
    # Two settings that an operator trades against each other also have a steady sum.
    return bool(np.sort(amounts.var(axis=0))[:-2].sum() > scatter and scatter < STEADY_AMOUNTS * free)


def _is_exact(amounts: Floats, total: float, stated: bool) -> bool:
    gap = np.abs(amounts.sum(axis=1) - total).max()
    if gap > TYPING * total or stated:
        return bool(gap <= TYPING * total)
    # Two factors at two levels that mirror each other are as likely to be aliased by mistake.
    mirrored = amounts.shape[1] == 2 and len(np.unique(amounts[:, 0])) == 2 and total not in (1, 100)
    return not mirrored and gap <= STEADY * np.sort(np.ptp(amounts, axis=0))[-2]


def _is_factorial(amounts: Floats, off: Flags) -> bool:
    """Most runs of a fraction may share a sum. But the others use the same levels, and make the columns independent."""
    same_levels = all(np.isin(column[off], column[~off]).all() for column in amounts.T)
    return same_levels and amounts.sum(axis=1).var() > amounts.var(axis=0).sum() / 2


def _refuse_mistyped(names: list[str], amounts: Floats, used: Flags, weighed: bool) -> None:
    """Fitted as free factors, the mistyped rows alone would decide what the total does."""
    sums = amounts.sum(axis=1)
    off = np.abs(sums - np.median(sums)) >= 0.9 * _allowed_gap(sums)
    if off.mean() >= 0.5 or not off.any() or not (found := _total_of(amounts[~off], False, weighed)):
        return
    total = found[0]
    off = np.abs(sums - total) > found[1] * total
    if not off.any() or _is_factorial(amounts, off):
        return
    right, wrong = (len(np.unique(amounts[rows], axis=0)) for rows in (~off, off))
    if right >= MOSTLY * (right + wrong) and right + wrong >= LEAST_RECIPES:
        rows = listing(
            f"row {row} ({own:g})" for row, own in zip(np.flatnonzero(used)[off] + 1, sums[off], strict=True)
        )
        raise InputError(
            "off_total",
            f"{quoted(names)} sum to {total:g}, as a mixture does, except in {rows}. Correct that, or leave the "
            "row out (`exclude_rows`). If they can be set freely, say so (`role: control`).",
        )


def mixture_notices(mixture: Mixture | None, specs: Sequence[FactorSpec]) -> list[Notice]:
    if mixture is None:
        return []
    if mixture.rest:
        message = (
            f"With {quoted(mixture.rest)}, the factors {quoted(mixture.components)} make a mixture of "
            f"{mixture.total:g}, so no setting takes more than that of them together. If they can be set freely, "
            "say so (`role: control`)."
        )
        return [Notice(code="part_of_mixture", message=message)]
    if all(spec.role for spec in specs if spec.name in mixture.components):
        return []
    weighed = f" to within {mixture.tolerance:.1%}" * (mixture.tolerance > TYPING)
    message = f"{mixture}{weighed}, so they are taken as a mixture, and every setting keeps that sum."
    return [
        Notice(
            code="mixture_found", message=f"{message} If they can be set freely, say so (`role: control`)."
        )
    ]
