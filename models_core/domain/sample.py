"""One response's observations: what a surface is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.space import FactorSpace


def group_rows(matrix: Floats) -> tuple[Ints, Ints]:
    """The first row of each distinct row, in order of appearance, and each row's group."""
    groups: dict[bytes, int] = {}
    index = np.array([groups.setdefault(row.tobytes(), len(groups)) for row in matrix + 0.0], dtype=np.intp)
    return np.unique(index, return_index=True)[1], index


@dataclass(frozen=True)
class DesignPoints:
    """The distinct settings of a sample, with replicates collapsed. `index` maps each row to its point."""

    x: Floats
    index: Ints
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
    """`weights` are relative precisions: a row's noise variance is the surface's, divided by its weight."""

    name: str
    space: FactorSpace
    x: Floats
    y: Floats
    weights: Floats
    blocks: Ints | None = None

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
            self.x[first], index, np.bincount(index), weights, self.y[first] + shifts, squares
        )

    def rows(self, keep: Ints | Flags) -> "Sample":
        blocks = None if self.blocks is None else self.blocks[keep]
        return replace(self, x=self.x[keep], y=self.y[keep], weights=self.weights[keep], blocks=blocks)

    def with_factors(self, keep: Sequence[int]) -> "Sample":
        return replace(self, space=self.space.subset(keep), x=self.x[:, list(keep)])

    def with_y(self, y: Floats) -> "Sample":
        return replace(self, y=y)
