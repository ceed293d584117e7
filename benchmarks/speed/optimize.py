"""The polymer optimisation and draws, beside general tools given the same quadratics."""

import json
from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement

import numpy as np
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from scipy.optimize import differential_evolution
from scipy.stats import multivariate_t

from benchmarks.harness import EXAMPLES, Row, analyse, best_time, clean_table

LOWER, UPPER, EDGE = np.array([80.0, 55.0]), np.array([100.0, 60.0]), 1.682
DRAWS = 10_000


def quadratic(x: np.ndarray) -> np.ndarray:
    padded = np.column_stack([np.ones(len(x)), x])
    return np.column_stack(
        [padded[:, i] * padded[:, j] for i, j in combinations_with_replacement(range(4), 2)]
    )


class PlainModel:
    """The least-squares predictive law in NumPy, as a user of the peers would write it."""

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

    def law(self, point: np.ndarray) -> multivariate_t:
        mean, scale = self.at(point[None])
        return multivariate_t(mean[0], scale[0] ** 2 * self.covariance, self.df, seed=0)

    def true_probability(self, point: np.ndarray) -> float:
        return self.law(point).cdf(UPPER, lower_limit=LOWER, maxpts=200_000)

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
    options = {"vectorized": True, "updating": "deferred", "polish": False, "rng": 0}
    return differential_evolution(lambda settings: -probability(settings.T), [(-EDGE, EDGE)] * 3, **options).x


def count_by_scipy(model: PlainModel, point: np.ndarray, draws: int) -> float:
    parts = model.law(point).rvs(draws)
    for column in parts.T:
        np.histogram(column, 50)
    return np.mean(((parts >= LOWER) & (parts <= UPPER)).all(axis=1))


def run() -> Iterator[Row]:
    table = clean_table(EXAMPLES / "polymer.csv")
    request = json.loads((EXAMPLES / "polymer.json").read_text(encoding="utf-8")) | {"region": "box"}
    seconds, outcome = best_time(lambda: analyse("optimize", table, **request, model="polynomial"), 30)
    [stored] = outcome.models.values()
    x = stored.space.to_coded(np.column_stack([table.numbers(name) for name in stored.space.names]))
    y = np.column_stack([table.numbers("conversion"), table.numbers("activity")])
    plain, ours = PlainModel(x, y), stored.space.encode([outcome.result.setting])[0]
    for peer, search in (("pymoo GA, 100 × 60", by_pymoo), ("SciPy differential evolution", by_scipy)):
        peer_seconds, theirs = best_time(lambda search=search: search(x, y))
        note = f"true probability {plain.true_probability(ours):.4f} against {plain.true_probability(theirs):.4f}"
        yield Row(
            "Optimise polymer, quadratic (check, fit, search, report)", seconds, peer, peer_seconds, note
        )
    auto_seconds, _ = best_time(lambda: analyse("optimize", table, **request), 30)
    yield Row(
        "Optimise polymer, `auto`", auto_seconds, note=f"{auto_seconds / seconds:.2f} times the quadratic"
    )
    for draws in (DRAWS, 100 * DRAWS):
        setting = outcome.result.setting
        seconds, drawn = best_time(
            lambda n=draws, s=setting: analyse("simulate", stored=stored, setting=s, draws=n), 10
        )
        peer_seconds, share = best_time(lambda n=draws: count_by_scipy(plain, ours, n), 10)
        note = f"share {drawn.result.probability:.4f} against {share:.4f}"
        yield Row(f"Draw and bin {draws:,} parts", seconds, "SciPy `multivariate_t`", peer_seconds, note)
