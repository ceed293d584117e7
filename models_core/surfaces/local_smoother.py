"""Locally weighted linear regression, and its bandwidth by PRESS**."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from setpoint.models_core.domain.arrays import Floats, Ints, StoredFloats, batches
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
JITTER = 1e-14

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
        basis, regressors, products, _ = self._geometry
        rows = _nearness(self.squared_distances(x), np.array([self.bandwidth]))[0] * self.weights
        totals = rows.sum(axis=1, keepdims=True)
        centres = rows @ regressors / totals
        scatter = (rows @ products / totals).reshape(*centres.shape, -1) - centres[..., None] * centres[
            :, None
        ]
        tilt = np.linalg.solve(scatter + JITTER * np.eye(len(basis)), (basis(x) - centres)[..., None])[..., 0]
        rows *= tilt @ regressors.T + (1 - np.sum(tilt * centres, axis=1, keepdims=True))
        return rows / rows.sum(axis=1, keepdims=True)

    @cached_property
    def own_distances(self) -> Floats:
        return self.squared_distances(self.x)

    @cached_property
    def _terms(self) -> tuple[tuple[Ints, ...], Floats]:
        """The pairs among 1, the regressors and the values; and (pairs, settings), their weighted products."""
        columns = np.vstack([np.ones(len(self.x)), self._geometry[1].T, self.values - self.values.mean()])
        pairs = np.nonzero(np.tri(len(columns)))
        return pairs, columns[pairs[0]] * columns[pairs[1]] * self.weights

    def own_fits(self, bandwidths: Floats) -> tuple[Floats, Floats]:
        """By (bandwidth, setting of its own): the fit, and the setting's own weight in it.

        Only the local sums are formed, and all their Cholesky factors grow together, a column at a time.
        """
        regressors, (pairs, products) = self._geometry[1], self._terms
        size, shape = regressors.shape[1] + 1, (len(bandwidths), len(self.x))
        nearness = _nearness(self.own_distances, bandwidths)
        sums = np.zeros((size + 2, size + 1, nearness[..., 0].size))
        sums[pairs] = products @ nearness.reshape(-1, len(self.x)).T
        least = JITTER * sums[0, 0]
        sums[np.arange(1, size), np.arange(1, size)] += least
        sums[-1, 0], sums[-1, 1:size] = 1, np.tile(regressors.T, len(bandwidths))
        for column in range(size):
            rest = sums[column:, column]
            rest -= np.einsum("ijk,jk->ik", sums[column:, :column], sums[column, :column])
            rest /= np.sqrt(np.maximum(rest[0], least))
        values, own = sums[-2:, :size]
        fitted, spread = np.einsum("jk,jk->k", values, own), np.einsum("jk,jk->k", own, own)
        own_weight = spread.reshape(shape) * np.diagonal(nearness, axis1=1, axis2=2) * self.weights
        return fitted.reshape(shape) + self.values.mean(), own_weight

    def row_batches(self, x: Floats) -> Iterator[tuple[slice, Floats]]:
        for part in batches(len(x), len(self.x) + self._geometry[2].shape[1]):
            yield part, self.rows(x[part])

    def smooth(self, x: Floats) -> Floats:
        return np.concatenate([rows @ self.values for _, rows in self.row_batches(x)])

    def tuning(self, *others: Parameter) -> Tuning:
        return Tuning(
            parameters=[Parameter(name="bandwidth", value=self.bandwidth), *others], curve=self.curve
        )


def _nearness(squared_distances: Floats, bandwidths: Floats) -> Floats:
    """The kernel's weights, for each bandwidth."""
    weights = squared_distances * (-1 / bandwidths[:, None, None] ** 2)
    np.exp(np.maximum(weights, -40, out=weights), out=weights)
    weights += WEIGHT_FLOOR
    return weights


def row_fits(sample: Sample, hat: Floats) -> tuple[Floats, Floats]:
    """Each row's fitted value and leverage, from a smoother matrix on the distinct settings."""
    return _by_row(sample, hat @ sample.points.means, hat.diagonal())


def _by_row(sample: Sample, fitted: Floats, own_weights: Floats) -> tuple[Floats, Floats]:
    points = sample.points
    return fitted[..., points.index], (own_weights / points.weights)[..., points.index] * sample.weights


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
    distances = np.partition(smoother.own_distances, neighbours, axis=1)[:, neighbours]
    reach = max(np.sqrt(np.median(distances)), 0.005)
    lower = PAPER_BANDWIDTHS[0] / 1.15 ** np.arange(30, 0, -1)
    return np.r_[lower[lower >= reach], PAPER_BANDWIDTHS]


def _scan(smoother: LocalSmoother, sample: Sample, linear: LeastSquares) -> Iterator[tuple[float, float]]:
    """Bandwidths with their PRESS**, rising; computed several at a time where the matrices are small."""
    candidates, count = _candidates(smoother), len(smoother.x)
    width = max(2**20 // 20, 16 * count**2, count * linear.coefficients.size**2, len(sample))
    for part in batches(len(candidates), width):
        fitted, leverage = _by_row(sample, *smoother.own_fits(candidates[part]))
        errors = sample.y - fitted
        press = left_out_errors(errors, leverage) ** 2 @ sample.weights
        gain = 1 - errors**2 @ sample.weights / linear.error_ss
        scores = press / np.maximum(len(sample) - leverage.sum(axis=1) + linear.df * gain, 1e-12)
        yield from zip(candidates[part][scores > 0].tolist(), scores[scores > 0].tolist(), strict=True)
