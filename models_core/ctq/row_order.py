"""A log without a time column is usually in the order of making, and drifts as one with it does."""

import numpy as np
from scipy.special import chdtrc

from setpoint.models_core.domain.arrays import Floats, Ints

# The chance that rows in a random order are taken to drift.
LEVEL = 0.01
# How many stretches the rows are cut into. Slow drifts show in few, and short spells in many.
STRETCHES = (4, 12, 36, 108)
# Stretches that explain this much of a pass or fail come from a table of good parts joined to one of bad parts.
SORTED = 0.8


def drifts_down_the_rows(y: Floats, x: Floats, lots: Ints) -> bool:
    """Whether neighbouring lots have like outcomes `y` (n,), though sorted by neither that nor `x` (n, k)."""
    firsts, codes, sizes = np.unique(lots, return_index=True, return_inverse=True, return_counts=True)[1:]
    means = (np.bincount(codes, y) / sizes)[np.argsort(firsts)]
    counts = [count for count in STRETCHES if 3 * count <= len(means)]
    if not counts or np.ptp(means) == 0:
        return False
    shares = np.array([_share_between(means, count) for count in counts])
    if chdtrc(np.array(counts) - 1, (len(means) - 1) * shares).min() > LEVEL / len(counts):
        return False
    two_classes = len(np.unique(y)) == 2
    return not (_is_sorted(y) or (two_classes and shares.max() > SORTED) or any(map(_is_sorted, x.T)))


def _share_between(values: Floats, count: int) -> float:
    """Of their variance, between so many stretches."""
    centred, stretch = values - values.mean(), np.arange(len(values)) * count // len(values)
    return float((np.bincount(stretch, centred) ** 2 / np.bincount(stretch)).sum() / (centred @ centred))


def _is_sorted(values: Floats) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))
