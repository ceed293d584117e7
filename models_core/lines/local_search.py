"""The best setting near a given one, in a few dozen forecasts: sequential quadratic programming, then the steps."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.sample import group_rows
from setpoint.models_core.optimize.region import Region

# For settings (settings, factors): their scores, and (conditions, settings) margins that must not be negative.
Aim = Callable[[Floats], tuple[Floats, Floats]]

# What a move of one coded unit, or to another level, costs in score. It picks the nearest of equally good settings.
MOVE_COST = 0.1
MOST_ITERATIONS, MOST_EVALUATIONS = 20, 24
NEIGHBOURS = 60
# The search keeps this far inside a curved boundary, which its steps overshoot, and this far inside a flat one.
CURVED_MARGIN, FLAT_MARGIN = 1e-3, 1e-10


class _Spent(Exception):
    """The search has used its evaluations."""


@dataclass(frozen=True)
class Found:
    """`outside` the region ranks last, then a `shortfall` in the margins, then a low `merit`."""

    x: Floats
    outside: float
    shortfall: float
    merit: float
    score: float

    @property
    def is_valid(self) -> bool:
        return not (self.outside or self.shortfall)

    @property
    def rank(self) -> tuple[float, float, float]:
        return -self.outside, -self.shortfall, self.merit


def best_of(*found: Found) -> Found:
    return max(found, key=lambda each: each.rank)


def with_box(region: Region, low: Floats, high: Floats) -> Region:
    """For `contains` and `snap` alone: its anchor may lie outside it."""
    narrowed, box = copy(region), region.box
    levels = {at: own if low[at] < high[at] else low[at, None] for at, own in box.levels.items()}
    narrowed.box = replace(box, low=low, high=high, levels=levels)
    return narrowed


@dataclass(frozen=True)
class LocalSearch:
    """`curvature` is about that of the score, (factors, factors). Moves are measured from `home`."""

    aim: Aim
    region: Region
    home: Floats
    curvature: Floats
    tolerance: float

    def _evaluated(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        scores, margins = self.aim(x)
        moves = np.where(self.region.space.categorical, x != self.home, x - self.home)
        return scores - MOVE_COST * np.vecdot(moves, moves), scores, margins

    def best_among(self, x: Floats) -> Found:
        return self._best(x, *self._evaluated(x))

    def _best(self, x: Floats, merits: Floats, scores: Floats, margins: Floats) -> Found:
        off_box = np.abs(self.region.box.clip(x) - x).sum(axis=1)
        outside = self.region.violation(x) + np.where(off_box > 1e-9, off_box, 0)
        shortfall = np.maximum(-margins, 0).sum(axis=0)
        at = np.lexsort((-merits, shortfall, outside))[0]
        return Found(x[at], outside[at], shortfall[at], merits[at], scores[at])

    def from_start(self, start: Floats) -> Found:
        """At the start's own levels."""
        region = self.region
        numeric = region.box.free & ~region.space.categorical
        found = self._climb(start, numeric)
        stepped = region.box.stepped & numeric
        if not stepped.any():
            return found
        steps, rng = region.box.step * stepped, np.random.default_rng(0)
        reaches = rng.choice([0.5, 1, 2.5], (NEIGHBOURS, 1)) * rng.standard_normal((NEIGHBOURS, len(steps)))
        moves = np.vstack([0 * steps, np.diag(steps)[stepped], -np.diag(steps)[stepped], reaches * steps])
        if region.equal.any():
            rows = region.rows[region.equal]
            moves -= moves @ rows.T @ np.linalg.pinv(rows * numeric, 1e-10).T
        near = region.box.clip(region.snap(region.box.clip(np.vstack([found.x + moves, start]))))
        best = self.best_among(near[group_rows(near)[0]])
        if (numeric & ~stepped).any():
            return best_of(best, self._climb(near[0] if best.outside else best.x, numeric & ~stepped))
        return best

    def _climb(self, start: Floats, movable: Flags) -> Found:
        """In coordinates that keep the equalities, and in which the score is about round."""
        from scipy.linalg import null_space
        from scipy.optimize import minimize

        region = self.region.without_holes_around(start)
        axes, equal, box = np.eye(len(start))[:, movable], region.equal, region.box
        if equal.any() and movable.any():
            rows = region.rows[equal]
            start = start + axes @ np.linalg.pinv(rows @ axes, 1e-10) @ (region.lower[equal] - rows @ start)
            axes = axes @ null_space(rows @ axes, 1e-10)
        if not axes.shape[1]:
            return self.best_among(start[None])
        values, vectors = np.linalg.eigh(axes.T @ self.curvature @ axes)
        axes = axes @ vectors / np.sqrt(values.clip(min=0) + 2 * MOVE_COST)
        widths = np.minimum(0.02, 2e-3 / np.linalg.norm(axes, axis=0))
        probes = np.vstack([0 * start, (axes * widths).T, -(axes * widths).T])
        seen: dict[bytes, tuple[Floats, Floats, Floats, Floats]] = {}

        sides = np.vstack([np.eye(len(start))[movable], region.rows[~equal]])
        least = np.r_[box.low[movable], region.lower[~equal] + FLAT_MARGIN]
        most = np.r_[box.high[movable], region.upper[~equal] - FLAT_MARGIN]
        room, walls = np.r_[sides @ start - least, most - sides @ start], np.vstack([sides, -sides]) @ axes
        binding = np.isfinite(room) & walls.any(axis=1)
        room, walls = room[binding], walls[binding]

        def around(t: Floats) -> tuple[Floats, Floats, Floats, Floats]:
            if (key := t.tobytes()) not in seen:
                if len(seen) == MOST_EVALUATIONS or not np.isfinite(t).all():
                    raise _Spent
                x = start + axes @ t + probes
                seen[key] = (x, *self._evaluated(x))
            return seen[key]

        def curved(t: Floats) -> Floats:
            x, _, _, margins = around(t)
            if region.ellipsoid is not None:
                margins = np.vstack([margins, 10 * (1 - region.ellipsoid.reach(x) ** 2)])
            return margins - CURVED_MARGIN

        def slopes(values: Floats) -> Floats:
            return (values[..., 1 : 1 + len(widths)] - values[..., 1 + len(widths) :]) / (2 * widths)

        with suppress(_Spent):
            minimize(
                lambda t: (-around(t)[1][0], -slopes(around(t)[1])),
                np.zeros(len(widths)),
                jac=True,
                method="SLSQP",
                constraints={
                    "type": "ineq",
                    "fun": lambda t: np.concatenate([1e3 * (room + walls @ t), curved(t)[:, 0]]),
                    "jac": lambda t: np.vstack([1e3 * walls, slopes(curved(t))]),
                },
                options={"maxiter": MOST_ITERATIONS, "ftol": self.tolerance},
            )
        x, merits, scores, margins = zip(*seen.values(), strict=True)
        found = self._best(
            np.array([each[0] for each in x]),
            *(np.array([each[..., 0] for each in own]).T for own in (merits, scores, margins)),
        )
        return replace(found, x=box.clip(found.x))
