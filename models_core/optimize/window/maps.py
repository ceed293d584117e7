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
    probabilities: list[list[float]] = Field(description="A row for each of `up_values`.")


def conformance_plots(
    predictive: PosteriorPredictive, region: Region, point: Floats
) -> tuple[list[ConformanceProfile], list[ConformanceMap]]:
    """A profile of every factor that can move, and maps of those that conformance depends on most."""
    names, grid = region.space.names, np.linspace(region.box.low, region.box.high, GRID)
    values = region.space.to_natural(grid).T.tolist()

    def over(*factors: int) -> Floats:
        x = np.tile(point, (GRID ** len(factors), 1))
        x[:, factors] = np.column_stack([mesh.ravel() for mesh in np.meshgrid(*grid.T[list(factors)])])
        return predictive.probability(x, Effort.SEARCH).clip(0, 1).round(4).reshape([GRID] * len(factors))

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
