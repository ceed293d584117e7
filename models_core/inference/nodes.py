"""The fixed points at which the law of a future part is integrated."""

from dataclasses import dataclass
from enum import Enum

import numpy as np
from scipy.special import gammaincinv, ndtri

from models_core.domain.arrays import Floats
from models_core.inference.lattice import lattice


class Effort(Enum):
    """ROUGH ignores the responses' correlation, SEARCH is smooth and near, FINE is what gets reported."""

    ROUGH = 0
    SEARCH = 1
    FINE = 2


@dataclass(frozen=True)
class Nodes:
    """`radii` turn normal variates into each response's t; `uniforms` drive the sequential conditioning.

    `offsets` are the factors' wander in coded units (one row of zeros without wander), under `offset_weights`.
    `weights` are for integrands that use the radii too.
    """

    radii: Floats
    uniforms: Floats
    weights: Floats
    offsets: Floats
    offset_weights: Floats


def t_radii(df: Floats, quantiles: Floats) -> Floats:
    """√(χ²/df) by response. Sharing the quantile makes the law a multivariate t when the df are equal."""
    by_df = {value: np.sqrt(2 * gammaincinv(value / 2, quantiles) / value) for value in set(df.tolist())}
    return np.array([by_df[value] for value in df.tolist()]).reshape(len(df), len(quantiles))


def make_nodes(df: Floats, wander: Floats, effort: Effort, entangled: bool) -> Nodes:
    """`entangled` responses nearly determine each other, which makes the integrand steep."""
    wandering = np.flatnonzero(wander)
    count = len(wandering)
    points = lattice(_prime(len(df), count, effort, entangled), count + max(len(df), 1))
    offsets, offset_weights = np.zeros((1, len(wander))), np.ones(1)
    if count:
        # Drawn wider than the wander and weighted back, so that failures in parts per million are seen.
        widening = 1 + 0.8 / count**0.75 if effort is Effort.FINE else 1.0
        normals = ndtri(points[:count]) * widening
        offset_weights = np.exp(-0.5 * (1 - widening**-2) * np.sum(normals**2, axis=0))
        offset_weights /= offset_weights.sum()
        normals /= np.sqrt(normals**2 @ offset_weights)[:, None]
        offsets = np.zeros((points.shape[1], len(wander)))
        offsets[:, wandering] = normals.T * wander[wandering]
    # Squaring crowds the nodes where the noise turns out large, which is where good settings fail.
    roots = points[count]
    weights = roots * offset_weights
    return Nodes(t_radii(df, roots**2), points[count + 1 :], weights / weights.sum(), offsets, offset_weights)


def _prime(responses: int, wandering: int, effort: Effort, entangled: bool) -> int:
    if effort is Effort.ROUGH:
        return 61
    if effort is Effort.SEARCH:
        return 509 if wandering else 61 if responses <= 2 else 251
    if not wandering and responses <= 2:
        return 4093 if entangled else 509
    if responses + wandering <= (5 if wandering else 4):
        return 16381 if entangled else 4093
    return 65521 if entangled else 16381
