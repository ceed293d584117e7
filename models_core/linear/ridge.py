"""Regression with a normal prior on the coefficients, averaged over the prior's variance.

Coefficients are N(0, t·σ²), the constant is flat, and σ² has Jeffreys' prior. One eigendecomposition serves every t.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaln

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import Sample

# t reaches far enough that precise data are not shrunk. Its prior is an inverse gamma with a very long tail:
# a precise process is not rare, and where the runs cannot tell, the prior decides what counts as noise.
VARIANCES = 2.5 ** np.arange(-3.5, 25)
SHAPE, SCALE = 0.25, 0.75
LOG_PRIOR = -SHAPE * np.log(VARIANCES) - SCALE / VARIANCES
LOG_PRIOR -= np.logaddexp.reduce(LOG_PRIOR)
# Of the response's variation: any less is rounding.
LEAST_UNEXPLAINED = 1e-13
# Doubt about the noise lies mostly on its low side, so fewer df than this would overstate the tails.
LEAST_DF = 4.0


@dataclass(frozen=True)
class Centred:
    """A sample's columns and y, whitened by its rows' covariance, with the constant projected out.

    `means` are what was projected out, of the columns and last of y; their variance is σ² / `precision`.
    """

    sample: Sample
    columns: Floats
    y: Floats
    means: Floats
    precision: float

    @classmethod
    def of(cls, sample: Sample, columns: Floats) -> Self:
        level = sample.y.mean()
        whitened = sample.covariance.whiten(
            np.column_stack([np.ones(len(sample)), columns, sample.y - level])
        )
        constant, rest = whitened[:, 0], whitened[:, 1:]
        precision = float(constant @ constant)
        means = constant @ rest / precision
        rest -= constant[:, None] * means
        means[-1] += level
        return cls(sample, rest[:, :-1], rest[:, -1], means, precision)

    def evidence(self, eigenvalues: Floats, moments: Floats) -> tuple[Floats, Floats, float]:
        """The log marginal likelihood and the noise variance, by (..., t), and that variance's df.

        `eigenvalues` (..., k) are of the columns' cross-products, and `moments` (..., k) are y's along their axes.
        """
        total = self.y @ self.y
        inflation = 1 + np.multiply.outer(eigenvalues, VARIANCES)
        explained = VARIANCES * (moments[..., None, :] ** 2 @ (1 / inflation))[..., 0, :]
        squares = np.maximum(total - explained, LEAST_UNEXPLAINED * total + 1e-300)
        noise, df = self.sample.noise(squares, len(self.sample) - 1)
        volume = np.ones(eigenvalues.shape[-1]) @ np.log(inflation)
        constant = LOG_PRIOR - 0.5 * (self.sample.covariance.log_determinant + np.log(self.precision))
        return constant - 0.5 * (volume + df * np.log(noise)), noise, df


def normalised(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def one_t(weights: Floats, variances: Floats, df: float) -> tuple[float, float, float]:
    """One Student's t for a mixture of them: its squared scale, its df, and a factor for other squared scales.

    It matches the mean and variance of the sd. The precision's would be ruled by any fit that leaves no noise.
    """
    sds = np.sqrt(variances)
    mean = np.sum(weights * sds)
    spread = max(np.sum(weights * variances) / mean**2 - 1, 0)
    matched = max(1 / (1 / df + 2 * spread), min(LEAST_DF, df))
    # Where the floor on the df holds, the mixture is skewed to the right, and its mean would overstate a usual sd.
    if 1 / df + 2 * spread > 1 / matched:
        mean = np.exp(np.sum(weights * np.log(sds)) + 1 / (4 * matched) - 1 / (4 * df))
    factor = (_mean_sd(df) / _mean_sd(matched)) ** 2 if matched < df else 1.0
    return float(mean**2 * factor), float(matched), float(factor)


def _mean_sd(df: float) -> float:
    """Of σ, over the t's scale."""
    return np.sqrt(df / 2) * np.exp(gammaln((df - 1) / 2) - gammaln(df / 2))
