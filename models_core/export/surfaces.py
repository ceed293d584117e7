"""Each form of surface as expressions: its mean at a setting, and the variance of that mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.export.expression import (
    MOST_NUMBERS,
    MOST_TERMS,
    Expression,
    TooLarge,
    add_all,
    column,
    dot,
    elements,
    exp,
    least,
    maximum,
    minimum,
    number,
    product,
    sqrt,
    stack,
    total,
    weighted_sum,
)
from setpoint.models_core.export.factors import Point, basis_values, squared_gaps, unit_values
from setpoint.models_core.export.formulas import formula_value
from setpoint.models_core.gp.kernels import ShapeName
from setpoint.models_core.linear.terms import Basis, terms_of_order
from setpoint.models_core.model.known import FormulaSurface
from setpoint.models_core.surfaces.base import Surface
from setpoint.models_core.surfaces.blend import BlendSurface
from setpoint.models_core.surfaces.kernel_smoother import SmootherSurface
from setpoint.models_core.surfaces.kriging import LARGEST_GAP, KrigingSurface
from setpoint.models_core.surfaces.local_linear import LocalLinearSurface
from setpoint.models_core.surfaces.local_smoother import WEIGHT_FLOOR, LocalSmoother
from setpoint.models_core.surfaces.lssvr import LssvrSurface
from setpoint.models_core.surfaces.mrr1 import Mrr1Surface
from setpoint.models_core.surfaces.mrr2 import Mrr2Surface
from setpoint.models_core.surfaces.polynomial import PolynomialSurface
from setpoint.models_core.surfaces.rbf import RbfSurface
from setpoint.models_core.surfaces.yardstick import MeasuredSurface


class Unmatched(Exception):
    """No expression gives what `predict` does. The message says why."""


@dataclass(frozen=True)
class SurfaceAt:
    """`variance` is built on demand: it may need a matrix of runs by runs."""

    mean: Expression
    variance: Callable[[], Expression]


def surface_at(surface: Surface, x: Point) -> SurfaceAt:
    if surface.form not in FORMS:
        raise Unmatched(f"the surface '{surface.form}' has no exported form")
    return FORMS[surface.form](surface, x)


def _polynomial(surface: PolynomialSurface, x: Point) -> SurfaceAt:
    columns = basis_values(surface.basis, x)

    def variance() -> Expression:
        """By a triangular root of the covariance, which takes half the arithmetic."""
        covariance = surface.coefficient_covariance
        sds = np.sqrt(np.abs(covariance.diagonal())) + 1e-150
        values, axes = np.linalg.eigh(covariance / sds / sds[:, None])
        return total(
            product(np.linalg.qr((axes * np.sqrt(values.clip(min=0))).T).R * sds, stack(columns)) ** 2
        )

    return SurfaceAt(weighted_sum(surface.coefficients, columns), variance)


def _formula(surface: FormulaSurface, x: Point) -> SurfaceAt:
    return SurfaceAt(formula_value(surface, x)[0], lambda: number(0))


def _blend(surface: BlendSurface, x: Point) -> SurfaceAt:
    members = [surface_at(each, x) for each in surface.surfaces]
    mean = weighted_sum(surface.weights, (each.mean for each in members))
    return SurfaceAt(
        mean,
        lambda: weighted_sum(
            surface.calibration * surface.weights,
            (each.variance() + (each.mean - mean) ** 2 for each in members),
        ),
    )


def _measured(surface: MeasuredSurface, x: Point) -> SurfaceAt:
    return _against(surface.yardstick, x, surface_at(surface.smoother, x).mean)


def _against(yardstick: KrigingSurface, x: Point, mean: Expression) -> SurfaceAt:
    """As `KrigingSurface.measure`."""

    def variance() -> Expression:
        own = _kriging(yardstick, x)
        return own.variance() + minimum(abs(mean - own.mean), LARGEST_GAP) ** 2

    return SurfaceAt(mean, variance)


def _centred_units(surface: Surface, x: Point) -> list[Expression]:
    return [each - 0.5 for each in unit_values(surface.space, x)]


def _shape(name: ShapeName, squares: Expression) -> tuple[Expression, Expression]:
    """The correlations, and how fast they fall with the squared distance."""
    if name == "gaussian":
        correlation = exp(-minimum(squares, 80))
        return correlation, correlation
    distance = sqrt(5 * squares)
    decay = exp(-minimum(distance, 80))
    return (1 + distance + 5 / 3 * squares) * decay, 5 / 6 * (1 + distance) * decay


def _kriging(surface: KrigingSurface, x: Point) -> SurfaceAt:
    (basis, posterior), runs, u = surface.parts, surface.runs, _centred_units(surface, x)
    fit, columns = posterior.expansion(), basis_values(basis, x)
    gaps = squared_gaps(fit.centres, [each * stretch for each, stretch in zip(u, fit.stretch, strict=True)])
    correlations, falls = _shape(surface.kernel, add_all(gaps))
    standardised = dot(fit.alpha, correlations) + weighted_sum(surface.trend_axes @ fit.beta, columns)
    mean = runs.y_centre + runs.y_scale * standardised

    def variance() -> Expression:
        if posterior.width**2 > MOST_NUMBERS:
            raise TooLarge
        maps, trend = posterior.error_maps(), elements(product(surface.trend_axes.T, stack(columns)))
        removed = product(maps.whitener, correlations)
        added = _squared_length(maps.from_removed, removed, trend)
        if maps.from_kernel is not None:
            shifts = [dot(-fit.alpha, falls * gap) for gap in gaps]
            added += _squared_length(maps.from_kernel, correlations, [*trend, *u, *shifts])
        return runs.y_scale**2 * (surface.process_variance * maximum(1 - total(removed**2), 0) + added)

    return _against(surface.yardstick, x, mean) if surface.yardstick else SurfaceAt(mean, variance)


def _squared_length(matrix: Floats, vector: Expression, rest: Sequence[Expression]) -> Expression:
    """Of the matrix times the vector with the `rest` after it."""
    left, right = np.hsplit(matrix, [vector.length])
    return total((product(left, vector) + product(right, stack(rest))) ** 2)


def _rbf(surface: RbfSurface, x: Point) -> SurfaceAt:
    squares = add_all(squared_gaps(surface.yardstick.runs.u, _centred_units(surface, x)))
    return _kernel_smoother(surface, x, -sqrt(squares + surface.kernel.width**2))


def _lssvr(surface: LssvrSurface, x: Point) -> SurfaceAt:
    kernel, centres, u = surface.kernel, surface.yardstick.runs.u, _centred_units(surface, x)
    if kernel.name == "polynomial":
        return _kernel_smoother(surface, x, (1 + product(centres, stack(u)) / kernel.width) ** kernel.degree)
    return _kernel_smoother(
        surface, x, _shape(kernel.name, add_all(squared_gaps(centres, u)) / kernel.width)[0]
    )


def _kernel_smoother(surface: SmootherSurface, x: Point, kernel: Expression) -> SurfaceAt:
    runs = surface.yardstick.runs
    return _against(
        surface.yardstick, x, runs.y_centre + runs.y_scale * (dot(surface.alpha, kernel) + surface.bias)
    )


def _local_linear(surface: LocalLinearSurface, x: Point) -> SurfaceAt:
    return _from_rows(surface, _local_rows(surface.smoother, x))


def _mrr1(surface: Mrr1Surface, x: Point) -> SurfaceAt:
    smoother, polynomial = surface.smoother, surface.polynomial
    weights = polynomial.dispersion @ polynomial.basis(smoother.x).T * smoother.weights
    plain = product(weights.T, stack(basis_values(polynomial.basis, x)))
    return _from_rows(surface, surface.mixing * _local_rows(smoother, x) + (1 - surface.mixing) * plain)


def _mrr2(surface: Mrr2Surface, x: Point) -> SurfaceAt:
    plain, smoother = _polynomial(surface.polynomial, x), surface.smoother
    return SurfaceAt(
        plain.mean + surface.mixing * dot(smoother.values, _local_rows(smoother, x)), plain.variance
    )


def _from_rows(surface: LocalLinearSurface, rows: Expression) -> SurfaceAt:
    smoother = surface.smoother
    return SurfaceAt(
        dot(smoother.values, rows), lambda: dot(surface.noise_variance / smoother.weights, rows**2)
    )


def _local_rows(smoother: LocalSmoother, x: Point) -> Expression:
    """The weight that a local linear fit gives each run. Moments are taken about their centre, which rounds least."""
    space = smoother.space
    basis = Basis(space, terms_of_order(space, "linear")[1:])
    if len(basis) ** 3 > 2 * MOST_TERMS:
        raise TooLarge
    distances = add_all(squared_gaps(space.to_unit(smoother.x), unit_values(space, x)))
    nearness = exp(maximum((least(distances) - distances) / smoother.bandwidth**2, -40))
    weights = (nearness + WEIGHT_FLOOR) * column(smoother.weights)
    weights /= total(weights)
    regressors = basis(smoother.x).T
    centres = [dot(each, weights) for each in regressors]
    gaps = [column(each) - centre for each, centre in zip(regressors, centres, strict=True)]
    scatter = [
        [total(weights * gap * other) + 1e-14 * (other is gap) for other in gaps[: at + 1]]
        for at, gap in enumerate(gaps)
    ]
    tilt = _solve(
        scatter, [own - centre for own, centre in zip(basis_values(basis, x), centres, strict=True)]
    )
    rows = weights * (1 + add_all(slope * gap for slope, gap in zip(tilt, gaps, strict=True)))
    return rows / total(rows)


def _solve(lower: list[list[Expression]], right: list[Expression]) -> list[Expression]:
    """Gaussian elimination on a positive definite matrix, given as its lower triangle. Both are overwritten."""
    size = len(right)
    for pivot in range(size):
        for row in range(pivot + 1, size):
            ratio = lower[row][pivot] / lower[pivot][pivot]
            right[row] -= ratio * right[pivot]
            for place in range(pivot + 1, row + 1):
                lower[row][place] -= ratio * lower[place][pivot]
    for row in reversed(range(size)):
        known = add_all(lower[later][row] * right[later] for later in range(row + 1, size))
        right[row] = (right[row] - known) / lower[row][row]
    return right


FORMS: dict[str, Callable[[Any, Point], SurfaceAt]] = {
    "polynomial": _polynomial,
    "averaged": _polynomial,
    "cubic": _polynomial,
    "formula": _formula,
    "ensemble": _blend,
    "measured": _measured,
    "kriging": _kriging,
    "rbf": _rbf,
    "lssvr": _lssvr,
    "local_linear": _local_linear,
    "mrr1": _mrr1,
    "mrr2": _mrr2,
}
