"""What a tuned Gaussian process says about new settings."""

from typing import Protocol

import numpy as np

from models_core.domain.arrays import Floats
from models_core.domain.lazy import lazy
from models_core.kernels.process import GaussianProcess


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
