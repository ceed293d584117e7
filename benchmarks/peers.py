"""Setpoint's jobs as a user of other open libraries would write them."""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np
import pylibkriging
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from scipy.optimize import differential_evolution
from scipy.special import log_ndtr, ndtr
from scipy.stats import multivariate_t
from statsmodels.api import OLS

# The polymer example's limits, and the reach of its coded factors.
LOWER, UPPER, EDGE = np.array([80.0, 55.0]), np.array([100.0, 60.0]), 1.682
DRAWS = 10_000
VECTORISED = {"vectorized": True, "updating": "deferred", "polish": False, "rng": 0}


def quadratic(x: np.ndarray) -> np.ndarray:
    padded = np.column_stack([np.ones(len(x)), x])
    return np.column_stack(
        [padded[:, i] * padded[:, j] for i, j in combinations_with_replacement(range(x.shape[1] + 1), 2)]
    )


class PlainModel:
    """The least-squares predictive distribution in NumPy, as a user of the peers would write it."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        matrix = quadratic(x)
        self.dispersion = np.linalg.inv(matrix.T @ matrix)
        self.coefficients = self.dispersion @ matrix.T @ y
        errors = y - matrix @ self.coefficients
        self.df = len(y) - matrix.shape[1]
        self.covariance = errors.T @ errors / self.df

    def at(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        matrix = quadratic(x)
        return matrix @ self.coefficients, np.sqrt(1 + np.sum(matrix @ self.dispersion * matrix, axis=1))

    def predictive(self, point: np.ndarray) -> multivariate_t:
        mean, scale = self.at(point[None])
        return multivariate_t(mean[0], scale[0] ** 2 * self.covariance, self.df, seed=0)

    def true_probability(self, point: np.ndarray) -> float:
        return self.predictive(point).cdf(UPPER, lower_limit=LOWER, maxpts=200_000)

    def counted_probability(self) -> Callable[[np.ndarray], np.ndarray]:
        """On one set of draws, shared by every setting."""
        draws = multivariate_t(np.zeros(2), self.covariance, self.df, seed=0).rvs(DRAWS).T.copy()

        def probability(x: np.ndarray) -> np.ndarray:
            mean, scale = self.at(x)
            lower, upper = ((limit - mean) / scale[:, None] for limit in (LOWER, UPPER))
            good = (draws[0] >= lower[:, :1]) & (draws[0] <= upper[:, :1])
            good &= (draws[1] >= lower[:, 1:]) & (draws[1] <= upper[:, 1:])
            return good.mean(axis=1)

        return probability


def by_pymoo(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    probability = PlainModel(x, y).counted_probability()

    class Conformance(Problem):
        def _evaluate(self, settings: np.ndarray, out: dict) -> None:
            out["F"] = -probability(settings)

    return minimize(Conformance(n_var=3, xl=-EDGE, xu=EDGE), GA(pop_size=100), ("n_gen", 60), seed=0).X


def by_scipy(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    probability = PlainModel(x, y).counted_probability()
    return differential_evolution(
        lambda settings: -probability(settings.T), [(-EDGE, EDGE)] * 3, **VECTORISED
    ).x


def count_by_scipy(model: PlainModel, point: np.ndarray, draws: int) -> float:
    parts = model.predictive(point).rvs(draws)
    for column in parts.T:
        np.histogram(column, 50)
    return np.mean(((parts >= LOWER) & (parts <= UPPER)).all(axis=1))


def smoothly_by_scipy(u: np.ndarray, y: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """On the sum of log marginals, since counted draws are all zero under tight limits."""
    model = PlainModel(u, y)

    def cost(settings: np.ndarray) -> np.ndarray:
        mean, scale = model.at(settings.T)
        sds = scale[:, None] * np.sqrt(np.diag(model.covariance))
        return -(log_ndtr((upper - mean) / sds) + log_ndtr((mean - lower) / sds)).sum(axis=1)

    return differential_evolution(cost, [(0, 1)] * u.shape[1], **VECTORISED).x


def goal_costs(model: PlainModel, settings: np.ndarray) -> np.ndarray:
    """The first response high, and the second on the middle of its limits."""
    mean = model.at(settings)[0]
    return np.column_stack([-mean[:, 0], np.abs(mean[:, 1] - (LOWER[1] + UPPER[1]) / 2)])


def front_by_pymoo(u: np.ndarray, y: np.ndarray) -> np.ndarray:
    model = PlainModel(u, y)

    class Goals(Problem):
        def _evaluate(self, settings: np.ndarray, out: dict) -> None:
            out["F"] = goal_costs(model, settings)

    return minimize(Goals(n_var=3, n_obj=2, xl=0, xu=1), NSGA2(pop_size=100), ("n_gen", 60), seed=0).X


def validated_kriging(u: np.ndarray, y: np.ndarray) -> pylibkriging.Kriging:
    """A quadratic and Kriging, out of fold and then on all the runs, as `auto` fits them."""

    def fitted(rows: np.ndarray) -> tuple[object, pylibkriging.Kriging]:
        polynomial = OLS(y[rows], quadratic(u[rows])).fit()
        return polynomial, pylibkriging.Kriging(y[rows], u[rows], "matern5_2", noise="nugget")

    folds = np.arange(len(y)) % (10 if len(y) <= 300 else 5)
    for fold in np.unique(folds):
        polynomial, kriging = fitted(folds != fold)
        polynomial.predict(quadratic(u[folds == fold]))
        kriging.predict(u[folds == fold], False, False, False)
    return fitted(folds >= 0)[1]


def most_conforming(model: pylibkriging.Kriging, factors: int, lower: float, upper: float) -> np.ndarray:
    def cost(settings: np.ndarray) -> np.ndarray:
        mean, sd = model.predict(np.asfortranarray(settings.T), True, False, False)[:2]
        return (ndtr((lower - mean) / sd) - ndtr((upper - mean) / sd)).ravel()

    return differential_evolution(cost, [(0, 1)] * factors, **VECTORISED).x
