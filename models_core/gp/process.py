"""A Gaussian process at given settings: its restricted likelihood, and the slopes that tuning needs."""

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.lazy import lazy
from setpoint.models_core.gp.kernels import SHAPES, ShapeName, squared_distances
from setpoint.models_core.gp.runs import Runs
from setpoint.models_core.gp.system import JITTER, KernelSystem

# Keeps the logarithm finite when the trend alone fits exactly.
LEAST_SQUARES = 1e-20
PROBES = 64


class GaussianProcess:
    """Covariance = variance · (shape(Σ θⱼdⱼ²) + nugget · V), where V is the runs' own covariance.

    `logs` holds log θ by factor, then the log nugget. The variance is profiled out.
    Deviances are −2·log-likelihood, up to a constant.
    """

    def __init__(self, runs: Runs, trend: Floats, shape: ShapeName, logs: Floats) -> None:
        self.runs, self.trend, self.shape, self.logs = runs, trend, shape, logs
        self.rates, self.nugget = np.exp(logs[:-1])[runs.owners], np.exp(logs[-1])
        self._stretched = runs.u * np.sqrt(self.rates)
        kernel, self._fall = SHAPES[shape](squared_distances(self._stretched, self._stretched))
        if runs.shared_covariance is not None:
            kernel = kernel + self.nugget * runs.shared_covariance
        self.system = KernelSystem(kernel, self.nugget / runs.weights + JITTER, trend)
        self.alpha, self.beta = self.system.solve(runs.y)
        self.df = len(runs) - trend.shape[1] + runs.pure_error_df
        self.pure_error = runs.pure_error_ss / self.nugget
        self.variance = (max(runs.y @ self.alpha, 0) + self.pure_error + LEAST_SQUARES) / self.df

    def deviance(self) -> float:
        replicates = self.runs.pure_error_df * self.logs[-1]
        return self.df * np.log(self.variance) + self.system.log_determinant + replicates

    def gradient(self) -> Floats:
        return self.trace(self.system.precision()) - self._squares_fall / self.variance

    def sampled_gradient(self) -> Floats:
        """With Hutchinson's estimate of the traces, which errs by 1/√PROBES of the gradient's standard error."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(self.runs), PROBES))
        probes = self.system.precision_root_times(signs / np.sqrt(PROBES))
        return self.trace(probes @ probes.T) - self._squares_fall / self.variance

    def trace(self, matrix: Floats) -> Floats:
        """tr(matrix · ∂C) for each setting, replicates included. Overwrites the symmetric matrix."""
        s = self._stretched
        by_nugget = self.nugget * (matrix.diagonal() / self.runs.weights).sum() + self.runs.pure_error_df
        if self.runs.shared_covariance is not None:
            by_nugget += self.nugget * np.vdot(matrix, self.runs.shared_covariance)
        matrix *= self._fall
        by_column = 2 * (np.vecdot(s.T, (matrix @ s).T) - matrix.sum(axis=1) @ s**2)
        return np.concatenate([by_column @ self.runs.membership, [by_nugget]])

    def kernel_shifts(self, stretched: Floats, fall: Floats) -> Floats:
        """How kernel·α at some points moves with each log θ, from one matrix product."""
        return self._by_factor(stretched, fall @ self._moments)

    def _by_factor(self, stretched: Floats, sums: Floats) -> Floats:
        width = stretched.shape[1]
        by_column = stretched * (2 * sums[:, 1 : width + 1] - stretched * sums[:, :1]) - sums[:, width + 1 :]
        return by_column @ self.runs.membership

    def _moments_of(self, alpha: Floats) -> Floats:
        first = alpha[:, None] * self._stretched
        return np.concatenate([alpha[:, None], first, first * self._stretched], axis=1)

    @lazy
    def _moments(self) -> Floats:
        return self._moments_of(self.alpha)

    def shifts_of(self, alpha: Floats) -> Floats:
        """∂C·α, a column for each setting."""
        by_nugget = self.nugget * alpha / self.runs.weights
        if self.runs.shared_covariance is not None:
            by_nugget += self.nugget * (self.runs.shared_covariance @ alpha)
        by_factor = self._by_factor(self._stretched, self._fall @ self._moments_of(alpha))
        return np.concatenate([by_factor, by_nugget[:, None]], axis=1)

    @lazy
    def shifts(self) -> Floats:
        return self.shifts_of(self.alpha)

    @lazy
    def _squares_fall(self) -> Floats:
        """How fast the sum of squares falls with each setting."""
        fall = self.alpha @ self.shifts
        fall[-1] += self.pure_error
        return fall

    def curvature(self) -> Floats:
        """The average-information estimate of the deviance's Hessian: never negative, and almost free."""
        contrasts = self.system.contrasts(self.shifts)
        products = contrasts.T @ contrasts
        products[-1, -1] += self.pure_error
        fall = self._squares_fall
        return (products - fall[:, None] * fall / (self.variance * self.df)) / self.variance

    def left_out_deviance(self) -> float:
        """The deviance of each point under the fit to the others."""
        precisions = self.system.precision_diagonal
        if not precisions.all():
            return np.inf
        replicates = self.runs.pure_error_df * self.logs[-1]
        count = len(self.runs) + self.runs.pure_error_df
        return count * np.log(self.left_out_variance) - np.log(precisions).sum() + replicates

    @lazy
    def left_out_variance(self) -> float:
        squares = (self.alpha**2 / self.system.precision_diagonal).sum() + self.pure_error + LEAST_SQUARES
        return squares / (len(self.runs) + self.runs.pure_error_df)

    def left_out_gradient(self) -> Floats:
        precision, variance = self.system.precision(), self.left_out_variance
        errors = self.alpha / precision.diagonal()
        scaled = precision * np.sqrt(1 / precision.diagonal() + errors**2 / variance)
        gradient = self.trace(scaled @ scaled.T) - 2 * (precision @ errors) @ self.shifts / variance
        gradient[-1] -= self.pure_error / variance
        return gradient

    def noise_slopes(self) -> Floats:
        """How the log of the noise variance moves with each setting."""
        slopes = -self._squares_fall / (self.variance * self.df)
        slopes[-1] += 1
        return slopes

    def correlations(self, u: Floats) -> tuple[Floats, Floats, Floats]:
        """New points in units of the length scales, their correlations with the runs, and how those fall."""
        stretched = u * np.sqrt(self.rates)
        return stretched, *SHAPES[self.shape](squared_distances(stretched, self._stretched))
