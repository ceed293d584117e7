"""Extra uncertainty where a surface is steep.

A smooth surface draws a cliff as a slope through every value between, and is as sure there as on the plain.
Where the left-out errors grow with the slope, variance is moved from the flat parts to the steep ones.
"""

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.spec import Stored
from setpoint.models_core.surfaces.base import Surface

LEAST_POINTS = 25
SHARES = 2.0 ** np.arange(-4, 5)
# Twice the gain in log-likelihood that the extra term must bring.
REQUIRED_GAIN = 3.84


class Steepness(Stored):
    """The surface's variances are multiplied by `scale`, and `coefficient` × its squared slope is added."""

    scale: float = 1.0
    coefficient: float = 0.0


def squared_slopes(surface: Surface, x: Floats, mean: Floats) -> Floats:
    """Across the numeric factors, each scaled to the range of its data."""
    space, total = surface.space, np.zeros(len(x))
    for step in np.diag(1e-3 * np.ptp(space.coded_ends, axis=0))[~space.categorical]:
        total += (1e3 * (surface.mean(x + step) - mean)) ** 2
    return total


def fit_steepness(surface: Surface, sample: Sample) -> Steepness:
    if len(sample.points) < LEAST_POINTS or surface.noise_variance == 0:
        return Steepness()
    residuals = surface.residuals(sample)
    with np.errstate(divide="ignore", invalid="ignore"):
        inflation = residuals.left_out / (sample.y - residuals.fitted)
    usable = np.isfinite(inflation)
    x, squares = sample.x[usable], residuals.left_out[usable] ** 2
    claimed = surface.noise_variance / sample.weights[usable] * np.maximum(inflation[usable], 1)
    slopes = squared_slopes(surface, x, surface.mean(x))
    if len(x) < LEAST_POINTS or not slopes.any() or not squares.any():
        return Steepness()
    coefficients = np.r_[0, SHARES * np.median(claimed) / slopes.mean()]
    variances = claimed + coefficients[:, None] * slopes
    scales = np.mean(squares / variances, axis=1)
    deviances = len(x) * np.log(scales) + np.log(variances).sum(axis=1)
    best = int(np.argmin(deviances))
    if deviances[0] - deviances[best] < REQUIRED_GAIN:
        return Steepness()
    scale = min(scales[best], 1.0)
    return Steepness(scale=scale, coefficient=scales[best] * coefficients[best])
