"""Quoted against true at the chosen setting, over every process, design and response type, beside two usual methods.

`python -m benchmarks.studies.truthfulness [REPEATS [SEED]] [WORD ...]`
"""

import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.special import ndtr, stdtr
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.preprocessing import PolynomialFeatures

from benchmarks.harness import print_table
from benchmarks.processes import PROCESSES
from benchmarks.studies import held_out_processes, scales, shared_error, small_designs
from benchmarks.studies.surfaces import limits_for, true_probability
from benchmarks.truth import Case, Simulation, study_arguments, trial
from setpoint.models_core.domain.arrays import Floats

CANDIDATES = 4000
# scikit-learn tunes on at most this many rows, and then fits them all.
MOST_TUNED = 150


def curved(place: int, rng: np.random.Generator) -> Case:
    process = PROCESSES[place]
    u = process.design(rng)
    limits = limits_for(process, u)[0]
    bounds = {"lower": -np.inf, "upper": np.inf} | limits
    return Case(u, {"y": process.observe(u, rng)}, limits, partial(true_probability, process, **bounds))


def first_set() -> dict[str, Simulation]:
    """Without the rows that repeat another's data under another name, or with less wrong in it."""
    every = small_designs.SIMULATIONS | {
        f"Process {each.name}": partial(curved, at) for at, each in enumerate(PROCESSES)
    }
    every |= shared_error.SIMULATIONS | scales.SIMULATIONS
    repeats = (", named", "known", "The same", "lots, column", "sd 0, hidden", "3 blocks")
    return {name: each for name, each in every.items() if not any(word in name for word in repeats)}


@dataclass(frozen=True)
class Plain:
    """A case as numbers, the way the usual methods take it: a bound as its value, and a verdict as 0 or 1.

    `x` and `coded_candidates` have a column for each number and each level. Groups and row order are ignored.
    """

    x: Floats
    y: Floats
    lower: float
    upper: float
    is_share: bool
    candidates: np.ndarray
    coded_candidates: Floats

    @classmethod
    def of(cls, case: Case) -> Self:
        rng, columns, coded = np.random.default_rng(0), [], []
        for column in case.x.T:
            if isinstance(column[0], str):
                columns.append(np.r_[column, rng.choice(column, CANDIDATES)])
                coded += [columns[-1] == level for level in np.unique(column)[1:]]
            else:
                low, high = column.min(), column.max()
                # A quarter of the draws lie at an end of the range, where an optimum often is.
                columns.append(
                    np.r_[column, low + (high - low) * rng.uniform(-1 / 6, 7 / 6, CANDIDATES).clip(0, 1)]
                )
                coded.append(2 * (columns[-1].astype(float) - low) / (high - low) - 1)
        matrix = np.column_stack(coded).astype(float)
        y = np.array(
            [float({"pass": 1, "fail": 0}.get(cell, str(cell).lstrip("<"))) for cell in case.columns["y"]]
        )
        if total := case.response.get("out_of"):
            y = 1 - y / case.columns[total]
        lower, upper = case.response.get("lower", -np.inf), case.response.get("upper", np.inf)
        # A whole count is within its limit up to the half above it.
        upper += 0.5 * np.issubdtype(np.asarray(case.columns["y"]).dtype, np.integer)
        is_share = np.isinf(lower) and np.isinf(upper)
        return cls(matrix[: len(y)], y, lower, upper, is_share, np.column_stack(columns), matrix)

    def chance(self, mean: Floats, sd: Floats, cdf: Callable[[Floats], Floats]) -> Floats:
        return (
            mean.clip(0, 1)
            if self.is_share
            else cdf((self.upper - mean) / sd) - cdf((self.lower - mean) / sd)
        )


def by_desirability(data: Plain) -> tuple[int, float]:
    """Least squares on the largest polynomial that leaves 3 df. The quote is from its prediction interval's t."""
    for order in (PolynomialFeatures(2), PolynomialFeatures(2, interaction_only=True), PolynomialFeatures(1)):
        matrix = order.fit_transform(data.x)
        if (df := len(data.y) - np.linalg.matrix_rank(matrix)) >= 3:
            break
    inverse, at = np.linalg.pinv(matrix, rtol=1e-9), order.transform(data.coded_candidates)
    coefficients = inverse @ data.y
    mean, noise = at @ coefficients, np.sum((data.y - matrix @ coefficients) ** 2) / df
    if np.isfinite([data.lower, data.upper]).all():
        best = np.abs(mean - (data.lower + data.upper) / 2).argmin()
    else:
        best = mean.argmin() if np.isfinite(data.upper) else mean.argmax()
    sd = np.sqrt(noise * (1 + np.sum((at[best] @ inverse) ** 2)))
    return best, data.chance(mean[best], sd, partial(stdtr, df))


def by_gaussian_process(data: Plain) -> tuple[int, float]:
    """Matérn 5/2 with a length scale for each column and estimated noise. It picks the highest chance."""
    kernel = ConstantKernel() * Matern(np.ones(data.x.shape[1]), nu=2.5) + WhiteKernel(0.1)
    some = np.random.default_rng(0).permutation(len(data.y))[:MOST_TUNED]
    with warnings.catch_warnings(action="ignore"):
        tuned = GaussianProcessRegressor(kernel, normalize_y=True).fit(data.x[some], data.y[some])
        model = GaussianProcessRegressor(tuned.kernel_, optimizer=None, normalize_y=True).fit(data.x, data.y)
        chance = data.chance(*model.predict(data.coded_candidates, return_std=True), ndtr)
    return chance.argmax(), chance.max()


def beside_the_peers(simulation: Simulation, seed: int) -> list[float]:
    """Setpoint's quote, truth and lower bound; then each peer's quote and truth."""
    figures, case = [*trial(simulation, seed)], simulation(np.random.default_rng(seed))
    data = Plain.of(case)
    for best, quote in (by_desirability(data), by_gaussian_process(data)):
        figures += [quote, case.conformance(data.candidates[[best]])[0]]
    return figures


def cells(figures: Floats) -> list[str]:
    own, true, lower, *peers = figures.T
    pairs = [
        f"{quoted.mean():.2f} / {truth.mean():.2f}" for quoted, truth in ((own, true), peers[:2], peers[2:])
    ]
    return [pairs[0], f"{np.mean(lower <= true):.0%}", *pairs[1:]]


def rows(title: str, simulations: Mapping[str, Simulation], seeds: range) -> Iterator[list[str]]:
    every = []
    with ProcessPoolExecutor(2) as pool:
        for name, simulation in simulations.items():
            every.append(np.array(list(pool.map(partial(beside_the_peers, simulation), seeds))))
            yield [name, *cells(every[-1])]
    if not every:
        return
    figures = np.vstack(every)
    yield [f"**{title}: all**", *cells(figures)]
    quoted, true = figures[:, [0, 3, 5]].T, figures[:, [1, 4, 6]].T
    for said, was in ((0.9, 0.8), (0.999, 0.99)):
        own, *peers = (
            f"{np.sum(truth[quote > said] < was)} of {np.sum(quote > said)}"
            for quote, truth in zip(quoted, true, strict=True)
        )
        yield [f"**{title}: quotes above {said} that are truly below {was}**", own, "", *peers]


if __name__ == "__main__":
    repeats, first_seed, picked = study_arguments(sys.argv[1:], 40)
    sets = {"First set": first_set(), "Second set": held_out_processes.SIMULATIONS}
    seeds = range(first_seed, first_seed + repeats)
    print_table(
        [
            "Data",
            "Setpoint",
            "Lower bound holds",
            "Least squares, desirability",
            "scikit-learn's Gaussian process",
        ],
        (row for title, simulations in sets.items() for row in rows(title, picked(simulations), seeds)),
    )
