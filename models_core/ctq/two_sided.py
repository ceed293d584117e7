"""Columns that act on both sides, as a setting with a window does. A straight line cannot see them."""

import numpy as np

from setpoint.models_core.ctq.lasso import Singles
from setpoint.models_core.ctq.regression import with_intercept
from setpoint.models_core.ctq.scaling import fit_scale
from setpoint.models_core.domain.arrays import Flags, Floats, batches

# Each half of a column must show its own slope. Curvature alone would also fit a cause that acts in one tail.
LEAST_Z_OF_A_HALF = 3


def turning_points(x: Singles, missing: Flags, y: Floats) -> dict[int, float]:
    """For columns whose halves slope in opposite ways, the score at which a parabola turns."""
    centres = {}
    for some in batches(x.shape[1], len(x)):
        scores, present = x[:, some], ~missing[:, some]
        low, high = (_slope_z(scores, present & half, y) for half in (scores <= 0, scores >= 0))
        bends = (low * high < 0) & (np.minimum(np.abs(low), np.abs(high)) > LEAST_Z_OF_A_HALF)
        for column in np.arange(x.shape[1])[some][bends].tolist():
            seen = ~missing[:, column]
            centres[column] = _vertex(x[seen, column].astype(float), y[seen])
    return centres


def distances(scores: Singles, missing: Flags, centre: float) -> Floats:
    """As normal scores again, so that chance treats them like any other column."""
    apart = np.where(missing, np.nan, np.abs(scores.astype(float) - centre))
    return fit_scale(apart, "ranks").apply(apart)


def _slope_z(scores: Singles, rows: Flags, y: Floats) -> Floats:
    """The correlation of each column with `y` over its own rows, times the root of their number."""
    within = rows.astype(float)
    kept = within * scores
    counts = np.maximum(within.sum(axis=0), 1)
    sum_x, sum_y = kept.sum(axis=0), y @ within
    spread_x = np.einsum("ij,ij->j", kept, kept) - sum_x**2 / counts
    spread_y = y**2 @ within - sum_y**2 / counts
    products = y @ kept - sum_x * sum_y / counts
    return products * np.sqrt(counts / (np.maximum(spread_x, 1e-6) * np.maximum(spread_y, 1e-6)))


def _vertex(scores: Floats, y: Floats) -> float:
    _, slope, curvature = np.linalg.lstsq(with_intercept(np.column_stack([scores, scores**2])), y)[0]
    return float(np.clip(-slope / (2 * curvature), -1, 1))
