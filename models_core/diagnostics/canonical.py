"""Canonical analysis: where a quadratic is flat, and its shape there."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import Field

from models_core.domain.arrays import Flags, Floats
from models_core.domain.spec import Record, Setting
from models_core.surfaces.polynomial import PolynomialSurface

# An axis that curves less than this share of the strongest is a ridge.
FLAT = 0.05


class CanonicalAxis(Record):
    eigenvalue: float
    direction: list[float] = Field(description="In coded units, in the order of the numeric factors.")


class StationaryPoint(Record):
    """Categorical factors are at their average. On an exact ridge, the point of it nearest the centre."""

    setting: Setting
    nature: Literal["maximum", "minimum", "saddle", "ridge"]
    value: float = Field(description="The polynomial's value there, on the model's scale.")
    extrapolated: bool
    axes: list[CanonicalAxis]


def stationary_point(
    surface: PolynomialSurface, extrapolated: Callable[[Floats], Flags]
) -> StationaryPoint | None:
    """None unless the polynomial has second-order terms in numeric factors, and none higher."""
    space = surface.space
    slopes, curvature = np.zeros(len(space)), np.zeros((len(space), len(space)))
    for column, coefficient in zip(surface.basis.columns[1:], surface.term_coefficients[1:], strict=True):
        term = tuple(index for index, _ in column)
        if space.categorical[list(term)].any():
            continue
        if len(term) > 2:
            return None
        (slopes if len(term) == 1 else curvature)[term] = coefficient
    numeric = np.flatnonzero(~space.categorical)
    slopes, curvature = slopes[numeric], ((curvature + curvature.T) / 2)[np.ix_(numeric, numeric)]
    if np.abs(curvature).max(initial=0) <= 1e-9 * np.abs(slopes).max(initial=0):
        return None
    values, vectors = np.linalg.eigh(curvature)
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))])
    point = np.zeros(len(space))
    point[numeric] = -np.linalg.pinv(curvature, 1e-9, hermitian=True) @ slopes / 2
    return StationaryPoint(
        setting=space.subset(numeric.tolist()).decode(point[numeric]),
        nature=_nature(values),
        value=surface.coefficients[0] + point[numeric] @ (slopes + curvature @ point[numeric]),
        extrapolated=bool(extrapolated(point[None])[0]),
        axes=[
            CanonicalAxis(eigenvalue=v, direction=axis.tolist())
            for v, axis in zip(values[::-1], vectors.T[::-1], strict=True)
        ],
    )


def _nature(eigenvalues: Floats) -> Literal["maximum", "minimum", "saddle", "ridge"]:
    curved = eigenvalues[np.abs(eigenvalues) >= FLAT * np.abs(eigenvalues).max()]
    if curved.min() < 0 < curved.max():
        return "saddle"
    if len(curved) < len(eigenvalues):
        return "ridge"
    return "maximum" if curved[0] < 0 else "minimum"
