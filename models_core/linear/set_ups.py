"""Replicates that share an error, as several parts from one set-up do.

Counted as separate runs, they would make the luck of each set-up look like an effect of its setting.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc

from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.least_squares import LeastSquares, least_squares

# The customary level for pooling: a test on so few degrees of freedom must not ask for strong evidence.
POOLING_LEVEL = 0.25


@dataclass(frozen=True)
class SetUps:
    """`fit` is to each setting's mean. A mean's variance is `mean_share` of a single part's."""

    fit: LeastSquares
    mean_share: float
    within_df: int

    def part_noise(self, mean_noise: float, df: float) -> tuple[float, float]:
        """A part's noise variance from that of a mean, and its df by Satterthwaite's rule."""
        share = min(self.mean_share, 1)
        return mean_noise / self.mean_share, 1 / (share**2 / df + (1 - share) ** 2 / self.within_df)


def shared_error(fit: LeastSquares) -> SetUps | None:
    """None unless most settings are replicated, and their means scatter more than the replicates explain."""
    sample = fit.sample
    points = sample.points_within_blocks
    between_df = len(points) - len(fit.coefficients)
    if between_df < 1 or np.mean(points.counts > 1) <= 0.5 or not fit.error_ss:
        return None
    within = points.pure_error_ss / points.pure_error_df
    misfit = max(fit.error_ss - points.pure_error_ss, 0) / between_df
    if within and fdtrc(between_df, points.pure_error_df, misfit / within) > POOLING_LEVEL:
        return None
    blocks = None if sample.blocks is None else sample.blocks[np.unique(points.index, return_index=True)[1]]
    means = Sample(sample.name, sample.space, points.x, points.means, np.ones(len(points)), blocks)
    between = least_squares(means, fit.basis.terms).error_variance - within * np.mean(1 / points.weights)
    if between <= 0:
        return None
    variances = between + within / points.weights
    weighted = least_squares(replace(means, weights=variances.mean() / variances), fit.basis.terms)
    return SetUps(weighted, variances.mean() / (between + within), points.pure_error_df)
