"""Parts that stray far more often than normal ones would, on both sides. A Student's t then gives their tails."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, ndtri, stdtr

from setpoint.models_core.domain.arrays import Floats

# Evenly spaced in 1 / df, which is the prior too.
DEGREES = 1 / np.linspace(0.01, 1 / 3, 24)
# Twice the log-likelihood that normal parts gain about once in a hundred.
NEEDED_GAIN = 5.4
# From this gain on, the intervals allow for heavy tails even though the estimates do not.
DOUBTFUL_GAIN = 0.5
# Ties would pass for a sharp peak.
LEAST_READINGS = 20


@dataclass(frozen=True)
class HeavyTails:
    """For each of `DEGREES`: the t's scale, in the parts' sds, and its posterior weight.

    Unless they are `clear`, the parts may still be normal, with the probability that the weights leave.
    """

    scales: Floats
    weights: Floats
    clear: bool

    def normal_margins(self, margins: Floats, quantiles: Floats) -> Floats:
        """The distances, in sds, at which normal parts would miss as often, at these quantiles of the tails' weight."""
        at = np.searchsorted(np.cumsum(self.weights)[:-1], quantiles)
        sizes = -ndtri(np.maximum(stdtr(DEGREES[at], -np.abs(margins) / self.scales[at]), 1e-300))
        # Never better than the textbook's: a t all but ignores one wild part.
        heavy = np.isfinite(margins) & (quantiles <= self.weights.sum())
        return np.where(heavy, np.minimum(np.sign(margins) * sizes, margins), margins)


def find_heavy_tails(values: Floats) -> HeavyTails | None:
    counts = np.unique(values, return_counts=True)[1]
    if len(counts) < LEAST_READINGS or counts.max() > len(values) / 4:
        return None
    squares = ((values - values.mean()) / values.std(ddof=1)) ** 2
    scales, likelihoods = np.array([_fitted(squares, df) for df in DEGREES]).T
    normal = -len(values) / 2 * (np.log(2 * np.pi * squares.mean()) + 1)
    if (gain := 2 * (likelihoods.max() - normal)) < DOUBTFUL_GAIN:
        return None
    weights = np.exp(likelihoods - likelihoods.max())
    clear = bool(gain >= NEEDED_GAIN)
    return HeavyTails(
        scales, weights / (weights.sum() + (0 if clear else len(DEGREES) * np.exp(-gain / 2))), clear
    )


def _fitted(squares: Floats, df: float) -> tuple[float, float]:
    """The t's likeliest scale, by EM, and its log-likelihood."""
    variance = 1.0
    for _ in range(25):
        variance = np.average(squares, weights=1 / (df + squares / variance))
    constant = gammaln((df + 1) / 2) - gammaln(df / 2) - np.log(np.pi * df * variance) / 2
    return np.sqrt(variance), len(squares) * constant - (df + 1) / 2 * np.log1p(squares / variance / df).sum()
