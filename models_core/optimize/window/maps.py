"""Conformance around a setting, for plots."""

from itertools import combinations

import numpy as np
from pydantic import Field

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.spec import Record
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.optimize.window.requirement import movable
from setpoint.models_core.predictive.distribution import PosteriorPredictive
from setpoint.models_core.predictive.quadrature import Effort

GRID = 25
MAPPED_FACTORS = 3


class ConformanceProfile(Record):
    """Along one factor, with the others at the result's `setting`."""

    factor: str
    values: list[float]
    probabilities: list[float]


class ConformanceMap(Record):
    """Over two factors, with the others at the result's `setting`."""

    across: str
    up: str
    across_values: list[float]
    up_values: list[float]
    probabilities: list[list[float]] = Field(
        description="A row for each of `up_values`; 0 beyond a mixture's total."
    )


def _spending(region: Region) -> Floats:
    """By factor: how much of `_spare` a coded unit uses."""
    mixture = region.space.mixture
    return region.space.half_ranges * np.isin(region.space.names, mixture.components if mixture else [])


def _spare(region: Region, x: Floats) -> Floats:
    """By setting: what the ranged components of a mixture leave of its total."""
    if (mixture := region.space.mixture) is None:
        return np.zeros(len(x))
    return mixture.total - region.space.to_natural(x) @ (
        (_spending(region) > 0) & (np.arange(x.shape[1]) != region.balance)
    )


def conformance_plots(
    predictive: PosteriorPredictive, region: Region, point: Floats
) -> tuple[list[ConformanceProfile], list[ConformanceMap]]:
    """A profile of every factor that can move, and maps of those that conformance depends on most."""
    names, slopes = region.space.names, _spending(region)
    highs = np.where(slopes > 0, point + _spare(region, point[None]) / np.maximum(slopes, 1e-300), np.inf)
    grid = np.linspace(region.box.low, np.minimum(region.box.high, highs), GRID)
    values = region.space.to_natural(grid).T.tolist()

    def over(*factors: int) -> Floats:
        x = np.tile(point, (GRID ** len(factors), 1))
        x[:, factors] = np.column_stack([mesh.ravel() for mesh in np.meshgrid(*grid.T[list(factors)])])
        x = region.balanced(x)
        chances = predictive.probability(x, Effort.SEARCH) * (
            _spare(region, x) > -1e-9 * slopes.max() - 1e-300
        )
        return chances.clip(0, 1).round(4).reshape([GRID] * len(factors))

    curves = {index: over(index) for index in np.flatnonzero(movable(region)).tolist()}
    steepest = sorted(sorted(curves, key=lambda index: -np.ptp(curves[index]))[:MAPPED_FACTORS])
    profiles = [
        ConformanceProfile(factor=names[index], values=values[index], probabilities=curve.tolist())
        for index, curve in curves.items()
    ]
    return profiles, [
        ConformanceMap(
            across=names[across],
            up=names[up],
            across_values=values[across],
            up_values=values[up],
            probabilities=over(across, up).tolist(),
        )
        for across, up in combinations(steepest, 2)
    ]
