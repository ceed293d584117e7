"""What a tuned Gaussian process says about new settings."""

from functools import cached_property
from typing import Protocol

import numpy as np

from models_core.domain.arrays import Floats
from models_core.kernels.process import Process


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

    def __init__(self, process: Process, variance: float, covariance: Floats) -> None:
        self._process, self._variance, self._covariance = process, variance, covariance
        self.width = len(process.runs)

    def mean(self, u: Floats, trend: Floats) -> Floats:
        return self._process.correlations(u)[1] @ self._process.alpha + trend @ self._process.beta

    def estimate(self, u: Floats, trend: Floats) -> tuple[Floats, Floats]:
        process = self._process
        stretched, cross, fall = process.correlations(u)
        alpha_falls, beta_falls = self._coefficient_falls
        slopes = -(cross @ alpha_falls + trend @ beta_falls)
        slopes[:, :-1] += process.kernel_shifts(stretched, fall)
        # Twice (Harville and Jeske): tuning adds this error, and the plug-in variance is as much too small.
        from_tuning = 2 * np.einsum("ij,ij->i", slopes @ self._covariance, slopes)
        variance = self._variance * process.system.unexplained(cross, trend) + from_tuning
        return cross @ process.alpha + trend @ process.beta, variance

    @cached_property
    def _coefficient_falls(self) -> tuple[Floats, Floats]:
        return self._process.system.solve(self._process.shifts)

    def misfit(self) -> tuple[Floats, Floats]:
        system = self._process.system
        return system.diagonal * self._process.alpha, system.diagonal * system.precision_diagonal
