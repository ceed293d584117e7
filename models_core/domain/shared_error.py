"""Error that rows share: random effects of groups, and a drift along time.

In units of the noise variance, the rows' covariance is V = diag(1 / weight) + Σ ratio · R. R is 1 within a group, or
exp(−|t − t′| / span) for a drift. Henderson's mixed-model equations are sparse, so all of this is linear in the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, solve_banded

from setpoint.models_core.domain.arrays import Flags, Floats, Ints, StoredFloats, StoredInts

# Up to this many levels, a dense factorisation is quicker than a sparse one.
MOST_DENSE_LEVELS = 150


@dataclass(frozen=True)
class RandomEffect:
    """`levels` (rows,) numbers each row's group from 0, with none unused. A drift's levels are at rising `times`.

    `ratio` is its variance over the noise's.
    """

    name: str
    levels: StoredInts
    ratio: float = 0.0
    times: StoredFloats | None = None
    span: float = 0.0

    @cached_property
    def level_count(self) -> int:
        return int(self.levels.max()) + 1

    def rows(self, keep: Ints | Flags) -> "RandomEffect":
        used, levels = np.unique(self.levels[keep], return_inverse=True)
        return replace(self, levels=levels, times=None if self.times is None else self.times[used])

    def correlation(self) -> Floats:
        """R, (rows, rows)."""
        if self.times is None:
            return (self.levels[:, None] == self.levels).astype(float)
        times = self.times[self.levels]
        return np.exp(-np.minimum(np.abs(times[:, None] - times) / self.span, 80))

    def innovations(self) -> tuple[Floats, Floats]:
        """By level: `own` × its value − `previous` × the value before are independent, with the noise's variance."""
        if self.times is None:
            return np.full(self.level_count, self.ratio**-0.5), np.zeros(self.level_count)
        steps = np.r_[np.inf, np.maximum(np.diff(self.times) / self.span, 1e-9)]
        own = (self.ratio * -np.expm1(-2 * steps)) ** -0.5
        return own, own * np.exp(-np.minimum(steps, 80))

    def sums(self, columns: Floats) -> Floats:
        """(rows, k) to (levels, k)."""
        count = len(self.levels)
        if self.level_count == count:
            return columns[np.argsort(self.levels)]
        if self.level_count * columns.size < 50_000:
            return (np.arange(self.level_count)[:, None] == self.levels) @ columns
        from scipy.sparse import csc_array

        return csc_array((np.ones(count), self.levels, np.arange(count + 1))) @ columns

    def scatter(self, columns: Floats) -> Floats:
        """columnsᵀ · (ratio · R) · columns, for (rows, k)."""
        own, previous = self.innovations()
        roots = solve_banded((0, 1), [-previous, own], self.sums(columns))
        return roots.T @ roots


class RowCovariance:
    """V, for rows with these `weights` (rows,). Every `columns` is (rows, k)."""

    def __init__(self, weights: Floats, effects: tuple[RandomEffect, ...]) -> None:
        self.weights, self.effects = weights, effects
        self.log_determinant = -float(np.log(weights).sum())
        if not effects:
            return
        self._starts = np.cumsum([0, *(effect.level_count for effect in effects)])
        self._places = np.array(
            [each.levels + start for each, start in zip(effects, self._starts, strict=False)]
        )
        self._own, self._previous = np.hstack([effect.innovations() for effect in effects])
        self._band = -(self._own * self._previous)[1:]
        self._diagonal = (
            np.bincount(self._places.ravel(), np.tile(weights, len(effects)))
            + self._own**2
            + np.append(self._previous[1:] ** 2, 0)
        )
        self._solve, log_determinant = self._factorise()
        self.log_determinant += log_determinant - 2 * float(np.log(self._own).sum())

    def _factorise(self) -> tuple[Callable[[Floats], Floats], float]:
        size = len(self._diagonal)
        if len(self.effects) == 1 and size > 1:
            pivots, band, _ = lapack.dpttrf(self._diagonal, self._band)
            return lambda sums: lapack.dpttrs(pivots, band, sums)[0], float(np.log(pivots).sum())
        later, earlier = np.tril_indices(len(self.effects), -1)
        rows = np.r_[np.arange(size), np.arange(1, size), self._places[later].ravel()]
        columns = np.r_[np.arange(size), np.arange(size - 1), self._places[earlier].ravel()]
        half = np.r_[self._diagonal / 2, self._band, np.tile(self.weights, len(later))]
        if size <= MOST_DENSE_LEVELS:
            lower = np.bincount(rows * size + columns, half, size**2).reshape(size, size)
            root = lapack.dpotrf(lower + lower.T)[0]
            return lambda sums: lapack.dpotrs(root, sums)[0], 2 * float(np.log(root.diagonal()).sum())
        from scipy.sparse import csc_array
        from scipy.sparse.linalg import splu

        sparse = csc_array((half, (rows, columns)), shape=(size, size))
        factors = splu(sparse + sparse.T, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        return factors.solve, float(np.log(np.abs(factors.U.diagonal())).sum())

    def _level_effects(self, columns: Floats) -> Floats:
        weighted = self.weights[:, None] * columns
        return self._solve(np.vstack([effect.sums(weighted) for effect in self.effects]))

    def predicted_effects(self, errors: Floats) -> Floats:
        """The best linear unbiased prediction of each effect, (effects, rows), from marginal `errors` (rows,)."""
        if not self.effects:
            return np.empty((0, len(errors)))
        return self._level_effects(errors[:, None])[self._places, 0]

    def conditional(self, columns: Floats) -> Floats:
        """The columns less their predicted effects. Times the weights, this is V⁻¹ · columns."""
        return self._less(columns, self._level_effects(columns)) if self.effects else columns

    def _less(self, columns: Floats, effects: Floats) -> Floats:
        rest = columns - effects[self._places[0]]
        for places in self._places[1:]:
            rest -= effects[places]
        return rest

    def whiten(self, columns: Floats) -> Floats:
        """(rows + levels, k), whose cross-products are columnsᵀ · V⁻¹ · columns."""
        roots = np.sqrt(self.weights)[:, None]
        if not self.effects:
            return roots * columns
        effects = self._level_effects(columns)
        innovations = self._own[:, None] * effects
        innovations[1:] -= self._previous[1:, None] * effects[:-1]
        return np.vstack([roots * self._less(columns, effects), innovations])

    def leverage(self) -> Floats:
        """(rows,): each row's pull on its own predicted effects. Exact for one grouping, and near it otherwise."""
        if not self.effects:
            return np.zeros(len(self.weights))
        neighbours = np.r_[self._band, 0] + np.r_[0, self._band]
        variances = np.maximum(self._diagonal**2 - neighbours**2, 1e-12 * self._diagonal**2) ** -0.5
        return np.minimum(self.weights * variances[self._places].max(axis=0), 1)
