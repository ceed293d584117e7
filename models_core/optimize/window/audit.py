"""Searches a window for the settings where it is weakest."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import group_rows
from setpoint.models_core.linear.fractions import corners
from setpoint.models_core.optimize.window.requirement import SAFETY, Requirement, Watch
from setpoint.models_core.predictive.quadrature import Effort

# Up to this many factors every corner is tried; beyond it, the worst are found by descent.
ALL_CORNERS = 11
PROBES = 1024
MOST_POLLS = 60
LEAST_STRIDE = 0.003
OUTSIDE_ELLIPSOID = -3e-7


@dataclass(frozen=True)
class Audit:
    """`surplus` is the reported log-odds above the threshold at `weakest`. `watch` has the new trouble spots."""

    weakest: Floats
    surplus: float
    inside: bool
    watch: Watch

    @property
    def holds(self) -> bool:
        return self.inside and self.surplus >= 0


def audit(need: Requirement, edges: Floats, watch: Watch, rng: np.random.Generator) -> Audit:
    """Works in places: −1 and 1 are the window's edges."""
    middle, half = edges.mean(axis=0), (edges[1] - edges[0]) / 2
    count = 2 * len(middle) + 4

    def surplus(places: Floats) -> Floats:
        return need.surplus(middle + places * half)

    outermost = lowest_corners(lambda places: need.depth(middle + places * half), len(middle), rng)[:count]
    depths = need.depth(middle + outermost * half)
    low_corners = lowest_corners(surplus, len(middle), rng)[:64]
    suspects = np.vstack([low_corners[: 2 * count], _hollows(surplus, _probes(low_corners, rng))])
    spots = np.vstack([outermost[depths < OUTSIDE_ELLIPSOID], suspects])
    spots = np.where(np.abs(spots) > 1 - 1e-9, np.copysign(np.inf, spots), middle + spots * half)

    every = np.vstack([watch.spots, spots])
    every = every[group_rows(every)[0]]
    points = Watch.of(every).points(edges)
    reported = need.surplus(points, Effort.FINE)
    kept = (np.arange(len(every)) < len(watch.spots)) | (need.depth(points) < OUTSIDE_ELLIPSOID)
    kept[
        np.argsort(reported)[: min(count, np.count_nonzero(reported < max(reported.min(), 0) + SAFETY / 2))]
    ] = True
    corrections = reported[kept] - need.surplus(points[kept]) - SAFETY
    inside = bool(depths.min() >= OUTSIDE_ELLIPSOID)
    return Audit(points[reported.argmin()], float(reported.min()), inside, Watch(every[kept], corrections))


def lowest_corners(height: Callable[[Floats], Floats], factors: int, rng: np.random.Generator) -> Floats:
    """Lowest first."""
    if factors <= ALL_CORNERS:
        return corners(factors)[np.argsort(height(corners(factors)), kind="stable")]
    places = rng.choice([-1.0, 1.0], (PROBES, factors))
    places = places[np.argsort(height(places))[:32]]
    flips = 1 - 2 * np.eye(factors + 1, factors, -1)
    for _ in range(2 * factors):
        near = places[:, None] * flips
        best = height(near.reshape(-1, factors)).reshape(len(places), -1).argmin(axis=1)
        if not best.any():
            break
        places = np.unique(near[np.arange(len(places)), best], axis=0)
    return places[np.argsort(height(places), kind="stable")]


def _probes(low_corners: Floats, rng: np.random.Generator) -> Floats:
    """Along the edges that leave the low corners, where most hollows lie, and on faces of every dimension."""
    factors = low_corners.shape[1]
    axes = np.eye(factors, dtype=bool)
    on_edges = [np.where(axes, place, low_corners[:, None]).reshape(-1, factors) for place in (-0.6, 0, 0.6)]
    scattered = (rng.uniform(-1, 1, (PROBES, factors)) * rng.choice([1, 1.5, 3], (PROBES, 1))).clip(-1, 1)
    return np.unique(np.vstack([low_corners, *on_edges, scattered]), axis=0)


def _hollows(height: Callable[[Floats], Floats], probes: Floats) -> Floats:
    """Where compass search leads from the lowest distinct probes.

    The search for an optimum will not do here: it drops the runners-up, and a full-grown window has many
    weak spots that are nearly equal.
    """
    starts: list[Floats] = []
    factors, left = probes.shape[1], probes[np.argsort(height(probes))]
    while len(left) and len(starts) < 8 + 6 * min(factors, 6):
        starts.append(left[0])
        left = left[np.abs(left - left[0]).max(axis=1) > 0.5]
    places, strides = np.array(starts), np.full(len(starts), 0.3)
    compass = np.vstack([np.zeros(factors), np.eye(factors), -np.eye(factors)])
    for _ in range(MOST_POLLS):
        if not len(active := np.flatnonzero(strides > LEAST_STRIDE)):
            break
        polls = (places[active, None] + strides[active, None, None] * compass).clip(-1, 1)
        first, index = group_rows(polls.reshape(-1, factors))
        heights = height(polls.reshape(-1, factors)[first])[index].reshape(len(active), -1)
        places[active] = polls[np.arange(len(active)), heights.argmin(axis=1)]
        strides[active[heights.min(axis=1) > heights[:, 0] - SAFETY / 50]] /= 4
    return places[group_rows(places.round(1))[0]]
