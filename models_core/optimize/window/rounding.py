"""Short numbers for a window's edges, rounded inwards so that they never promise more."""

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.optimize.window.placement import Placement


def inwards(low: float, high: float) -> tuple[float, float]:
    """To three digits of the range's width, which must be positive."""
    unit = 10 ** (np.floor(np.log10(high - low)) - 2)
    return np.ceil(low / unit - 1e-6) * unit + 0.0, np.floor(high / unit + 1e-6) * unit + 0.0


def in_round_numbers(placement: Placement, edges: Floats) -> Floats:
    """A range stays as it is if it has steps, or if rounding would cut into what the request demands."""
    need, edges = placement.need, edges.copy()
    space = need.region.space
    centres, half_ranges = space.centres[need.moving], space.half_ranges[need.moving]
    for factor in np.flatnonzero((need.steps == 0) & (edges[1] - edges[0] > 1e-6)):
        natural = inwards(*(centres[factor] + half_ranges[factor] * edges[:, factor]))
        low, high = (np.array(natural) - centres[factor]) / half_ranges[factor]
        spare = placement.highest[0, factor] - low, high - placement.lowest[1, factor]
        if min(*spare, high - low - placement.least_widths[factor]) > -1e-12:
            edges[:, factor] = low, high
    return edges
