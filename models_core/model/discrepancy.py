"""Model discrepancy: the error that left-out rows show beyond the surface's own uncertainty.

A smooth surface draws a cliff as a slope through every value between, and is as sure there as on the plain.
Its errors then grow with the slope, as if the settings were slightly off.
"""

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.spec import Stored
from setpoint.models_core.linear.residuals import Residuals
from setpoint.models_core.surfaces.base import Estimate, Surface

LEAST_POINTS = 25
SHARES = 2.0 ** np.arange(-4, 5)
# Twice the gain in log-likelihood that the slope's term must bring.
REQUIRED_GAIN = 3.84
# Few rows lie on the flat, and a search ends there, so their luck may not take more of the variance away than this.
LEAST_SCALE = 0.7


class Discrepancy(Stored):
    """The mean's variance is `scale` × (the surface's + `misfit`) + `by_slope` × its squared slope."""

    scale: float = 1.0
    misfit: float = 0.0
    by_slope: float = 0.0

    def variance(self, surface: Surface, x: Floats, estimate: Estimate) -> Floats:
        variance = self.scale * (estimate.variance + self.misfit)
        return (
            variance + self.by_slope * _squared_slopes(surface, x, estimate.mean)
            if self.by_slope
            else variance
        )


def _squared_slopes(surface: Surface, x: Floats, mean: Floats) -> Floats:
    """Across the numeric factors, each scaled to the range of its data."""
    space, total = surface.space, np.zeros(len(x))
    for step in np.diag(1e-3 * np.ptp(space.coded_ends, axis=0))[~space.categorical]:
        total += (1e3 * (surface.mean(x + step) - mean)) ** 2
    return total


def fit_discrepancy(surface: Surface, sample: Sample, residuals: Residuals) -> Discrepancy:
    """Where the left-out errors grow with the slope, variance moves from the flat parts to the steep ones."""
    usable = np.isfinite(residuals.left_out)
    if min(len(sample.points), usable.sum()) < LEAST_POINTS or surface.noise_variance == 0:
        return Discrepancy()
    x, squares = sample.x[usable], residuals.left_out[usable] ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        inflation = np.nan_to_num(residuals.left_out / (sample.y - residuals.fitted), posinf=1)[usable]
    claimed = surface.noise_variance / sample.weights[usable] * np.maximum(inflation, 1)
    slopes = _squared_slopes(surface, x, surface.mean(x))
    if not slopes.any() or not squares.any():
        return Discrepancy()
    coefficients = np.r_[0, SHARES * np.median(claimed) / slopes.mean()]
    variances = claimed + coefficients[:, None] * slopes
    scales = np.mean(squares / variances, axis=1)
    deviances = len(x) * np.log(scales) + np.log(variances).sum(axis=1)
    best = int(np.argmin(deviances))
    if deviances[0] - deviances[best] < REQUIRED_GAIN:
        return Discrepancy()
    return Discrepancy(
        scale=np.clip(scales[best], LEAST_SCALE, 1), by_slope=scales[best] * coefficients[best]
    )
