"""What a tuned Gaussian process says about new settings: exactly, or on many runs through a few of them."""

from typing import Protocol

import numpy as np
from scipy.linalg import lapack

from setpoint.models_core.domain.arrays import Floats, batches
from setpoint.models_core.domain.lazy import lazy
from setpoint.models_core.gp.kernels import SHAPES, ShapeName, squared_distances
from setpoint.models_core.gp.process import GaussianProcess
from setpoint.models_core.gp.runs import Runs
from setpoint.models_core.gp.system import cholesky, invert_lower, times_lower


class Posterior(Protocol):
    """In the standardised units of `Runs`. `width` is the number of kernel columns that a point needs."""

    width: int

    def mean(self, u: Floats, trend: Floats) -> Floats: ...

    def estimate(self, u: Floats, trend: Floats) -> tuple[Floats, Floats]:
        """The mean and its variance."""

    def misfit(self) -> tuple[Floats, Floats]:
        """At each run: the residual, and one minus the leverage."""


class ExactPosterior:
    """`covariance` is that of the tuned logs; their uncertainty widens every interval."""

    def __init__(self, process: GaussianProcess, variance: float, covariance: Floats) -> None:
        self._process, self._variance, self._covariance = process, variance, covariance
        self.width = len(process.runs)

    def mean(self, u: Floats, trend: Floats) -> Floats:
        return self._process.correlations(u)[1] @ self._process.alpha + trend @ self._process.beta

    def estimate(self, u: Floats, trend: Floats) -> tuple[Floats, Floats]:
        process = self._process
        stretched, cross, fall = process.correlations(u)
        unexplained = process.system.unexplained(cross, trend) + self._unseen_slopes(u, cross, trend)
        alpha_falls, beta_falls = self._coefficient_falls
        slopes = -(cross @ alpha_falls + trend @ beta_falls)
        slopes[:, :-1] += process.kernel_shifts(stretched, fall)
        # Twice (Harville and Jeske): tuning adds this error, and the plug-in variance is as much too small.
        from_tuning = 2 * np.einsum("ij,ij->i", slopes @ self._covariance, slopes)
        return cross @ process.alpha + trend @ process.beta, self._variance * unexplained + from_tuning

    @lazy
    def _coefficient_falls(self) -> tuple[Floats, Floats]:
        return self._process.system.solve(self._process.shifts)

    def _unseen_slopes(self, u: Floats, cross: Floats, trend: Floats) -> Floats:
        """A factor that was tuned away may still have a slope too small to see: what estimating it would add."""
        alpha, beta, variances = self._slope_fits
        return (u - cross @ alpha - trend @ beta) ** 2 @ variances

    @lazy
    def _slope_fits(self) -> tuple[Floats, Floats, Floats]:
        """The process fitted to each column of settings, and the variance of a slope along it."""
        system, u = self._process.system, self._process.runs.u
        information = (system.contrasts(u) ** 2).sum(axis=0)
        # A column that is constant, or in the trend, has no slope left to estimate.
        free = information > 1e-9 / (1 + self._process.nugget)
        return *system.solve(u), np.divide(1, information, out=np.zeros(len(free)), where=free)

    def misfit(self) -> tuple[Floats, Floats]:
        system = self._process.system
        return system.diagonal * self._process.alpha, system.diagonal * system.precision_diagonal


CANDIDATES = 2500
MOST_INDUCING = 1000
LEAST_NUGGET = 1e-8


class InducingPosterior:
    """Regression on the whitened kernel columns of the inducing points; what they miss counts as noise."""

    def __init__(self, runs: Runs, trend: Floats, shape: ShapeName, logs: Floats, variance: float) -> None:
        self._runs, self._trend, self._shape, self._variance = runs, trend, SHAPES[shape], variance
        self._stretch, self._nugget = np.exp(logs[:-1] / 2)[runs.owners], max(np.exp(logs[-1]), LEAST_NUGGET)
        self._centres, self._whitener = self._choose_centres()
        self.width = len(self._centres)
        gram = np.diag(np.append(np.ones(self.width), np.zeros(trend.shape[1])))
        moments = np.zeros(len(gram))
        for part in batches(len(runs), self.width):
            features, missed = self._features(runs.u[part], trend[part])
            scale = (self._nugget / runs.weights[part] + missed) ** -0.5
            features *= scale
            gram += features @ features.T
            moments += features @ (scale * runs.y[part])
        self._spread = invert_lower(cholesky(gram))
        self._coefficients = self._spread.T @ (self._spread @ moments)
        self._alpha = self._whitener.T @ self._coefficients[: self.width]

    def _choose_centres(self) -> tuple[Floats, Floats]:
        """Pivoted Cholesky takes the worst explained point next, until the rest is far below the noise."""
        candidates = self._runs.u[self._runs.spread_out(CANDIDATES)] * self._stretch
        kernel = self._shape(squared_distances(candidates, candidates))[0]
        # Breaks the tie for the first pivot the same way whatever the rounding.
        kernel.flat[:: len(kernel) + 1] = 1
        factor, pivots, rank, _ = lapack.dpstrf(kernel.T, tol=1e-3 * min(self._nugget, 1), lower=True)
        rank = min(rank, MOST_INDUCING)
        return candidates[pivots[:rank] - 1], invert_lower(np.tril(factor[:rank, :rank]))

    def _cross(self, u: Floats) -> Floats:
        return self._shape(squared_distances(u * self._stretch, self._centres))[0]

    def _features(self, u: Floats, trend: Floats) -> tuple[Floats, Floats]:
        """A column for each point, and the share of the process's variance that the column misses."""
        whitened = times_lower(self._whitener, self._cross(u).T)
        return np.vstack([whitened, trend.T]), np.maximum(1 - np.einsum("ij,ij->j", whitened, whitened), 0)

    def mean(self, u: Floats, trend: Floats) -> Floats:
        return self._cross(u) @ self._alpha + trend @ self._coefficients[self.width :]

    def _parts(self, u: Floats, trend: Floats) -> Floats:
        features, missed = self._features(u, trend)
        spread = times_lower(self._spread, features)
        return np.array([self._coefficients @ features, np.einsum("ij,ij->j", spread, spread), missed])

    def estimate(self, u: Floats, trend: Floats) -> tuple[Floats, Floats]:
        mean, uncertain, missed = self._parts(u, trend)
        return mean, self._variance * (uncertain + missed)

    def misfit(self) -> tuple[Floats, Floats]:
        runs = self._runs
        parts = [self._parts(runs.u[part], self._trend[part]) for part in batches(len(runs), self.width)]
        mean, uncertain, missed = np.hstack(parts)
        return runs.y - mean, 1 - uncertain / (self._nugget / runs.weights + missed)
