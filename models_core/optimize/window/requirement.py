"""What must hold throughout a window, and the points of it that are watched.

A window's `edges` are a row of lows and a row of highs, in coded units, over the factors that can move.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.predictive.distribution import PosteriorPredictive
from setpoint.models_core.predictive.quadrature import Effort

# In log-odds. Edges are placed this far on the safe side, for what the search of the window cannot resolve.
SAFETY = 2e-3
# The log-odds that a formula's whole range counts as.
FORMULA_SLOPE = 20


def movable(region: Region) -> Flags:
    return region.box.free & ~region.space.categorical & (np.arange(len(region.space)) != region.balance)


@dataclass(frozen=True)
class Requirement:
    """Conformance has at least the log-odds `threshold`. Factors that cannot move stay at `base`."""

    predictive: PosteriorPredictive
    region: Region
    threshold: float
    base: Floats

    @cached_property
    def moving(self) -> Flags:
        return movable(self.region)

    @cached_property
    def widest(self) -> Floats:
        return np.array([self.region.box.low, self.region.box.high])[:, self.moving]

    @cached_property
    def ranges(self) -> Floats:
        return self.region.box.width[self.moving]

    @cached_property
    def steps(self) -> Floats:
        return self.region.box.step[self.moving]

    def settings(self, points: Floats) -> Floats:
        x = self.base[None].repeat(len(points), axis=0)
        x[:, self.moving] = points
        return self.region.balanced(x)

    def surplus(self, points: Floats, effort: Effort = Effort.SEARCH) -> Floats:
        """Log-odds above the threshold. A formula's limit is a cliff in those, so its own margin stands in."""
        x, smooth = self.settings(points), self.predictive.without_rigid
        surplus = np.full(len(x), float(FORMULA_SLOPE))
        if len(smooth.limited):
            surplus = (
                np.concatenate([each.log_odds for each in smooth.in_batches(x, effort)]) - self.threshold
            )
        for response in compress(self.predictive.responses, self.predictive.rigid):
            (lower, upper), values = response.scale.latent_limits(response.spec), response.surface.mean(x)
            margin = np.minimum(values - lower, upper - values) / (np.ptp(response.y) or 1)
            surplus = np.minimum(surplus, FORMULA_SLOPE * margin)
        return surplus

    def depth(self, points: Floats) -> Floats:
        """How far inside the region's ellipsoid."""
        ellipsoid = self.region.ellipsoid
        return np.ones(len(points)) if ellipsoid is None else 1 - ellipsoid.reach(self.settings(points))

    @cached_property
    def walls(self) -> tuple[Floats, Floats]:
        """The linear constraints on a window's worst corners, as `weights @ edges.ravel() ≤ bounds`."""
        region = self.region
        rows, bounds = np.vstack([region.rows, -region.rows]), np.r_[region.upper, -region.lower]
        if (balance := region.balance) is not None:
            # The balance's own range is a wall, and the total gives the balance in terms of the others.
            own, slopes = np.eye(len(self.base))[balance], region.space.sum_slopes
            rows = np.vstack([rows, own, -own])
            bounds = np.r_[bounds, region.box.high[balance], -region.box.low[balance]]
            shift = np.outer(rows[:, balance], slopes / slopes[balance])
            rows, bounds = rows - shift, bounds - shift @ self.base
            bounds[np.abs(rows).max(axis=1) < 1e-12] = np.inf
        bounds = bounds - rows[:, ~self.moving] @ self.base[~self.moving]
        rows, kept = rows[:, self.moving], np.isfinite(bounds)
        return np.hstack([np.minimum(rows, 0), np.maximum(rows, 0)])[kept], bounds[kept]


@dataclass(frozen=True)
class Watch:
    """Trouble spots. A window answers for its own nearest point to each, so ±∞ names a face or a corner.

    `corrections` take the search's coarse log-odds there to the reported ones, less the safety margin.
    """

    spots: Floats
    corrections: Floats

    @classmethod
    def of(cls, spots: Floats) -> "Watch":
        return cls(spots, np.full(len(spots), -SAFETY))

    def points(self, edges: Floats) -> Floats:
        return np.minimum(np.maximum(self.spots, edges[0]), edges[1])

    def sides(self, edges: Floats) -> Floats:
        """By (spot, edge): 1 where the watched point moves with that edge."""
        high = self.spots >= edges[1]
        return np.concatenate([(self.spots <= edges[0]) & ~high, high], axis=1, dtype=float)
