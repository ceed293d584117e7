"""Places a window's edges so that its watched points hold, by sequential quadratic programming."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.optimize.window.requirement import SAFETY, Requirement, Watch

REGION_TOLERANCE = 1e-9
NUDGE = 1e-6
MOST_SOLVES = 16
NEGLIGIBLE = 1e-4


@dataclass(frozen=True)
class Placement:
    """Each edge stays between `lowest` and `highest`, and each range is at least `least_widths` wide.

    It seeks the greatest volume that holds or, if `safest`, the highest conformance at the weakest point.
    """

    need: Requirement
    watch: Watch
    lowest: Floats
    highest: Floats
    least_widths: Floats
    safest: bool = False

    def pinned(self, factor: int, ends: Floats) -> "Placement":
        lowest, highest = self.lowest.copy(), self.highest.copy()
        lowest[:, factor] = highest[:, factor] = ends
        return replace(self, lowest=lowest, highest=highest)

    @cached_property
    def _pads(self) -> Floats:
        """A stepped factor counts its settings, so that a single one is not nothing."""
        return np.maximum(self.need.steps, 1e-6 * self.need.ranges)

    def log_volume(self, edges: Floats) -> float:
        return float(np.log(np.maximum(edges[1] - edges[0], 0) + self._pads).sum())

    @cached_property
    def _linear(self) -> tuple[Floats, Floats]:
        (weights, bounds), axes = self.need.walls, np.eye(len(self.least_widths))
        return np.vstack([weights, np.hstack([axes, -axes])]), np.r_[bounds, -self.least_widths]

    def _margins(self, edges: Floats) -> Floats:
        """All must be positive: conformance at each spot, then the ellipsoid at each, then the linear ones."""
        points, (weights, bounds) = self.watch.points(edges), self._linear
        surplus = self.need.surplus(points) + self.watch.corrections
        return np.concatenate([surplus, self.need.depth(points), bounds - weights @ edges.ravel()])

    def _slopes(self, edges: Floats) -> Floats:
        points, factors = self.watch.points(edges), edges.shape[1]
        nudges = NUDGE * self.need.ranges
        near = (points[:, None] + np.eye(factors + 1, factors, -1) * nudges).reshape(-1, factors)
        heights = np.array([self.need.surplus(near), self.need.depth(near)]).reshape(2, len(points), -1)
        slopes = np.tile((heights[..., 1:] - heights[..., :1]) / nudges, 2) * self.watch.sides(edges)
        return np.vstack([*slopes, -self._linear[0]])

    def merit(self, edges: Floats) -> float:
        """Minus infinity for edges that will not do."""
        surplus, rest = np.split(self._margins(edges), [len(self.watch.spots)])
        beyond = np.maximum(self.lowest - edges, edges - self.highest).max()
        if min(rest.min(), -beyond) < -REGION_TOLERANCE:
            return -np.inf
        if self.safest:
            return float(surplus.min())
        return self.log_volume(edges) if surplus.min() > -SAFETY / 10 else -np.inf

    def improved(self, edges: Floats) -> tuple[float, Floats]:
        """The merit and the edges. Each solve is held within a reach, which shrinks when it leaps into trouble."""
        edges = edges.clip(self.lowest, self.highest)
        merit, reach = self.merit(edges), 4.0
        for _ in range(MOST_SOLVES):
            moved, converged = self._solve(edges, reach)
            if (new := self.merit(moved)) > -np.inf and new > merit - NEGLIGIBLE:
                settled = converged or new < merit + NEGLIGIBLE
                merit, edges = new, moved
                if settled:
                    break
            elif merit == -np.inf or (reach := reach / 4) < 0.003:
                break
        return merit, edges

    def _solve(self, edges: Floats, reach: float) -> tuple[Floats, bool]:
        """The new edges, and whether they are an optimum that the reach did not hold back.

        The unknowns are the edges' moves, in widths of the window, and last the weakest point's surplus.
        """
        from scipy.optimize import Bounds, minimize

        units = np.maximum(edges[1] - edges[0], (0.1 if self.safest else 0.01) * self.need.ranges)
        start = self._margins(edges)
        is_surplus = (np.arange(len(start)) < len(self.watch.spots)).astype(float)

        def placed(unknowns: Floats) -> Floats:
            return edges + unknowns[:-1].reshape(2, -1) * units

        def loss(unknowns: Floats) -> tuple[float, Floats]:
            if self.safest:
                return -unknowns[-1], -np.eye(len(unknowns))[-1]
            low, high = placed(unknowns)
            slopes = units / (np.maximum(high - low, 0) + self._pads)
            return -self.log_volume(placed(unknowns)), np.r_[slopes, -slopes, 0]

        free = np.inf if self.safest else 0
        lower, upper = (
            ((ends - edges) / units).clip(-reach, reach).ravel() for ends in (self.lowest, self.highest)
        )
        solution = minimize(
            loss,
            np.r_[np.zeros(edges.size), start[is_surplus > 0].min() if self.safest else 0],
            jac=True,
            method="SLSQP",
            bounds=Bounds(np.r_[lower, -free], np.r_[upper, free]),
            constraints={
                "type": "ineq",
                "fun": lambda unknowns: self._margins(placed(unknowns)) - unknowns[-1] * is_surplus,
                "jac": lambda unknowns: np.c_[
                    self._slopes(placed(unknowns)) * np.tile(units, 2), -is_surplus
                ],
            },
            options={"maxiter": 30, "ftol": 1e-6},
        )
        converged = solution.success and np.abs(solution.x[:-1]).max() < reach / 2
        return placed(solution.x).clip(self.lowest, self.highest), bool(converged)
