"""The part of the factor space that the runs covered."""

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats, StoredFloats, batches
from setpoint.models_core.domain.sample import group_rows
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.spec import Stored

TOLERANCE = 1e-6
MOST_PAIRS = 28
# A direction is narrow if the factors' moving together leaves it less than this share of its variance.
NARROW = 0.4
# A control followed the covariates if they explain this share of its variance.
FOLLOWING = 0.2


class Ellipsoid(Stored):
    """The coded settings whose `reach` is at most 1."""

    centre: StoredFloats
    whitening: StoredFloats

    def reach(self, x: Floats) -> Floats:
        whitened = (x - self.centre) @ self.whitening
        return np.sqrt(np.einsum("ij,ij->i", whitened, whitened))


def spacing(first: Floats, second: Floats, scales: Floats) -> Floats:
    """(first, second): distances between coded settings, to which no scaled factor adds more than 1."""
    return np.sqrt((np.minimum(np.abs(first[:, None] - second) * scales, 1) ** 2).sum(axis=2))


class Exclusions(Stored):
    """Around the settings that gave no value: `cuts` @ x ≤ `ends`, and a `spacing` of `radii` from the `holes`."""

    cuts: StoredFloats
    ends: StoredFloats
    holes: StoredFloats
    radii: StoredFloats
    scales: StoredFloats

    def depth_in_holes(self, x: Floats) -> Floats:
        """Positive in a hole, as a share of its radius."""
        if not len(self.holes):
            return np.full(len(x), -1.0)
        shares = [
            (spacing(x[part], self.holes, self.scales) / self.radii).min(axis=1)
            for part in batches(len(x), self.holes.size)
        ]
        return 1 - np.concatenate([np.empty(0), *shares])

    def depth(self, x: Floats) -> Floats:
        """Positive where a setting is excluded."""
        past = (x @ self.cuts.T - self.ends).max(axis=1) if len(self.cuts) else -1
        return np.maximum(past, self.depth_in_holes(x))


class TestedRegion(Ellipsoid):
    """History seldom fills its ellipsoid, so it is also held to lower ≤ `faces` @ x ≤ upper, as all its rows are."""

    faces: StoredFloats | None = None
    ends: StoredFloats | None = None
    excluded: Exclusions | None = None

    def beyond(self, x: Floats) -> Floats:
        """Above 1 outside the region."""
        reach = (
            self.reach(x) if self.excluded is None else np.maximum(self.reach(x), 1 + self.excluded.depth(x))
        )
        if self.faces is None or self.ends is None:
            return reach
        across = np.abs(x @ self.faces.T - self.ends.mean(axis=0)) / (np.ptp(self.ends, axis=0) / 2)
        return np.maximum(reach, across.max(axis=1, initial=0))


def tested_region(space: FactorSpace, x: Floats, history: bool) -> tuple[TestedRegion, Flags]:
    """Out to the farthest run in Mahalanobis distance; and the stray rows that were not let stretch it."""
    if space.covariates.any():
        return _beside_covariates(space, x, history)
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
    region = TestedRegion(
        centre=ellipsoid.centre, whitening=ellipsoid.whitening / max(reach[kept].max(), 1e-6)
    )
    if history and np.sum(~space.categorical) > 1 and len(faces := _faces(space, points[kept])):
        sums = [points[kept][part] @ faces.T for part in batches(int(kept.sum()), len(faces))]
        ends = np.array(
            [
                np.min([each.min(axis=0) for each in sums], axis=0),
                np.max([each.max(axis=0) for each in sums], axis=0),
            ]
        )
        wide = np.ptp(ends, axis=0) > 1e-6
        region = region.replace(faces=faces[wide], ends=ends[:, wide])
    return region, ~kept[index]


def _beside_covariates(space: FactorSpace, x: Floats, history: bool) -> tuple[TestedRegion, Flags]:
    """The region of the controls alone. Where they followed a covariate, it moves with that covariate."""
    controls, followed = np.flatnonzero(~space.covariates), space.covariates & ~space.categorical
    if not len(controls):
        return TestedRegion(centre=x.mean(axis=0), whitening=np.zeros((len(space), 1))), np.zeros(
            len(x), dtype=bool
        )
    centred = x - x.mean(axis=0)
    slopes = np.linalg.lstsq(centred[:, followed], centred[:, controls])[0]
    explained = (centred[:, followed] @ slopes).var(axis=0) / x[:, controls].var(axis=0)
    beyond_chance = explained > FOLLOWING + 3 * followed.sum() / len(x)
    to_own = np.eye(len(space))[:, controls]
    to_own[followed] = -slopes * (beyond_chance & ~space.categorical[controls])
    own, strays = tested_region(space.subset(controls.tolist()), x @ to_own, history)
    centre = np.zeros(len(space))
    centre[controls] = own.centre
    faces = None if own.faces is None else own.faces @ to_own.T
    return own.replace(centre=centre, whitening=to_own @ own.whitening, faces=faces), strays


def _faces(space: FactorSpace, points: Floats) -> Floats:
    """(faces, factors), of unit length: the directions in which history is narrow.

    Those tried are its principal axes, the pairs of factors that move together most, and the totals of a recipe in its
    own units: of all the factors, and of all but one.
    """
    numeric = np.flatnonzero(~space.categorical)
    sds, count = points[:, numeric].std(axis=0) + 1e-12, len(numeric)
    correlation = np.atleast_2d(np.cov(points[:, numeric] / sds, rowvar=False))
    first, second = np.triu_indices(count, 1)
    closest = np.argsort(-np.abs(correlation[first, second]), kind="stable")[:MOST_PAIRS]
    one, other = np.eye(count)[first[closest]], np.eye(count)[second[closest]]
    directions = np.vstack([np.linalg.eigh(correlation)[1].T, one + other, one - other]) / sds
    totals = np.vstack([np.ones(count), 1 - np.eye(count)]) * space.half_ranges[numeric]
    faces = np.zeros((len(directions) + len(totals), len(space)))
    faces[:, numeric] = np.vstack([directions, totals])
    narrow = np.var(points[:: 1 + len(points) // 5000] @ faces.T, axis=0) < NARROW * faces**2 @ points.var(
        axis=0
    )
    return faces[narrow] / np.linalg.norm(faces[narrow], axis=1, keepdims=True)


def _scatter(points: Floats, space: FactorSpace) -> Ellipsoid:
    centre = points.mean(axis=0)
    # A mixture has no width across its total. The search holds that, so the ellipsoid need not.
    across = space.sum_slopes / (np.linalg.norm(space.sum_slopes) or 1)
    values, vectors = np.linalg.eigh(
        (points - centre).T @ (points - centre) + np.diag(space.categorical * 1.0) + np.outer(across, across)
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
