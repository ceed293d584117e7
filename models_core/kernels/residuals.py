"""From a fit to replicate means back to the rows."""

import numpy as np

from models_core.domain.arrays import Floats
from models_core.domain.sample import Sample
from models_core.surfaces.base import Residuals


def row_residuals(sample: Sample, residuals: Floats, slack: Floats) -> Residuals:
    """`residuals` and `slack`, which is one minus the leverage, are by design point."""
    points, index = sample.points, sample.points.index
    share = sample.weights / points.weights[index]
    # Summed in this order, an interpolator's tiny residuals and slacks keep their digits.
    errors = (sample.y - points.means[index]) + residuals[index]
    row_slack = (1 - share) + share * slack[index]
    left_out = np.divide(errors, row_slack, out=np.full(len(sample), np.nan), where=row_slack > 0)
    return Residuals(sample.y - errors, left_out, float(len(points) - slack.sum()))
