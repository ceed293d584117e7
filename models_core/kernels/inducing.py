"""A Gaussian process on many runs, through a few of them (FITC): time and memory grow linearly."""

import numpy as np
from scipy.linalg import lapack

from models_core.domain.arrays import Floats, batches
from models_core.kernels.runs import Runs
from models_core.kernels.shapes import SHAPES, ShapeName, squared_distances
from models_core.kernels.triangular import cholesky, invert_lower, times_lower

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
