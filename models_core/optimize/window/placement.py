"""Places a window's edges so that its watched points hold, by sequential quadratic programming."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.optimize.window.requirement import SAFETY, Requirement, Watch
from setpoint.models_core.optimize.window.trails import Trail

REGION_TOLERANCE = 1e-9
NUDGE = 1e-6
MOST_SOLVES = 16
# In widths of the window.
LONGEST_REACH = 4.0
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

    @cached_property
    def _last(self) -> dict[bytes, tuple[Floats, Floats]]:
        """The latest `_margins`, by its edges: the solver, its callback and the merit all ask for the same."""
        return {}

    def _margins(self, edges: Floats) -> tuple[Floats, Floats]:
        """All must be positive: conformance at each spot, then the ellipsoid at each, then the linear ones.

        With their slopes by edge, which come from the same forecast.
        """
        if known := self._last.get(edges.tobytes()):
            return known
        points, factors, (weights, bounds) = self.watch.points(edges), edges.shape[1], self._linear
        nudges = NUDGE * self.need.ranges
        near = (points[:, None] + np.eye(factors + 1, factors, -1) * nudges).reshape(-1, factors)
        heights = np.array([self.need.surplus(near), self.need.depth(near)]).reshape(2, len(points), -1)
        slopes = (heights[..., 1:] - heights[..., :1]) / nudges
        slopes = np.concatenate([slopes, slopes], axis=2) * self.watch.sides(edges)
        surplus, depth = heights[..., 0]
        margins = np.concatenate([surplus + self.watch.corrections, depth, bounds - weights @ edges.ravel()])
        self._last.clear()
        return self._last.setdefault(edges.tobytes(), (margins, np.concatenate([*slopes, -weights])))

    def merits(self, windows: Floats) -> Floats:
        """Of edges (windows, 2, factors). Minus infinity for those that will not do."""
        points = self.watch.points(windows.swapaxes(0, 1)[:, :, None]).reshape(-1, windows.shape[2])
        weights, bounds = self._linear
        surplus, depth = np.reshape(
            [self.need.surplus(points), self.need.depth(points)], (2, len(windows), -1)
        )
        linear = bounds - windows.reshape(len(windows), -1) @ weights.T
        return self._merits(windows, np.hstack([surplus + self.watch.corrections, depth, linear]))

    def _merits(self, windows: Floats, margins: Floats) -> Floats:
        surplus, room = margins[:, : len(self.watch.spots)].min(axis=1), margins[:, len(self.watch.spots) :]
        within = np.minimum(windows - self.lowest, self.highest - windows).min(axis=(1, 2))
        inside = np.minimum(room.min(axis=1), within) >= -REGION_TOLERANCE
        if self.safest:
            return np.where(inside, surplus, -np.inf)
        return np.where(inside & (surplus > -SAFETY / 10), [*map(self.log_volume, windows)], -np.inf)

    def merit(self, edges: Floats) -> float:
        return float(self.merits(edges[None])[0])

    def drawn_in(self, edges: Floats, core: Floats) -> Floats:
        """The first window that holds, on the way from `edges` back to `core`."""
        # The solver is slow to grow a window that has no width at all.
        for shares in ([1, 0.99, 0.95, 0.85, 0.7, 0.5, 0.3, 0.15, 0.05, 0.01], [3e-3, 1e-3, 3e-4]):
            windows = core + np.multiply.outer(shares, edges - core)
            if len(holding := windows[self.merits(windows) > -np.inf]):
                return holding[0]
        return core

    def _merit_for_solver(self, edges: Floats) -> float:
        return float(self._merits(edges[None], self._margins(edges)[0][None])[0])

    def improved(self, edges: Floats, trail: Trail | None = None) -> tuple[float, Floats]:
        """The merit and the edges. Each solve is held within a reach, which shrinks when it leaps into trouble.

        With a `trail`, the edges are only placed roughly. It is shown each step, and forgets them unless they end at
        an optimum.
        """
        edges = edges.clip(self.lowest, self.highest)
        if trail:
            trail.visit(edges)
        merit, reach = self._merit_for_solver(edges), LONGEST_REACH
        for _ in range(MOST_SOLVES):
            moved, converged = self._solve(edges, reach, trail)
            if not self.safest and merit > -np.inf and self._merit_for_solver(moved) == -np.inf:
                moved, converged = self.drawn_in(moved, edges), False
            gained = (new := self._merit_for_solver(moved)) > merit + NEGLIGIBLE
            if new > -np.inf and new > merit - NEGLIGIBLE:
                merit, edges = new, moved
                if converged:
                    return merit, edges
            reach = min(2 * reach, LONGEST_REACH) if gained else reach / 4
            if not gained and (merit == -np.inf or reach < 0.003):
                break
        if trail:
            trail.forget()
        return merit, edges

    def _solve(self, edges: Floats, reach: float, trail: Trail | None) -> tuple[Floats, bool]:
        """The new edges, and whether they are an optimum that the reach did not hold back.

        The unknowns are the edges' moves, in widths of the window, and last the weakest point's surplus.
        """
        from scipy.optimize import Bounds, minimize

        units = np.maximum(edges[1] - edges[0], (0.1 if self.safest else 0.05) * self.need.ranges)

        def placed(unknowns: Floats) -> Floats:
            return edges + unknowns[:-1].reshape(2, -1) * units

        def margins(unknowns: Floats) -> tuple[Floats, Floats]:
            return self._margins(placed(unknowns))

        start = margins(np.zeros(edges.size + 1))[0]
        by_edge = np.tile(units, 2)
        is_surplus = (np.arange(len(start)) < len(self.watch.spots)).astype(float)

        def loss(unknowns: Floats) -> tuple[float, Floats]:
            if self.safest:
                return -unknowns[-1], -np.eye(len(unknowns))[-1]
            low, high = moved = placed(unknowns)
            slopes = units / (np.maximum(high - low, 0) + self._pads)
            return -self.log_volume(moved), np.concatenate([slopes, -slopes, [0]])

        def after_step(unknowns: Floats) -> None:
            if trail:
                trail.visit(placed(unknowns))
            # Settling against the reach is wasted: the next solve goes on from here, in larger units.
            grown = not self.safest and self.log_volume(placed(unknowns)) > self.log_volume(edges) + 1
            if grown and np.abs(unknowns).max() > 0.9 * reach and margins(unknowns)[0].min() > -1e-9:
                raise StopIteration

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
                "fun": lambda unknowns: margins(unknowns)[0] - unknowns[-1] * is_surplus,
                "jac": lambda unknowns: np.column_stack([margins(unknowns)[1] * by_edge, -is_surplus]),
            },
            callback=after_step,
            options={"maxiter": 30, "ftol": NEGLIGIBLE if trail else 1e-6},
        )
        converged = solution.success and np.abs(solution.x[:-1]).max() < reach / 2
        return placed(solution.x).clip(self.lowest, self.highest), bool(converged)
