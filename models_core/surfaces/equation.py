"""A polynomial as the textbook reads it: its coefficients in both units, and its canonical analysis."""

from collections.abc import Callable
from itertools import product
from math import prod
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.linalg import null_space
from scipy.special import stdtr

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.spec import Record, Setting, finite
from setpoint.models_core.linear.least_squares import LeastSquares, model_matrix
from setpoint.models_core.linear.terms import Basis, Column, term_label
from setpoint.models_core.surfaces.polynomial import PolynomialSurface
from setpoint.models_core.surfaces.scheffe import pseudo_coding, scheffe_expansion


class Coefficient(Record):
    """A term that only the natural equation needs, because the model skips the hierarchy, has no coded values."""

    term: list[str] = Field(description="The factors that it multiplies; empty for the constant.")
    label: str
    levels: dict[str, str] = Field(
        description="For categorical factors: the level, as a shift from their average."
    )
    coefficient: float | None = Field(description="In the factors' own units.")
    std_error: float | None = Field(description="Of `coefficient`.")
    coded_coefficient: float | None
    coded_std_error: float | None
    p_value: float | None = Field(description="Of the coded coefficient, always by least squares.")
    vif: float | None = Field(description="Variance inflation factor.")
    inclusion_probability: float | None = Field(description="Under model averaging: that the term is real.")


def coefficient_table(surface: PolynomialSurface, classical: LeastSquares | None) -> list[Coefficient]:
    """`classical` is the least-squares fit of the same terms, which gives the tests."""
    basis, space = surface.basis, surface.space
    if space.components:
        return _scheffe_table(surface, classical)
    with np.errstate(over="ignore", invalid="ignore"):
        columns, to_natural = _natural_expansion(basis)
        covariance = surface.coefficient_covariance if surface.df else surface.coefficient_covariance * np.nan
        natural = to_natural @ surface.coefficients
        natural_errors = np.sqrt(np.abs(np.sum(to_natural @ covariance * to_natural, axis=1)))
    coded = np.full((5, len(columns)), np.nan)
    coded[:2, : len(basis)] = surface.coefficients, np.sqrt(np.diag(covariance))
    if classical is not None:
        coded[2:4, : len(basis)] = _p_values(classical), _inflation_factors(classical)
    if surface.inclusion is not None:
        coded[4, : len(basis)] = surface.inclusion[basis.owners]
    return _rows(space, columns, natural, natural_errors, coded)


def _scheffe_table(surface: PolynomialSurface, classical: LeastSquares | None) -> list[Coefficient]:
    """Coded values are for pseudo-components. A component's own coefficient is a level, so it has no test."""
    basis, space = surface.basis, surface.space
    forms = [
        scheffe_expansion(basis, *coding)
        for coding in (pseudo_coding(space), (np.zeros(len(space)), np.ones(len(space))))
    ]
    columns = list(forms[0] | forms[1])
    maps = np.array([[form.get(column, np.full(len(basis), np.nan)) for column in columns] for form in forms])
    values = maps @ surface.coefficients
    errors = np.sqrt(np.abs(np.sum(maps @ surface.coefficient_covariance * maps, axis=2))) * (
        1 if surface.df else np.nan
    )
    coded = np.full((5, len(columns)), np.nan)
    coded[:2] = values[0], errors[0]
    if classical is not None and classical.error_ss:
        tested = [len(column) > 1 or column[0][0] not in space.components for column in columns]
        coded[2, tested] = 2 * stdtr(classical.df, -np.abs(values[0] / errors[0]))[tested]
    return _rows(space, columns, values[1], errors[1], coded)


def _rows(
    space: FactorSpace, columns: list[Column], natural: Floats, natural_errors: Floats, coded: Floats
) -> list[Coefficient]:
    """`coded` is (5, columns): coefficients, their errors, p-values, inflation factors and inclusion probabilities."""
    table = []
    figures = np.vstack([natural, natural_errors, coded]).T.tolist()
    for column, (value, error, *row) in zip(columns, figures, strict=True):
        term = tuple(index for index, _ in column)
        levels = {
            space.names[i]: space.factors[i].levels[place + 1] for i, place in column if space.categorical[i]
        }
        table.append(
            Coefficient(
                term=[space.names[index] for index in term],
                label=term_label(space, term) + (f" [{', '.join(levels.values())}]" if levels else ""),
                levels=levels,
                coefficient=finite(value),
                std_error=finite(error),
                coded_coefficient=finite(row[0]),
                coded_std_error=finite(row[1]),
                p_value=finite(row[2]),
                vif=finite(row[3]),
                inclusion_probability=finite(row[4]),
            )
        )
    return table


def _natural_expansion(basis: Basis) -> tuple[list[Column], Floats]:
    """Multiplies out each product of (value − centre) / half_range: the natural columns, and the map to them."""
    space = basis.space
    places: dict[Column, int] = {column: place for place, column in enumerate(basis.columns)}
    entries, centres, half_ranges = [], space.centres.tolist(), space.half_ranges.tolist()
    for source, column in enumerate(basis.columns):
        choices = [(True,) if centres[index] == 0 else (True, False) for index, _ in column]
        for keeps in product(*choices):
            kept = tuple(part for part, keep in zip(column, keeps, strict=True) if keep)
            shares = [
                (1 if keep else -centres[i]) / half_ranges[i]
                for (i, _), keep in zip(column, keeps, strict=True)
            ]
            entries.append((places.setdefault(kept, len(places)), source, prod(shares)))
    matrix = np.zeros((len(places), len(basis)))
    for target, source, share in entries:
        matrix[target, source] += share
    return list(places), matrix


def _p_values(fit: LeastSquares) -> Floats:
    size = len(fit.basis)
    if not fit.error_ss:
        return np.full(size, np.nan)
    t = fit.coefficients[:size] / np.sqrt(fit.error_variance * np.diag(fit.dispersion)[:size])
    return 2 * stdtr(fit.df, -np.abs(t))


def _inflation_factors(fit: LeastSquares) -> Floats:
    matrix = model_matrix(fit.sample, fit.basis)[:, : len(fit.basis)]
    constant = matrix[:, :1] / np.linalg.norm(matrix[:, 0])
    squares = np.sum((matrix - constant * (constant.T @ matrix)) ** 2, axis=0)
    return np.r_[np.nan, (squares * np.diag(fit.dispersion)[: len(squares)])[1:]]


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
    for column, coefficient in zip(surface.basis.columns[1:], surface.coefficients[1:], strict=True):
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
    # A mixture's point and axes lie within its total.
    plane = null_space(space.sum_slopes[None, numeric]) if space.components else np.eye(len(numeric))
    start, within = space.on_total(np.zeros(len(space)))[numeric], plane.T @ curvature @ plane
    values, vectors = np.linalg.eigh(within)
    if np.abs(values).max() <= 1e-9 * np.abs(curvature).max():
        return None
    vectors = plane @ vectors
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))])
    point = np.zeros(len(space))
    point[numeric] = start - plane @ np.linalg.pinv(within, 1e-9, hermitian=True) @ plane.T @ (
        slopes / 2 + curvature @ start
    )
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
