"""The part of the factor space that the runs covered."""

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats, StoredFloats
from setpoint.models_core.domain.sample import group_rows
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.spec import Stored

TOLERANCE = 1e-6


class Ellipsoid(Stored):
    """The coded settings whose `reach` is at most 1."""

    centre: StoredFloats
    whitening: StoredFloats

    def reach(self, x: Floats) -> Floats:
        whitened = (x - self.centre) @ self.whitening
        return np.sqrt(np.einsum("ij,ij->i", whitened, whitened))


def tested_ellipsoid(space: FactorSpace, x: Floats) -> tuple[Ellipsoid, Flags]:
    """Out to the farthest run in Mahalanobis distance; and the stray rows that were not let stretch it."""
    first, index = group_rows(x * ~space.categorical)
    points = x[first] * ~space.categorical
    kept = np.ones(len(points), dtype=bool)
    while True:
        ellipsoid = _scatter(points[kept], space)
        reach = ellipsoid.reach(points)
        strays = _strays(reach[kept], len(space))
        if not strays.any() or (~kept).sum() + strays.sum() > max(1, len(points) // 10):
            break
        kept[np.flatnonzero(kept)[strays]] = False
    return ellipsoid.replace(whitening=ellipsoid.whitening / max(reach[kept].max(), 1e-6)), ~kept[index]


def _scatter(points: Floats, space: FactorSpace) -> Ellipsoid:
    centre = points.mean(axis=0)
    values, vectors = np.linalg.eigh(
        (points - centre).T @ (points - centre) + np.diag(space.categorical * 1.0)
    )
    return Ellipsoid(
        centre=centre, whitening=vectors / np.sqrt(np.maximum(values, 1e-12)) * ~space.categorical[:, None]
    )


def _strays(reach: Floats, factors: int) -> Flags:
    count = len(reach)
    if count < 3 * factors + 4:
        return np.zeros(count, dtype=bool)
    # Each point's distance from the others, so that it cannot hide by stretching the scatter itself.
    apart = reach / np.sqrt(np.maximum(1 - reach**2 * count / (count - 1), 1e-12))
    ranked = np.sort(apart)
    lower, median, upper = ranked[count // 4], ranked[count // 2], ranked[3 * count // 4]
    return apart > max(3 * median, upper + 3 * (upper - lower))
