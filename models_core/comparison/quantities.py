"""What is compared: each setting's mean, and with replicates its standard deviation."""

from dataclasses import replace
from typing import Literal

import numpy as np

from models_core.domain.sample import Sample

Quantity = Literal["mean", "sd"]


def by_setting(sample: Sample, quantity: Quantity) -> Sample:
    """One row for each distinct setting, weighted by its replicates; for the sd, only the replicated ones."""
    points = sample.points
    if quantity == "mean":
        x, y, weights = points.x, points.means, points.weights
    else:
        kept = points.counts > 1
        weights = (points.counts[kept] - 1).astype(float)
        x, y = points.x[kept], np.sqrt(points.squares[kept] / weights)
    return replace(sample, x=x, y=y, weights=weights / (weights.mean() if len(weights) else 1), blocks=None)


def quantities_of(sample: Sample) -> list[Quantity]:
    sds = by_setting(sample, "sd").y
    return (
        ["mean", "sd"] if len(sds) >= len(sample.space) + 3 and np.ptp(sds) > 1e-9 * sds.max() else ["mean"]
    )
