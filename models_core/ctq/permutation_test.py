"""How closely columns agree with outcomes that were shuffled, with lots and drift left in place."""

import numpy as np
from numpy.typing import NDArray

from setpoint.models_core.ctq.folds import periods
from setpoint.models_core.ctq.lasso import Singles
from setpoint.models_core.ctq.parts import Parts
from setpoint.models_core.domain.arrays import Floats, Ints, batches

SMALLEST_NEIGHBOURHOOD = 3
# For each shuffle, the row whose outcome each row takes.
Shuffles = NDArray[np.int32]


class PermutationTest:
    """Judges over all parts, and also among neighbours: the parts of a lot, or else of a short period.

    Drift and lots make chance agreement over all parts common. A cause still shows among neighbours.
    """

    def __init__(self, parts: Parts, count: int, seed: int) -> None:
        random = np.random.default_rng(seed)
        lots, times = parts.lots, parts.times
        if times is not None and lots[-1] + 1 == len(lots):
            lots = np.unique(times, return_inverse=True)[1]  # Parts with one date are as good as a lot.
        within = shuffles_within(lots, count, random)
        across = shuffles_across(lots, within, times is not None, random)
        self._schemes = [(np.zeros_like(lots), across)]
        if len(lots) >= SMALLEST_NEIGHBOURHOOD * (lots[-1] + 1):
            self._schemes.append((lots, within))
        elif times is not None:
            self._schemes.append((periods(times, int(np.sqrt(len(times)))), across))

    def views(self, x: Singles) -> list["View"]:
        """Of (n, p) columns: over all parts, then among neighbours if there are any."""
        return [View(x, neighbours, shuffles) for neighbours, shuffles in self._schemes]


def weigh(views: list["View"], residuals: Floats, z: Floats | None = None) -> tuple[Floats, Floats]:
    """Each column's evidence in its own chance spreads: (p,) as the residuals are, and (shuffles, p).

    `z`, from an exact score test, replaces the columns' agreement with the residuals over all parts.
    """
    seen = np.array([view.agreement(residuals) for view in views])
    if z is not None:
        seen[0, 0] = z
    # A column that drifts has a wide spread. It must not set the bar for the others.
    spreads = np.sqrt(np.mean(seen**2, axis=1, keepdims=True)).clip(min=1)
    by_chance = (seen[:, 1:] / spreads).max(axis=0)
    # Where erratic lots fail more, only shuffles within lots show how much wider chance is.
    return (seen[:, :1] / np.maximum(spreads, spreads[-1])).max(axis=(0, 1)), by_chance


class View:
    """Columns and outcomes as departures from the mean of their neighbours. `neighbours` is sorted."""

    def __init__(self, x: Singles, neighbours: Ints, shuffles: Shuffles) -> None:
        self.neighbours, self.shuffles = neighbours, shuffles
        self.directions = unit_length(self._departures(x.T))

    def agreement(self, residuals: Floats) -> Singles:
        """Each column's |z|: a row for the residuals as they are, then one for each shuffle."""
        own = residuals.astype(np.float32)
        shuffled = (self._z(own[self.shuffles[some]]) for some in batches(*self.shuffles.shape))
        return np.vstack([self._z(own[None]), *shuffled])

    def _z(self, residuals: Singles) -> Singles:
        freedom = len(self.neighbours) - int(self.neighbours[-1]) - 1
        # Departures are taken after the shuffle, or a step inside a period would match only the true order.
        departures = self._departures(residuals) if self.neighbours[-1] else residuals
        return np.abs(unit_length(departures) @ self.directions.T) * freedom**0.5

    def _departures(self, rows: Singles) -> Singles:
        sizes = np.bincount(self.neighbours)
        means = np.add.reduceat(rows, np.cumsum(sizes) - sizes, axis=1, dtype=float) / sizes
        return rows - means.astype(np.float32)[:, self.neighbours]


def shuffles_within(lots: Ints, count: int, random: np.random.Generator) -> Shuffles:
    """`lots` is sorted."""
    rows = np.empty((count, len(lots)), dtype=np.int32)
    for shuffle in rows:
        shuffle[:] = np.argsort(lots + random.random(len(lots)), kind="stable")
    return rows


def shuffles_across(lots: Ints, within: Shuffles, in_time: bool, random: np.random.Generator) -> Shuffles:
    """Lots swap outcomes whole; in time they rotate, forwards or backwards, so that runs of failures stay runs.

    A sensor that merely drifts, or differs from lot to lot, then matches the shuffles as well as the truth.
    """
    sizes = np.bincount(lots)
    starts = np.cumsum(sizes) - sizes
    places = np.arange(len(lots)) - starts[lots]
    rows = np.empty_like(within)
    for shuffle, mixed in zip(rows, within, strict=True):
        if in_time:
            donors = (random.choice([-1, 1]) * lots + random.integers(len(sizes))) % len(sizes)
        else:
            donors = random.permutation(len(sizes))[lots]
        shuffle[:] = mixed[starts[donors] + places % sizes[donors]]
    return rows


def unit_length(rows: Singles) -> Singles:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
