"""One response's observations: what a surface is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.shared_error import RandomEffect, RowCovariance
from setpoint.models_core.domain.space import FactorSpace

# A known noise variance counts as one estimated on this many degrees of freedom.
KNOWN_DF = 1e4


def group_rows(matrix: Floats) -> tuple[Ints, Ints]:
    """The first row of each distinct row, in order of appearance, and each row's group."""
    rows = (
        np.ascontiguousarray(matrix + 0.0).view(f"V{8 * matrix.shape[1]}").ravel()
        if matrix.size
        else np.zeros(len(matrix))
    )
    _, first, index = np.unique(rows, return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[index]


@dataclass(frozen=True)
class DesignPoints:
    """The distinct settings of a sample, with replicates collapsed.

    `index` maps each row to its point, and `first` each point to its first row.
    """

    x: Floats
    index: Ints
    first: Ints
    counts: Ints
    weights: Floats
    means: Floats
    squares: Floats

    def __len__(self) -> int:
        return len(self.x)

    @property
    def pure_error_ss(self) -> float:
        return float(self.squares.sum())

    @property
    def pure_error_df(self) -> int:
        return len(self.index) - len(self)


@dataclass(frozen=True)
class Sample:
    """`weights` are relative precisions: a row's noise variance is the surface's, divided by its weight.

    `shared` is the error that rows share. Only the classical tables take `blocks`, as fixed effects, and
    `centre_term`, which gives the centre points a level of their own.
    `known_noise` is the noise variance, where a likelihood has set it and the rows need not estimate it.
    """

    name: str
    space: FactorSpace
    x: Floats
    y: Floats
    weights: Floats
    blocks: Ints | None = None
    centre_term: bool = False
    shared: tuple[RandomEffect, ...] = ()
    known_noise: float | None = None

    @classmethod
    def of(cls, space: FactorSpace, x: Floats, y: Floats, name: str = "y") -> "Sample":
        return cls(name, space, x, y, np.ones(len(y)))

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def points(self) -> DesignPoints:
        return self.collapse(self.x)

    @cached_property
    def points_within_blocks(self) -> DesignPoints:
        """Replicates count as such only within a block."""
        return self.points if self.blocks is None else self.collapse(np.column_stack([self.x, self.blocks]))

    @cached_property
    def cells(self) -> DesignPoints:
        """Replicates count as such only where they share all their random effects."""
        if not self.shared:
            return self.points
        return self.collapse(np.column_stack([self.x, *(effect.levels for effect in self.shared)]))

    @cached_property
    def covariance(self) -> RowCovariance:
        return RowCovariance(self.weights, self.shared)

    @property
    def shared_ratio(self) -> float:
        """The variance of all that rows share, over the noise's."""
        return sum(effect.ratio for effect in self.shared)

    def noise(self, squares: Any, df: Any) -> tuple[Any, Any]:
        """The noise variance and its df, from a fit's residual sum of squares."""
        if self.known_noise is None:
            return squares / np.maximum(df, 1e-300), df
        return (squares + KNOWN_DF * self.known_noise) / (df + KNOWN_DF), df + KNOWN_DF

    @cached_property
    def total_ss(self) -> float:
        return float(self.weights @ (self.y - self.weights @ self.y / self.weights.sum()) ** 2)

    def collapse(self, keys: Floats) -> DesignPoints:
        """Treat rows with equal `keys` as replicates."""
        first, index = group_rows(keys)
        weights = np.bincount(index, self.weights).astype(float)
        # Measured from a member of the group, identical replicates give exactly zero pure error.
        offsets = self.y - self.y[first][index]
        shifts = np.bincount(index, self.weights * offsets) / weights
        squares = np.bincount(index, self.weights * (offsets - shifts[index]) ** 2).astype(float)
        return DesignPoints(
            self.x[first], index, first, np.bincount(index), weights, self.y[first] + shifts, squares
        )

    def rows(self, keep: Ints | Flags) -> "Sample":
        blocks = None if self.blocks is None else self.blocks[keep]
        shared = tuple(effect.rows(keep) for effect in self.shared)
        return replace(
            self, x=self.x[keep], y=self.y[keep], weights=self.weights[keep], blocks=blocks, shared=shared
        )

    def without_blocks(self) -> "Sample":
        return self if self.blocks is None else replace(self, blocks=None)

    def plain(self) -> "Sample":
        """As the textbook takes it: independent rows of equal weight."""
        return replace(self, weights=np.ones(len(self)), shared=(), known_noise=None)

    def thinned(self, most: int) -> "Sample":
        """At most so many cells, drawn at random."""
        cells = self.cells
        if len(cells) <= most:
            return self
        return self.rows((np.random.default_rng(0).permutation(len(cells)) < most)[cells.index])

    def with_factors(self, keep: Sequence[int]) -> "Sample":
        return replace(self, space=self.space.subset(keep), x=self.x[:, list(keep)])

    def with_y(self, y: Floats) -> "Sample":
        return replace(self, y=y)
