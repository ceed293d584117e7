"""What a tuned Gaussian process says about new settings: exactly, or on many runs through a few of them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from setpoint.models_core.domain.arrays import Floats, batches
from setpoint.models_core.domain.lazy import lazy
from setpoint.models_core.domain.shared_error import RowCovariance
from setpoint.models_core.gp.kernels import SHAPES, ShapeName, squared_distances
from setpoint.models_core.gp.process import GaussianProcess
from setpoint.models_core.gp.runs import Runs
from setpoint.models_core.gp.system import cholesky, invert_lower, times_lower


@dataclass(frozen=True)
class Prediction:
    """The errors' covariance is variance · (kernel − removedᵀ·removed) + addedᵀ·added; both have a column a point."""

    mean: Floats
    removed: Floats
    added: Floats


@dataclass(frozen=True)
class Expansion:
    """The mean at u is kernel(u · stretch, centres) @ alpha + trend @ beta."""

    stretch: Floats
    centres: Floats
    alpha: Floats
    beta: Floats


@dataclass(frozen=True)
class ErrorMaps:
    """`Prediction.removed` is `whitener` @ the kernel's column. The rest give `added`, from those that it is linear in.

    `from_removed` takes `removed` and then the trend. `from_kernel` takes the kernel's column, the trend, u, and how
    the mean moves with the log θ of each column of u.
    """

    whitener: Floats
    from_removed: Floats
    from_kernel: Floats | None = None


class Posterior(ABC):
    """In the standardised units of `Runs`. `width` is the number of kernel columns that a point needs."""

    width: int

    def __init__(self, shape: ShapeName, stretch: Floats, variance: float) -> None:
        self._shape, self._stretch, self._variance = SHAPES[shape], stretch, variance

    @abstractmethod
    def mean(self, u: Floats, trend: Floats) -> Floats: ...

    @abstractmethod
    def _predict(self, u: Floats, trend: Floats) -> Prediction: ...

    @abstractmethod
    def misfit(self) -> tuple[Floats, Floats]:
        """At each run: the residual, and one minus the leverage."""

    @abstractmethod
    def expansion(self) -> Expansion:
        """`mean` as plain numbers, for export."""

    @abstractmethod
    def error_maps(self) -> ErrorMaps:
        """`_predict` as plain numbers, for export."""

    def estimate(self, u: Floats, trend: Floats) -> tuple[Floats, Floats]:
        """The mean and its variance."""
        at = self._predict(u, trend)
        return at.mean, self._variance * _unexplained(at.removed) + np.einsum("ij,ij->j", at.added, at.added)

    def covariance(self, u: Floats, trend: Floats) -> Floats:
        at, stretched = self._predict(u, trend), u * self._stretch
        kernel = self._shape(squared_distances(stretched, stretched))[0]
        return self._variance * (kernel - at.removed.T @ at.removed) + at.added.T @ at.added


def _unexplained(removed: Floats) -> Floats:
    return np.maximum(1 - np.einsum("ij,ij->j", removed, removed), 0)


class ExactPosterior(Posterior):
    """`covariance` is that of the tuned logs; their uncertainty widens every interval."""

    def __init__(self, process: GaussianProcess, variance: float, covariance: Floats) -> None:
        super().__init__(process.shape, np.sqrt(process.rates), variance)
        self._process, self.width = process, len(process.runs)
        values, axes = np.linalg.eigh(covariance)
        # Twice (Harville and Jeske): tuning adds this error, and the plug-in variance is as much too small.
        self._tuning_root = axes * np.sqrt(2 * values.clip(min=0))

    def mean(self, u: Floats, trend: Floats) -> Floats:
        return self._process.correlations(u)[1] @ self._process.alpha + trend @ self._process.beta

    def _predict(self, u: Floats, trend: Floats) -> Prediction:
        process = self._process
        stretched, cross, fall = process.correlations(u)
        removed, from_trend = process.system.learnt(cross, trend)
        alpha_falls, beta_falls = self._coefficient_falls
        slopes = -(cross @ alpha_falls + trend @ beta_falls)
        slopes[:, :-1] += process.kernel_shifts(stretched, fall)
        # A factor that was tuned away may still have a slope too small to see: what estimating it would add.
        alpha, beta, sds = self._slope_fits
        unseen = ((u - cross @ alpha - trend @ beta) * sds).T
        added = np.vstack(
            [np.sqrt(self._variance) * np.vstack([from_trend, unseen]), (slopes @ self._tuning_root).T]
        )
        return Prediction(cross @ process.alpha + trend @ process.beta, removed, added)

    @lazy
    def _coefficient_falls(self) -> tuple[Floats, Floats]:
        return self._process.system.solve(self._process.shifts)

    @lazy
    def _slope_fits(self) -> tuple[Floats, Floats, Floats]:
        """The process fitted to each column of settings, and the standard error of a slope along it."""
        system, u = self._process.system, self._process.runs.u
        information = (system.contrasts(u) ** 2).sum(axis=0)
        # A column that is constant, or in the trend, has no slope left to estimate.
        free = information > 1e-9 / (1 + self._process.nugget)
        return *system.solve(u), np.divide(1, np.sqrt(information), out=np.zeros(len(free)), where=free)

    def misfit(self) -> tuple[Floats, Floats]:
        system = self._process.system
        return system.diagonal * self._process.alpha, system.diagonal * system.precision_diagonal

    def expansion(self) -> Expansion:
        process = self._process
        return Expansion(self._stretch, process.runs.u * self._stretch, process.alpha, process.beta)

    def error_maps(self) -> ErrorMaps:
        process, root, sd = self._process, self._tuning_root.T, np.sqrt(self._variance)
        whitener, from_removed = process.system.learning()
        alpha, beta, sds = self._slope_fits
        own = np.eye(len(sds))
        unseen = sd * sds[:, None] * np.hstack([-alpha.T, -beta.T, own, 0 * own])
        by_column = root[:, :-1] @ process.runs.membership.T
        tuning = np.hstack([-root @ np.vstack(self._coefficient_falls).T, 0 * by_column, by_column])
        return ErrorMaps(whitener, sd * from_removed, np.vstack([unseen, tuning]))


CANDIDATES = 2500
MOST_INDUCING = 1000
LEAST_NUGGET = 1e-8


class InducingPosterior(Posterior):
    """FITC: regression on the whitened kernel columns of some inducing points; what they miss counts as noise."""

    def __init__(self, runs: Runs, trend: Floats, shape: ShapeName, logs: Floats, variance: float) -> None:
        super().__init__(shape, np.exp(logs[:-1] / 2)[runs.owners], variance)
        self._runs, self._trend, self._nugget = runs, trend, max(np.exp(logs[-1]), LEAST_NUGGET)
        self._centres, self._whitener = self._choose_centres()
        self.width = len(self._centres)
        products = np.diag(np.append(np.ones(self.width), np.zeros(trend.shape[1] + 1)))
        for part in self._parts:
            whitened = self._whitened(part)[0]
            products += whitened.T @ whitened
        self._spread = invert_lower(cholesky(products[:-1, :-1].copy()))
        self._coefficients = self._spread.T @ (self._spread @ products[-1, :-1])
        self._alpha = self._whitener.T @ self._coefficients[: self.width]

    @property
    def _parts(self) -> list[slice]:
        """Runs that share an error cannot be taken apart."""
        return [slice(None)] if self._runs.shared else batches(len(self._runs), self.width)

    def _whitened(self, part: slice) -> tuple[Floats, RowCovariance]:
        """These runs' features and y, and their covariance over the nugget."""
        runs = self._runs
        features = self._features(runs.u[part], self._trend[part])
        missed = _unexplained(features[: self.width])
        covariance = RowCovariance(1 / (1 / runs.weights[part] + missed / self._nugget), runs.shared)
        return covariance.whiten(np.column_stack([features.T, runs.y[part]])) / np.sqrt(
            self._nugget
        ), covariance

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

    def _features(self, u: Floats, trend: Floats) -> Floats:
        """A column for each point."""
        return np.vstack([times_lower(self._whitener, self._cross(u).T), trend.T])

    def mean(self, u: Floats, trend: Floats) -> Floats:
        return self._cross(u) @ self._alpha + trend @ self._coefficients[self.width :]

    def _predict(self, u: Floats, trend: Floats) -> Prediction:
        features = self._features(u, trend)
        added = np.sqrt(self._variance) * times_lower(self._spread, features)
        return Prediction(self._coefficients @ features, features[: self.width], added)

    def misfit(self) -> tuple[Floats, Floats]:
        residuals, shares = [], []
        for part in self._parts:
            whitened, covariance = self._whitened(part)
            rows = whitened[: len(covariance.weights)]
            spread = times_lower(self._spread, rows[:, :-1].T)
            residuals.append(
                rows @ np.append(-self._coefficients, 1) * np.sqrt(self._nugget / covariance.weights)
            )
            shares.append(np.maximum(1 - np.einsum("ij,ij->j", spread, spread) - covariance.leverage(), 1e-9))
        return np.concatenate(residuals), np.concatenate(shares)

    def expansion(self) -> Expansion:
        return Expansion(self._stretch, self._centres, self._alpha, self._coefficients[self.width :])

    def error_maps(self) -> ErrorMaps:
        return ErrorMaps(np.tril(self._whitener), np.sqrt(self._variance) * np.tril(self._spread))
