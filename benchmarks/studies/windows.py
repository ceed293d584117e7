"""Do windows hold everywhere inside, and are they as wide as they can be? Checked by brute force."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtr

from benchmarks import processes
from benchmarks.harness import print_table
from benchmarks.processes import factor_names, latin_hypercube, table_of
from setpoint.models_core.analyses import window
from setpoint.models_core.analyses.kind import Inputs
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.progress import silent
from setpoint.models_core.linear.fractions import corners
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.predictive.quadrature import Effort

SEEDS = 10


@dataclass(frozen=True)
class Case:
    """Each response is (true mean, sd, limits)."""

    name: str
    factors: int
    runs: int
    responses: list[tuple[Any, float, dict[str, float]]]
    request: dict[str, Any]
    factor_options: dict[str, float] = field(default_factory=dict)
    design: Floats | None = None

    def solve(self, seed: int) -> tuple[window.WindowResult, ProcessModel, Region]:
        rng = np.random.default_rng(seed)
        u = latin_hypercube(self.runs, self.factors, rng) if self.design is None else self.design
        values = {
            f"y{i}": mean(u) + sd * rng.standard_normal(len(u))
            for i, (mean, sd, _) in enumerate(self.responses)
        }
        request = window.WindowRequest.model_validate(
            self.request
            | {
                "factors": [{"name": name} | self.factor_options for name in factor_names(self.factors)],
                "responses": [
                    {"name": name} | each[2] for name, each in zip(values, self.responses, strict=True)
                ],
            }
        )
        outcome = window.run(Inputs(table_of(u, **values)), request, silent)
        (model,) = outcome.models.values()
        assert isinstance(model, ProcessModel)
        region = Region(model.space, request.factors, request.constraints, request.region, model.tested)
        return outcome.result, model, region

    def truth(self, result: window.WindowResult) -> Floats:
        """The true process's conformance at the window's corners and at random points in it."""
        rng = np.random.default_rng(2)
        low, high = np.array([[each.low, each.high] for each in result.ranges]).T
        u = low + np.vstack([(corners(self.factors) + 1) / 2, rng.random((1000, self.factors))]) * (
            high - low
        )
        input_noise = self.factor_options.get("sd", 0)
        strays = input_noise * rng.standard_normal((200 if input_noise else 1, 1, self.factors))
        reached, chances = (u + strays).reshape(-1, self.factors), 1
        for mean, sd, limits in self.responses:
            ends = np.array([[limits.get("lower", -np.inf)], [limits.get("upper", np.inf)]])
            chances *= np.diff(ndtr((ends - mean(reached)) / sd), axis=0)
        return np.reshape(chances, (-1, len(u))).mean(axis=0)


def brute_force(
    result: window.WindowResult, model: ProcessModel, region: Region, points: int
) -> tuple[float, int]:
    """The least conformance at corners, edges and random points; and how many edges could move out by 5%."""
    edges = model.space.to_coded(np.array([[each.low, each.high] for each in result.ranges]).T)
    rng, factors = np.random.default_rng(1), edges.shape[1]
    # A weak spot often lies along an edge between two corners, where random points never fall.
    along_edges = rng.integers(2, size=(points // 5, factors)).astype(float)
    along_edges[np.arange(len(along_edges)), rng.integers(factors, size=len(along_edges))] = rng.random(
        points // 5
    )
    skeleton = edges[0] + np.vstack([(corners(factors) + 1) / 2, along_edges]) * (edges[1] - edges[0])
    inside = np.vstack([skeleton, rng.uniform(*edges, (points, factors))])
    assert region.contains(inside).all()
    loose = 0
    for side, factor in np.ndindex(edges.shape):
        face = skeleton.copy()
        face[:, factor] = edges[side, factor] + (2 * side - 1) * 0.05 * region.box.width[factor]
        loose += region.contains(face).all() and least_conformance(model, face) >= result.min_probability
    return least_conformance(model, inside), loose


def least_conformance(model: ProcessModel, x: Floats) -> float:
    """With wander the reported integral is slow, so a coarser one first picks the 200 weakest settings."""
    if model.predictive.input_noise.any():
        x = x[np.argsort(model.predictive.probability(x, Effort.SEARCH))[:200]]
    return model.predictive.probability(x).min()


def largest_on_grid(model: ProcessModel, region: Region, least: float, size: int = 101) -> float:
    """For two factors: the largest rectangle of good grid points, as a share of the box."""
    axes = np.linspace(region.box.low, region.box.high, size).T
    x = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    good = (region.contains(x) & (model.predictive.probability(x) >= least)).reshape(size, size)
    best = 0
    for first in range(size):
        bands = np.logical_and.accumulate(good[first:])
        last_bad = np.maximum.accumulate(np.where(bands, -1, np.arange(size)), axis=1)
        best = max(best, ((np.arange(size) - last_bad - 1).max(axis=1) * np.arange(len(bands))).max())
    return best / (size - 1) ** 2


def bowl(u: Floats) -> Floats:
    return np.square(u - 0.45) @ np.linspace(1, 4, u.shape[1]) + u[:, 0] * u[:, 1]


POLYMER = [
    (processes.polymer_conversion, 1.5, {"lower": 76, "upper": 100}),
    (processes.polymer_activity, 0.5, {"lower": 55, "upper": 62}),
]
KRIGING = {"model": {"method": "kriging"}}
CASES = [
    Case("polymer, 2 responses", 3, 30, POLYMER, {}),
    Case("the same with wander", 3, 30, POLYMER, {}, {"sd": 0.02}),
    Case(
        "the same with steps and a constraint",
        3,
        30,
        POLYMER,
        {"constraints": [{"coefficients": {"x2": 1, "x3": 1}, "upper": 1.2}]},
        {"step": 0.05},
    ),
    Case("camel, Kriging, three valleys", 2, 50, [(processes.camel, 0.1, {"upper": 1.4})], KRIGING),
    Case("camel, Kriging, a ring", 2, 50, [(processes.camel, 0.1, {"lower": 0.3, "upper": 4})], KRIGING),
    Case(
        "Friedman, Kriging",
        5,
        80,
        [(processes.friedman, 0.5, {"lower": 10, "upper": 20})],
        KRIGING | {"region": "box"},
    ),
    Case("8 factors, 99.9%", 8, 90, [(bowl, 0.03, {"upper": 1.5})], {"min_probability": 0.999}),
]


def rows() -> Iterator[list[object]]:
    for case in CASES:
        solved = [each for each in map(case.solve, range(SEEDS)) if each[0].feasible]
        least, loose = zip(*(brute_force(*each, 10_000) for each in solved), strict=True)
        asked = solved[0][0].min_probability
        gains = [each[0].volume / largest_on_grid(*each[1:], asked) for each in solved if case.factors == 2]
        against_grid = f"{min(gains):.2f} to {max(gains):.2f}" if gains else ""
        truths = [case.truth(each[0]) for each in solved]
        true = [f"{np.mean(truths):.3f}", f"{np.median(np.min(truths, axis=1)):.3f}"]
        yield [case.name, len(solved), asked, f"{min(least):.6f}", sum(loose), against_grid, *true]


if __name__ == "__main__":
    measures = ["Asked", "Least found inside", "Edges that could move 5%", "Area over the best on a grid"]
    true = ["True, on average", "True, at the worst point"]
    print_table(["Process", f"Windows in {SEEDS} seeds", *measures, *true], rows())
