"""The true mean and sd of parts that a coarse gauge has read: each lies somewhere between two marks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_ndtr

from setpoint.models_core.domain.arrays import Floats, Ints

ZOOMS = 3
# Means and sds this far below the likeliest, in log-likelihood, are cut off.
NEGLIGIBLE = 10


@dataclass(frozen=True)
class RoundedNormal:
    """The log-likelihood (sds, means) of a normal distribution, on a grid that holds all that is likely."""

    means: Floats
    sds: Floats
    log_likelihood: Floats

    @classmethod
    def fit(cls, cells: Floats, counts: Floats, points: int) -> Self:
        """`cells` (2, m) are the ends of the intervals in which `counts` (m,) of the parts lie."""
        ends = np.where(np.isfinite(cells), cells, cells[::-1])
        middle = np.average(ends.mean(axis=0), weights=counts)
        spread = np.sqrt(np.average(((ends - middle) ** 2).mean(axis=0), weights=counts))
        reach = spread * (2 + 20 / counts.sum())
        means, sds = np.array([middle - reach, middle + reach]), np.array([spread / 50, reach])
        for _ in range(ZOOMS):
            means, sds = np.linspace(means[0], means[-1], points), np.linspace(sds[0], sds[-1], points)
            lower, upper = (cells[:, None, None] - means[:, None]) / sds[:, None, None]
            # The tail nearer to zero keeps its digits.
            near, far = log_ndtr(np.minimum(upper, -lower)), log_ndtr(np.minimum(lower, -upper))
            found = cls(means, sds, (near + np.log1p(1e-15 - np.exp(far - near))) @ counts)
            rows, columns = np.nonzero(found.log_likelihood > found.log_likelihood.max() - NEGLIGIBLE)
            means, sds = _around(means, columns), _around(sds, rows)
        return found

    def likeliest(self) -> tuple[float, float, float]:
        """The mean, sd and log-likelihood."""
        row, column = np.unravel_index(self.log_likelihood.argmax(), self.log_likelihood.shape)
        return self.means[column], self.sds[row], self.log_likelihood[row, column]

    def quantiles(self, of_sd: Floats, of_mean: Floats) -> tuple[Floats, Floats]:
        """Means and sds at these quantiles of the posterior, with a flat prior on the mean and the sd's logarithm."""
        weights = np.exp(self.log_likelihood - self.log_likelihood.max()) / self.sds[:, None] + 1e-300
        below = np.cumsum(weights, axis=1)
        totals = below[:, -1]
        sds = np.interp(of_sd, (np.cumsum(totals) - totals / 2) / totals.sum(), self.sds)
        rows, means = np.abs(sds[:, None] - self.sds).argmin(axis=1), np.empty(len(sds))
        for row in np.unique(rows):
            shares = (below[row] - weights[row] / 2) / totals[row]
            means[rows == row] = np.interp(of_mean[rows == row], shares, self.means)
        return means, sds


def _around(grid: Floats, places: Ints) -> Floats:
    return grid[max(places.min() - 1, 0) : places.max() + 2]
