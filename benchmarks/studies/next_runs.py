"""How near the best true conformance does the optimum come, after runs from `next-runs` or space-filling ones?"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from benchmarks import processes
from benchmarks.harness import print_table
from benchmarks.processes import factor_names, latin_hypercube, table_of
from setpoint.models_core.analyses import next_runs, optimize
from setpoint.models_core.analyses.kind import Inputs, Kind
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.progress import silent

SEEDS, COVERAGE_SEEDS = 20, 40


@dataclass(frozen=True)
class Response:
    mean: Callable[[Floats], Floats]
    sd: float
    lower: float = -np.inf
    upper: float = np.inf


@dataclass(frozen=True)
class Plant:
    """A Latin hypercube of `first_runs`, and then `more_runs`."""

    name: str
    factors: int
    first_runs: int
    more_runs: int
    responses: list[Response]

    def conformance(self, u: Floats) -> Floats:
        chances = [
            ndtr((r.upper - r.mean(u)) / r.sd) - ndtr((r.lower - r.mean(u)) / r.sd) for r in self.responses
        ]
        return np.prod(chances, axis=0)

    @cached_property
    def best(self) -> float:
        u = np.random.default_rng(0).random((100_000, self.factors))
        start = u[self.conformance(u).argmax()]
        return -minimize(lambda at: -self.conformance(at[None])[0], start, bounds=[(0, 1)] * self.factors).fun

    def analyse(self, kind: Kind[Any, Any], u: Floats, noise: Floats, **options: Any) -> Any:
        values = {f"y{i}": r.mean(u) + r.sd * noise[i, : len(u)] for i, r in enumerate(self.responses)}
        limits = [
            {k: v for k in ("lower", "upper") if np.isfinite(v := getattr(r, k))} for r in self.responses
        ]
        request = {
            "factors": [{"name": name, "low": 0, "high": 1} for name in factor_names(self.factors)],
            "responses": [{"name": name} | each for name, each in zip(values, limits, strict=True)],
            "region": "box",
        }
        return kind.run(
            Inputs(table_of(u, **values)), kind.request.model_validate(request | options), silent
        ).result

    def shortfall(self, u: Floats, noise: Floats) -> float:
        setting = self.analyse(optimize.KIND, u, noise).setting
        return self.best - self.conformance(np.array([list(setting.values())]))[0]

    def with_next_runs(self, u: Floats, noise: Floats, rounds: int) -> Floats:
        for _ in range(rounds):
            runs = self.analyse(next_runs.KIND, u, noise, count=self.more_runs // rounds).runs
            u = np.vstack([u, [list(run.setting.values()) for run in runs]])
        return u

    def covers(self, seed: int, runs: int) -> bool:
        """Whether the interval at today's best setting holds its true conformance."""
        rng = np.random.default_rng(seed)
        u = latin_hypercube(runs, self.factors, rng)
        found = self.analyse(next_runs.KIND, u, rng.standard_normal((len(self.responses), runs)), count=1)
        truth = self.conformance(np.array([list(found.best.setting.values())]))[0]
        return found.current_lower <= truth <= found.current_upper

    def shortfalls(self, seed: int) -> list[float]:
        """At first; after space-filling runs; after `next-runs` in one batch, and in three. The noise is the same."""
        rng = np.random.default_rng(seed)
        first = latin_hypercube(self.first_runs, self.factors, rng)
        noise = rng.standard_normal((len(self.responses), self.first_runs + self.more_runs))
        chosen = [self.with_next_runs(first, noise, rounds) for rounds in (1, 3)]
        return [self.shortfall(u, noise) for u in (first, filled(first, self.more_runs, rng), *chosen)]


def filled(u: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Adds runs where they are farthest from all the others."""
    candidates = rng.random((2000, u.shape[1]))
    for _ in range(count):
        u = np.vstack([u, candidates[cdist(candidates, u).min(axis=1).argmax()]])
    return u


PLANTS = [
    Plant(
        "polymer",
        3,
        20,
        12,
        [
            Response(processes.polymer_conversion, 4.7, 80, 100),
            Response(processes.polymer_activity, 1.2, 55, 60),
        ],
    ),
    Plant("camel", 2, 20, 12, [Response(processes.camel, 0.15, upper=0.3)]),
    Plant("ridge", 3, 24, 12, [Response(processes.ridge, 0.3, lower=5.4)]),
    Plant(
        "Friedman",
        5,
        40,
        15,
        [
            Response(processes.friedman, 0.5, 17, 19),
            Response(lambda u: u[:, [0, 1, 3, 4]].sum(axis=1), 0.05, upper=1.8),
        ],
    ),
]


def rows() -> Iterator[list[object]]:
    for plant in PLANTS:
        shortfalls = np.array([plant.shortfalls(seed) for seed in range(SEEDS)])
        means, errors = shortfalls.mean(axis=0), shortfalls.std(axis=0, ddof=1) / np.sqrt(SEEDS)
        cells = [f"{mean:.3f} ± {error:.3f}" for mean, error in zip(means, errors, strict=True)]
        ratios = " and ".join(f"{ratio:.2f}" for ratio in means[2:] / means[1])
        yield [plant.name, f"{plant.first_runs} + {plant.more_runs}", f"{plant.best:.3f}", *cells, ratios]


def coverage_rows() -> Iterator[list[object]]:
    for plant in PLANTS:
        sizes = plant.first_runs, 2 * plant.first_runs
        shares = [np.mean([plant.covers(seed, runs) for seed in range(COVERAGE_SEEDS)]) for runs in sizes]
        yield [plant.name, *(f"{share:.0%}" for share in shares)]


if __name__ == "__main__":
    arms = ["At first", "Space-filling", "One batch", "Three batches", "Over space-filling"]
    print_table(["Process", "Runs", "Best conformance", *arms], rows())
    print()
    print_table(["Process", "Covered at first", "With twice the runs"], coverage_rows())
