"""Weights for members, from their out-of-fold errors: a row for each member, a column for each design point."""

import numpy as np
from scipy.special import stdtr

from models_core.domain.arrays import Floats

SIGNIFICANCE = 0.05


def equal_weights(errors: Floats) -> Floats:
    return np.full(len(errors), 1 / len(errors))


def stacking_weights(errors: Floats) -> Floats:
    """The least squared error among weights that are not negative and sum to 1."""
    from scipy.optimize import nnls

    scaled = errors.T / max(np.linalg.norm(errors, axis=1).min(), 1e-9 * np.linalg.norm(errors), 1e-300)
    # Rescaled, the solution with the sum as one more residual is exactly the constrained one.
    weights = nnls(np.vstack([scaled, np.ones(len(errors))]), np.r_[np.zeros(len(scaled)), 1])[0]
    weights[weights < 1e-6 * weights.max()] = 0
    return weights / weights.sum()


def encompassing_p_values(errors: Floats) -> Floats:
    """For each member, the one-sided t test that it adds information to the mean of the others."""
    others = (errors.sum(axis=0) - errors) / max(len(errors) - 1, 1)
    gaps = others - errors
    squares = np.sum(gaps**2, axis=1) + 1e-300
    slopes = np.sum(gaps * others, axis=1) / squares
    df = errors.shape[1] - 1
    residual = np.sum((others - slopes[:, None] * gaps) ** 2, axis=1) / df
    return stdtr(df, -slopes * np.sqrt(squares) / np.sqrt(residual + 1e-300))


def encompassing_weights(errors: Floats) -> Floats:
    """Equal among the members that add information; with fewer than two, all on the best."""
    kept = encompassing_p_values(errors) < SIGNIFICANCE
    if kept.sum() < 2:
        kept = np.arange(len(errors)) == np.argmin(np.sum(errors**2, axis=1))
    return kept / kept.sum()
