"""Classical F tests of each factor, for designs too small for a kernel model to learn a shape from."""

from collections.abc import Set

import numpy as np
from scipy.special import fdtrc

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.sample import DesignPoints
from setpoint.models_core.linear.terms import Basis, Order
from setpoint.models_core.screening.candidates import Candidates
from setpoint.models_core.screening.lack_of_fit import SIGNIFICANCE

ORDERS: tuple[Order, ...] = ("quadratic", "interactions", "linear")
LEAST_ERROR_DF = 3
# Below this p-value the polynomial's misfit is not pooled with pure error.
POOLING = 0.1
# Of the response's variance: anything less is rounding.
ROUNDING = 1e-14


def factor_p_values(candidates: Candidates) -> Floats | None:
    """F tests of all of a factor's terms, in the richest polynomial that can test every factor."""
    sample = candidates.blocked
    points = sample.points
    for basis in filter(None, map(candidates.basis, ORDERS)):
        columns = basis(points.x)
        squares, df = _misfit(points, columns)
        error, error_df = _error_term(points, squares, df)
        if error_df >= LEAST_ERROR_DF and _mains_are_estimable(points, basis, columns, df):
            without = [
                _misfit(points, columns[:, ~_holds(basis, factor)]) for factor in range(candidates.count)
            ]
            gains, dfs = (np.array(without) - (squares, df)).T
            return fdtrc(dfs, error_df, np.maximum(gains, 0) / dfs / max(error, ROUNDING * sample.y.var()))
    return None


def _holds(basis: Basis, factor: int) -> Flags:
    return np.array([factor in term for term in basis.terms])[basis.owners]


def _misfit(points: DesignPoints, columns: Floats) -> tuple[float, int]:
    """The sum of squares and df that a least-squares fit leaves in the replicate means."""
    roots = np.sqrt(points.weights)
    columns, y = roots[:, None] * columns, roots * (points.means - points.means.mean())
    coefficients, _, rank, _ = np.linalg.lstsq(columns, y, rcond=1e-9)
    return float(((y - columns @ coefficients) ** 2).sum()), len(points) - int(rank)


def _mains_are_estimable(points: DesignPoints, basis: Basis, columns: Floats, df: int) -> bool:
    """In a fraction, interactions can take over a main effect, and then nothing tests it."""
    mains = np.array([len(term) == 1 for term in basis.terms])[basis.owners]
    return _misfit(points, columns[:, ~mains])[1] - df == mains.sum()


def _error_term(points: DesignPoints, squares: float, df: int) -> tuple[float, int]:
    """A mean square and its df. Replicates share the misfit, so a real one must not be diluted by them."""
    pure, pure_df = points.pure_error_ss, points.pure_error_df
    if not pure or (df and fdtrc(df, pure_df, squares / df / (pure / pure_df)) < POOLING):
        return squares / max(df, 1), df
    return (squares + pure) / (df + pure_df), df + pure_df


def holm(p_values: Floats, kept: Set[int]) -> frozenset[int]:
    """The kept factors, and those of the others that are significant with a 5% chance of any false alarm."""
    others = [int(factor) for factor in np.argsort(p_values) if factor not in kept]
    passing = p_values[others] < SIGNIFICANCE / np.arange(len(others), 0, -1)
    return frozenset([*kept, *others[: np.logical_and.accumulate(passing).sum()]])
