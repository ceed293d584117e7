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
    centres, centred = {}, (y - y.mean()).astype(np.float32)
    for some in batches(x.shape[1], len(x)):
        scores, present = x[:, some], ~missing[:, some]
        low, high = (_slope_z(scores, present & half, centred) for half in (scores <= 0, scores >= 0))
        bends = (low * high < 0) & (np.minimum(np.abs(low), np.abs(high)) > LEAST_Z_OF_A_HALF)
        for column in np.arange(x.shape[1])[some][bends].tolist():
            seen = ~missing[:, column]
            centres[column] = _vertex(x[seen, column].astype(float), y[seen])
    return centres


def distances(scores: Singles, missing: Flags, centre: float) -> Floats:
    """As normal scores again, so that chance treats them like any other column."""
    apart = np.where(missing, np.nan, np.abs(scores.astype(float) - centre))
    return fit_scale(apart, "ranks").apply(apart)


def _slope_z(scores: Singles, rows: Flags, y: Singles) -> Floats:
    """The correlation of each column with `y` over its own rows, times the root of their number."""
    within = rows.astype(np.float32)
    kept, powers = within * scores, np.array([np.ones_like(y), y, y**2])
    (counts, sum_y, squares_y), (sum_x, sum_xy) = powers @ within, powers[:2] @ kept
    counts = np.maximum(counts, 1)
    spread_x = np.einsum("ij,ij->j", kept, kept) - sum_x**2 / counts
    spread_y = squares_y - sum_y**2 / counts
    products = sum_xy - sum_x * sum_y / counts
    return products * np.sqrt(
        counts / (np.maximum(spread_x, 1e-3 * counts) * np.maximum(spread_y, 1e-4 * counts))
    )


def _vertex(scores: Floats, y: Floats) -> float:
    _, slope, curvature = np.linalg.lstsq(with_intercept(np.column_stack([scores, scores**2])), y)[0]
    return float(np.clip(-slope / (2 * curvature), -1, 1))
