"""How often windows truly hold throughout, beside the confidence that they state or were asked for.

`python -m benchmarks.studies.window_confidence [REPEATS [WORD ...]]`
"""

import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from benchmarks import processes
from benchmarks.harness import print_table
from benchmarks.sparse_processes import DESIGNS, with_heredity
from benchmarks.studies.windows import CASES, POLYMER, Case
from setpoint.models_core.analyses.window import WindowResult
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.linear.fractions import corners
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.optimize.window.assurance import window_confidence
from setpoint.models_core.optimize.window.requirement import Requirement
from setpoint.models_core.predictive.process_model import ProcessModel

ASKED = 0.9


def random_quadratic(design: str, seed: int) -> Case:
    """A new process each time, with limits ±5 noise sd about a value that the runs reach."""
    rng, x = np.random.default_rng([1, seed]), DESIGNS[design]()
    process = with_heredity(x.shape[1], rng)
    target = np.quantile(process(x), rng.uniform(0.2, 0.8))
    response = (lambda u: process(2 * u - 1), 0.5, {"lower": target - 2.5, "upper": target + 2.5})
    return Case(design, x.shape[1], len(x), [response], {}, design=(x + 1) / 2)


COMPOSITE = processes.central_composite()
SIMULATIONS: dict[str, Callable[[int], Case]] = {
    "A dome, 16 runs": lambda seed: Case("", 2, 16, [(processes.dome, 0.3, {"lower": 9})], {}),
    "Polymer, 2 responses, composite": lambda seed: Case("", 3, 20, POLYMER, {}, design=COMPOSITE),
    "Polymer, 30 runs, with wander": lambda seed: CASES[1],
    "Random quadratics, face-centred composite": lambda seed: random_quadratic(
        "Face-centred, 3 factors", seed
    ),
    "Random quadratics, factorial with centres": lambda seed: random_quadratic(
        "2⁴ and 4 centre points", seed
    ),
    "Camel, Kriging, 50 runs": lambda seed: CASES[3],
}


def loose_edges(result: WindowResult, model: ProcessModel, region: Region) -> int:
    """How many could move out by 5% of the range, and keep the region, the conformance and the confidence."""
    edges = model.space.to_coded(np.array([[each.low, each.high] for each in result.ranges]).T)
    need, loose = Requirement(model.predictive, region, 0, edges[0]), 0
    for side, factor in np.ndindex(edges.shape):
        wider = edges.copy()
        wider[side, factor] += (2 * side - 1) * 0.05 * region.box.width[factor]
        x = np.where(corners(edges.shape[1]) > 0, wider[1], wider[0])
        if region.contains(x).all() and model.predictive.probability(x).min() >= result.min_probability:
            loose += window_confidence(need, wider, result.min_probability) >= ASKED
    return loose


def trials(name: str, asked: float | None, seeds: range) -> Floats:
    """(windows, 3): the stated confidence, whether it truly holds, and its loose edges."""
    rows = []
    for seed in seeds:
        case = SIMULATIONS[name](seed)
        result, model, region = replace(case, request=case.request | {"confidence": asked}).solve(seed)
        if result.feasible:
            holds = case.truth(result).min() >= result.min_probability
            rows.append([result.confidence, holds, loose_edges(result, model, region) if asked else 0])
    return np.reshape(rows, (-1, 3))


def row(name: str, repeats: int) -> list[object]:
    plain, sure = (trials(name, asked, range(1000, 1000 + repeats)) for asked in (None, ASKED))
    stated, held, _ = plain.mean(axis=0)
    return [
        name,
        f"{stated:.0%}",
        f"{held:.0%}",
        len(sure),
        f"{sure[:, 1].mean():.0%}",
        int(sure[:, 2].sum()),
    ]


if __name__ == "__main__":
    repeats, words = int(sys.argv[1]) if sys.argv[1:] else 40, sys.argv[2:] or [""]
    header = ["Process", "Not asked: stated", "Holds", "Windows at 0.9", "Holds", "Edges that could move 5%"]
    print_table(header, (row(name, repeats) for name in SIMULATIONS if any(word in name for word in words)))
