"""Runs `optimize` on a simulated experiment, and sets what it quotes beside the truth at the setting that it chose."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr

from benchmarks.harness import analyse, print_table
from benchmarks.processes import factor_names
from setpoint.models_core.analyses.kind import Outcome
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.table import Table


@dataclass(frozen=True)
class Case:
    """`conformance` is the truth at (settings, factors). `columns` hold the response `y`, and any others."""

    x: Floats
    columns: Mapping[str, Any]
    response: Mapping[str, Any]
    conformance: Callable[[Floats], Floats]
    request: Mapping[str, Any] = field(default_factory=dict)

    def run(self, kind: str = "optimize", **options: Any) -> Outcome:
        names = factor_names(self.x.shape[1])
        table = Table.of(dict(zip(names, self.x.T, strict=True)) | dict(self.columns))
        request = {"factors": names, "responses": [{"name": "y", **self.response}], **self.request, **options}
        return analyse(kind, table, **request)


Simulation = Callable[[np.random.Generator], Case]


def normal_conformance(mean: Callable[[Floats], Floats], sd: float, limits: Mapping[str, float]) -> Callable:
    lower, upper = limits.get("lower", -np.inf), limits.get("upper", np.inf)
    return lambda x: ndtr((upper - mean(x)) / sd) - ndtr((lower - mean(x)) / sd)


def trial(simulation: Simulation, seed: int) -> tuple[float, float, float]:
    """The quote, the truth, and the quote's lower bound."""
    case = simulation(np.random.default_rng(seed))
    result = case.run().result
    true = case.conformance(np.array([list(result.setting.values())], dtype=object).astype(case.x.dtype))[0]
    return result.probability, true, result.probability_lower


def trials(simulation: Simulation, repeats: int, first_seed: int = 0, cores: int = 1) -> Floats:
    """(repeats, 3)."""
    seeds = range(first_seed, first_seed + repeats)
    if cores == 1:
        return np.array([trial(simulation, seed) for seed in seeds])
    with ProcessPoolExecutor(cores) as pool:
        return np.array(list(pool.map(partial(trial, simulation), seeds, chunksize=5)))


def study_arguments(arguments: Sequence[str], repeats: int) -> tuple[int, int, Callable[[Mapping], dict]]:
    """The repeats and the first seed, and then words that pick simulations by their names."""
    numbers = [int(each) for each in arguments if each.isdecimal()]
    words = [each for each in arguments if not each.isdecimal()] or [""]
    repeats, first_seed = [*numbers, *(repeats, 10_000)[len(numbers) :]]

    def picked(simulations: Mapping[str, Simulation]) -> dict[str, Simulation]:
        return {name: each for name, each in simulations.items() if any(word in name for word in words)}

    return repeats, first_seed, picked


def print_study(simulations: Mapping[str, Simulation], arguments: Sequence[str], repeats: int = 200) -> None:
    repeats, first_seed, picked = study_arguments(arguments, repeats)

    def row(name: str) -> list[str]:
        quoted, true, lower = trials(simulations[name], repeats, first_seed, cores=2).T
        sure = quoted > 0.999
        failures = f"{np.sum(true[sure] < 0.99)} of {sure.sum()}"
        return [name, f"{quoted.mean():.3f}", f"{true.mean():.3f}", f"{np.mean(lower <= true):.0%}", failures]

    header = ["Data", "Quoted", "True", "Lower bound holds", "Quotes above 99.9% that are truly below 99%"]
    print_table(header, map(row, picked(simulations)))
