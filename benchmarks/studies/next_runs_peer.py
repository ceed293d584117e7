"""How near the highest mean do `next-runs` and BoTorch end, from the same first runs and the same noise?"""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import minimize

from benchmarks import processes
from benchmarks.harness import analyse, duration, print_table
from benchmarks.processes import factor_names, latin_hypercube, table_of
from setpoint.models_core.domain.arrays import Floats

SEEDS, BATCHES, BATCH = 20, 3, 4


def branin(u: Floats) -> Floats:
    a, b = 15 * u[:, 0] - 5, 15 * u[:, 1]
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return -(valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10)


def _hartmann(rates: list[list[float]], centres: list[list[float]]) -> Callable[[Floats], Floats]:
    return lambda u: (
        np.exp(-(rates * (u[:, None] - np.divide(centres, 1e4)) ** 2).sum(axis=2)) @ [1, 1.2, 3, 3.2]
    )


hartmann3 = _hartmann(
    [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
    [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
)
hartmann6 = _hartmann(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ],
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ],
)


def dome(u: Floats) -> Floats:
    return 10 - (u - [0.6, 0.4, 0.7, 0.35]) ** 2 @ [8, 6, 5, 4] + 2 * u[:, 0] * u[:, 1]


@dataclass(frozen=True)
class Method:
    """Each takes the runs so far, (runs, factors) and (runs,), and gives settings in the unit cube."""

    batch: Callable[[Floats, Floats], Floats]
    pick: Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class Hill:
    name: str
    mean: Callable[[Floats], Floats]
    factors: int
    first_runs: int
    sd: float

    @cached_property
    def top(self) -> float:
        u = np.random.default_rng(0).random((100_000, self.factors))
        starts, bounds = u[np.argsort(-self.mean(u))[:10]], [(0, 1)] * self.factors
        return max(-minimize(lambda at: -self.mean(at[None])[0], x, bounds=bounds).fun for x in starts)

    def climb(self, method: Method, seed: int) -> tuple[float, float]:
        """The final pick's shortfall in noise sd, and the processor time of one batch."""
        rng = np.random.default_rng(seed)
        u = latin_hypercube(self.first_runs, self.factors, rng)
        noise = self.sd * rng.standard_normal(self.first_runs + BATCHES * BATCH)
        start = time.process_time()
        for _ in range(BATCHES):
            u = np.vstack([u, method.batch(u, self.mean(u) + noise[: len(u)])])
        seconds = (time.process_time() - start) / BATCHES
        return (self.top - self.mean(method.pick(u, self.mean(u) + noise))[0]) / self.sd, seconds


HILLS = [
    Hill("Branin", branin, 2, 10, 3),
    Hill("Hartmann 3", hartmann3, 3, 15, 0.1),
    Hill("Hartmann 6", hartmann6, 6, 30, 0.1),
    Hill("dome", dome, 4, 20, 0.3),
    Hill("camel", lambda u: -processes.camel(u), 2, 12, 0.15),
    Hill("ridge", processes.ridge, 3, 15, 0.3),
]


def maximised(kind: str, u: Floats, y: Floats, **options: Any) -> Any:
    factors = [{"name": name, "low": 0, "high": 1} for name in factor_names(u.shape[1])]
    responses = [{"name": "y", "goal": "maximize"}]
    return analyse(kind, table_of(u, y=y), factors=factors, responses=responses, **options).result


SETPOINT = Method(
    lambda u, y: np.array(
        [[*run.setting.values()] for run in maximised("next-runs", u, y, count=BATCH).runs]
    ),
    lambda u, y: np.array([[*maximised("optimize", u, y).setting.values()]]),
)


def botorch() -> Method:
    """`SingleTaskGP` with `qLogNoisyExpectedImprovement`; its pick is the highest posterior mean."""
    import torch
    from botorch.acquisition import PosteriorMean, qLogNoisyExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.set_num_threads(1)

    def best(acquisition: Callable[[Any, Any], Any], count: int, u: Floats, y: Floats) -> Floats:
        torch.manual_seed(0)
        x, bounds = torch.tensor(u), torch.tensor(np.repeat([[0.0], [1.0]], u.shape[1], axis=1))
        with warnings.catch_warnings(action="ignore"):
            model = SingleTaskGP(x, torch.tensor(y[:, None]))
            fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
            return optimize_acqf(acquisition(model, x), bounds, count, 10, 512)[0].numpy()

    return Method(
        lambda u, y: best(qLogNoisyExpectedImprovement, BATCH, u, y),
        lambda u, y: best(lambda model, _: PosteriorMean(model), 1, u, y),
    )


def rows() -> Iterator[list[object]]:
    methods = SETPOINT, botorch()
    for hill in HILLS:
        results = np.array([[hill.climb(method, seed) for method in methods] for seed in range(SEEDS)])
        (shortfalls, seconds), errors = (
            results.mean(axis=0).T,
            results[..., 0].std(axis=0, ddof=1) / SEEDS**0.5,
        )
        cells = [f"{mean:.2f} ± {error:.2f}" for mean, error in zip(shortfalls, errors, strict=True)]
        yield [hill.name, hill.factors, hill.first_runs, hill.sd, *cells, *map(duration, seconds)]


if __name__ == "__main__":
    arms = ["Setpoint", "BoTorch", "Setpoint, a batch", "BoTorch, a batch"]
    print_table(["Process", "Factors", "First runs", "Noise sd", *arms], rows())
