"""A polynomial's coefficients, in coded and in natural units."""

from itertools import product

import numpy as np
from pydantic import Field
from scipy.special import stdtr

from models_core.domain.arrays import Floats
from models_core.domain.spec import Record, finite
from models_core.surfaces.least_squares import LeastSquares, model_matrix
from models_core.surfaces.polynomial import PolynomialSurface
from models_core.surfaces.terms import Basis, Column, term_label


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
    with np.errstate(over="ignore", invalid="ignore"):
        columns, to_natural = _natural_expansion(basis)
        covariance = surface.covariance if surface.df else surface.covariance * np.nan
        natural = to_natural @ surface.term_coefficients
        natural_errors = np.sqrt(np.abs(np.sum(to_natural @ covariance * to_natural, axis=1)))
    coded = np.full((5, len(columns)), np.nan)
    coded[:2, : len(basis)] = surface.term_coefficients, np.sqrt(np.diag(covariance))
    if classical is not None:
        coded[2:4, : len(basis)] = _p_values(classical), _inflation_factors(classical)
    if surface.inclusion is not None:
        coded[4, : len(basis)] = surface.inclusion[basis.owners]
    table = []
    for column, value, error, row in zip(columns, natural, natural_errors, coded.T, strict=True):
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
    entries = []
    for source, column in enumerate(basis.columns):
        choices = [(True,) if space.centres[index] == 0 else (True, False) for index, _ in column]
        for keeps in product(*choices):
            kept = tuple(part for part, keep in zip(column, keeps, strict=True) if keep)
            shares = [
                (1 if keep else -space.centres[i]) / space.half_ranges[i]
                for (i, _), keep in zip(column, keeps, strict=True)
            ]
            entries.append((places.setdefault(kept, len(places)), source, np.prod(shares)))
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
