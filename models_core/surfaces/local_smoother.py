"""Locally weighted linear regression, and its bandwidth by PRESS**."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from setpoint.models_core.domain.arrays import Floats, StoredFloats, batches
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.spec import Stored
from setpoint.models_core.linear.least_squares import ROUNDING, LeastSquares, column_count, linear_fit
from setpoint.models_core.linear.residuals import left_out_errors
from setpoint.models_core.linear.terms import Basis, terms_of_order
from setpoint.models_core.surfaces.base import Parameter, Tuning, TuningCurve

MAX_SETTINGS = 3000
PAPER_BANDWIDTHS = np.arange(30, 101) / 100
# Far from the data every kernel weight vanishes; this floor leaves the plain linear fit.
WEIGHT_FLOOR = 1e-10

Bandwidth = Annotated[
    float | None,
    Field(
        ge=0.005,
        le=100,
        description="How far a run's influence reaches, with each range as 1. Default: what predicts best.",
    ),
]


class LocalSmoother(Stored):
    """Smooths `values`, given at the distinct settings `x` with total `weights`."""

    space: FactorSpace
    x: StoredFloats
    values: StoredFloats
    weights: StoredFloats
    bandwidth: float
    curve: TuningCurve | None = None

    @cached_property
    def _geometry(self) -> tuple[Basis, Floats, Floats, Floats]:
        basis = Basis(self.space, terms_of_order(self.space, "linear")[1:])
        regressors = basis(self.x)
        products = (regressors[:, :, None] * regressors[:, None, :]).reshape(len(self.x), -1)
        return basis, regressors, products, self.space.to_unit(self.x)

    def squared_distances(self, x: Floats) -> Floats:
        """To each of the smoother's settings, less the nearest one's."""
        units = self._geometry[3]
        distances = np.sum(units**2, axis=1) - 2 * self.space.to_unit(x) @ units.T
        return distances - distances.min(axis=1, keepdims=True)

    def rows(self, x: Floats) -> Floats:
        """The smoother's weights: `rows(x) @ values` is its fit at x."""
        return self.rows_at(x, np.array([self.bandwidth]))[0]

    def rows_at(self, x: Floats, bandwidths: Floats) -> Floats:
        """The same for each of several bandwidths."""
        basis, regressors, products, _ = self._geometry
        rows = np.exp(np.maximum(self.squared_distances(x) / -(bandwidths[:, None, None] ** 2), -40))
        rows += WEIGHT_FLOOR
        rows *= self.weights
        totals = rows.sum(axis=2, keepdims=True)
        centres = rows @ regressors / totals
        scatter = (rows @ products / totals).reshape(*centres.shape, -1) - centres[..., None] * centres[
            ..., None, :
        ]
        tilt = np.linalg.solve(scatter + 1e-14 * np.eye(len(basis)), (basis(x) - centres)[..., None])[..., 0]
        rows *= tilt @ regressors.T + (1 - np.sum(tilt * centres, axis=2, keepdims=True))
        return rows / rows.sum(axis=2, keepdims=True)

    def row_batches(self, x: Floats) -> Iterator[tuple[slice, Floats]]:
        for part in batches(len(x), len(self.x) + self._geometry[2].shape[1]):
            yield part, self.rows(x[part])

    def smooth(self, x: Floats) -> Floats:
        return np.concatenate([rows @ self.values for _, rows in self.row_batches(x)])

    def tuning(self, *others: Parameter) -> Tuning:
        return Tuning(
            parameters=[Parameter(name="bandwidth", value=self.bandwidth), *others], curve=self.curve
        )


def row_fits(sample: Sample, hat: Floats) -> tuple[Floats, Floats]:
    """Each row's fitted value and leverage, from a smoother matrix on the distinct settings, or a stack of them."""
    points = sample.points
    leverage = (np.diagonal(hat, axis1=-2, axis2=-1) / points.weights)[..., points.index] * sample.weights
    return (hat @ points.means)[..., points.index], leverage


def noise_estimate(sample: Sample, hat: Floats) -> tuple[float, float]:
    """The noise variance and its df, n − 2 tr H + tr HᵀH."""
    weights = sample.points.weights
    df = len(sample) - 2 * np.trace(hat) + weights @ hat**2 @ (1 / weights)
    error_ss = sample.weights @ (sample.y - row_fits(sample, hat)[0]) ** 2
    return (float(error_ss / df), float(df)) if df >= 0.5 else (0.0, 0.0)


def check_smoothable(sample: Sample) -> None:
    needed = column_count(sample, terms_of_order(sample.space, "linear")) + 1
    if len(sample.points) < needed:
        raise InputError(
            "too_few_runs",
            f"A local fit of '{sample.name}' needs {needed} distinct settings; there are {len(sample.points)}.",
        )
    if len(sample.points) > MAX_SETTINGS:
        raise InputError(
            "too_many_runs",
            f"A local fit takes at most {MAX_SETTINGS:,} distinct settings; '{sample.name}' has "
            f"{len(sample.points):,}. Use `auto` or `kriging`.",
        )


def fit_smoother(sample: Sample, bandwidth: float | None) -> LocalSmoother:
    check_smoothable(sample)
    points = sample.points
    linear = linear_fit(sample)
    smoother = LocalSmoother(
        space=sample.space,
        x=points.x,
        values=points.means,
        weights=points.weights,
        bandwidth=bandwidth or 1.0,
    )
    if bandwidth is not None or linear.error_ss <= ROUNDING * sample.total_ss:
        return smoother
    tried: list[float] = []
    scores: list[float] = []
    for candidate, score in _scan(smoother, sample, linear):
        tried.append(candidate)
        scores.append(score)
        if len(scores) > 1 and abs(score - scores[-2]) < 0.01 * scores[-2]:
            break
    if not scores:
        return smoother
    # A curve that only rises flattens at its worst, which the paper's rule would take.
    best = len(scores) - 1 if scores[-1] <= 1.02 * min(scores) else int(np.argmin(scores))
    curve = TuningCurve(parameter="bandwidth", criterion="PRESS**", values=tried, scores=scores)
    return smoother.replace(bandwidth=tried[best], curve=curve)


def _candidates(smoother: LocalSmoother) -> Floats:
    """The paper's scan, led in from lower down where the runs are dense enough for that."""
    neighbours = min(2 * len(smoother.space) + 2, len(smoother.x) - 1)
    distances = np.partition(smoother.squared_distances(smoother.x), neighbours, axis=1)[:, neighbours]
    reach = max(np.sqrt(np.median(distances)), 0.005)
    lower = PAPER_BANDWIDTHS[0] / 1.15 ** np.arange(30, 0, -1)
    return np.r_[lower[lower >= reach], PAPER_BANDWIDTHS]


def _scan(smoother: LocalSmoother, sample: Sample, linear: LeastSquares) -> Iterator[tuple[float, float]]:
    """Bandwidths with their PRESS**, rising; computed several at a time where the matrices are small."""
    candidates = _candidates(smoother)
    for part in batches(len(candidates), max(2**20 // 24, 32 * len(smoother.x) ** 2, len(sample))):
        fitted, leverage = row_fits(sample, smoother.rows_at(smoother.x, candidates[part]))
        errors = sample.y - fitted
        press = left_out_errors(errors, leverage) ** 2 @ sample.weights
        gain = 1 - errors**2 @ sample.weights / linear.error_ss
        scores = press / np.maximum(len(sample) - leverage.sum(axis=1) + linear.df * gain, 1e-12)
        yield from zip(candidates[part][scores > 0].tolist(), scores[scores > 0].tolist(), strict=True)
