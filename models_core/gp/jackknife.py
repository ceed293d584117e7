"""A Gaussian process without some of its runs, tuned again without them, from the whole fit's factorisation alone.

Leaving runs out takes a term of low rank from the precision. One Newton step then moves the tuning, and the runs'
errors follow it to first order. At fixed tuning, they would be flattered by the part that they had in it.
"""

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.gp.process import LEAST_SQUARES, GaussianProcess
from setpoint.models_core.gp.system import JITTER, cholesky, invert_lower

# In a log θ or the log nugget: beyond this, the first order says nothing.
LONGEST_STEP = 1.5


class Jackknife:
    """`covariance` is that of the tuned logs. Everything is in the standardised units of `Runs`."""

    def __init__(self, process: GaussianProcess, covariance: Floats) -> None:
        self._process, self._covariance = process, covariance
        self._precision = process.system.precision()
        self._whole_gradient = self._gradient(self._precision, process.alpha, process.variance)

    def _gradient(self, precision: Floats, alpha: Floats, variance: float) -> Floats:
        """Of the deviance of the runs that `precision` and `alpha` belong to."""
        gradient = self._process.trace(precision - np.outer(alpha / variance, alpha))
        gradient[-1] -= self._process.pure_error / variance
        return gradient

    def without(self, held: Flags) -> tuple[Floats, Floats]:
        """At the `held` runs: the other runs' estimate of the surface, and its variance."""
        process, runs, rows = self._process, self._process.runs, self._precision[held]
        block = rows[:, held]
        block.flat[:: len(block) + 1] *= 1 + JITTER
        root = invert_lower(cholesky(block))
        lost, whitened = root @ rows, root @ process.alpha[held]
        alpha = process.alpha - whitened @ lost
        variance = (max(runs.y @ alpha, 0) + process.pure_error + LEAST_SQUARES) / (process.df - len(root))

        gradient = self._gradient(self._precision - lost.T @ lost, alpha, variance)
        step = self._covariance @ (self._whole_gradient - gradient) / (2 * (1 - held.mean()))
        shift = process.shifts_of(alpha) @ np.expm1(step.clip(-LONGEST_STEP, LONGEST_STEP))
        errors = (whitened - lost @ shift) @ root

        own = 1 / runs.weights[held]
        if (shared := runs.shared_covariance) is not None:
            # The other runs also predict the error that they share with these, which is not the surface's.
            errors += process.nugget * shared[held] @ alpha
            own += shared.diagonal()[held]
        return runs.y[held] - errors, variance * np.maximum((root**2).sum(axis=0) - process.nugget * own, 0)
