"""Quoted against true where rows share an error: blocks, lots and drift.

`python -m benchmarks.studies.shared_error [REPEATS [SEED]] [WORD ...]`
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr

from benchmarks.processes import latin_hypercube, weld_strength
from benchmarks.sparse_processes import face_centred
from benchmarks.truth import Case, normal_conformance, print_study
from setpoint.models_core.domain.arrays import Floats

Mean = Callable[[Floats], Floats]


def quadratic(x: Floats) -> Floats:
    return 10 + 2 * x[:, 0] - 1.5 * x[:, 1] + x[:, 0] * x[:, 2] - x[:, 1] ** 2


def curved(x: Floats) -> Floats:
    """A wave and a hill, which no quadratic follows."""
    return 9 + 2.5 * np.sin(3 * x[:, 0]) + 3 * np.exp(-4 * (x[:, 1] + 0.3) ** 2)


def flat(x: Floats) -> Floats:
    return np.full(len(x), 10.0)


def autoregressive(shape: tuple[int, ...], lag_one: float, rng: np.random.Generator) -> Floats:
    """Stationary along the first axis, with variance 1."""
    shocks = rng.standard_normal(shape) * np.sqrt(1 - lag_one**2)
    shocks[0] /= np.sqrt(1 - lag_one**2)
    return lfilter([1], [1, -lag_one], shocks, axis=0)


def grouped(x: Floats, y: Floats, groups: Floats, told: str, limits: dict, truth: Callable) -> Case:
    """The group is `named` in the request, only a `column`, or `hidden`."""
    columns = {"y": y} | ({} if told == "hidden" else {"lot": groups})
    return Case(x, columns, limits, truth, {"group": "lot"} if told == "named" else {})


def blocks(count: int, sd: float, told: str, rng: np.random.Generator, mean: Mean = quadratic) -> Case:
    """48 runs: a composite design three times, or for a curved truth, random settings."""
    x = (
        rng.permutation(np.tile(face_centred(3, 2), (3, 1)))
        if mean is quadratic
        else rng.uniform(-1, 1, (48, 3))
    )
    groups, limits = np.arange(48) * count // 48, {"lower": 7.5, "upper": 12.5}
    y = rng.normal(mean(x) + rng.normal(0, sd, count)[groups])
    return grouped(x, y, groups, told, limits, normal_conformance(mean, np.hypot(sd, 1), limits))


def lots(sd: float, told: str, rng: np.random.Generator, mean: Mean = quadratic) -> Case:
    """25 lots with a setting each, which is read with an error."""
    groups = np.repeat(np.arange(25), rng.integers(12, 21, 25))
    x, limits = rng.uniform(-1, 1, (25, 3))[groups], {"lower": 11.5}
    y = rng.normal(mean(x) + rng.normal(0, sd, 25)[groups], 0.5)
    return grouped(
        rng.normal(x, 0.02), y, groups, told, limits, normal_conformance(mean, np.hypot(sd, 0.5), limits)
    )


def coils(rng: np.random.Generator) -> Case:
    """Each of 35 coils is run at one setting, and no column names it."""
    coil, limits = np.repeat(np.arange(35), rng.integers(4, 9, 35)), {"lower": 6}
    x = (2 * latin_hypercube(35, 3, rng) - 1)[coil]
    y = rng.normal(weld_strength(x) + rng.normal(0, 0.4, 35)[coil], 0.3)
    return Case(x, {"y": y}, limits, normal_conformance(weld_strength, 0.5, limits))


def drift(mean: Mean, sd: float, rng: np.random.Generator) -> Case:
    """The settings drift too."""
    count, lag_one = rng.integers(300, 501), rng.uniform(0.97, 0.98)
    x, limits = 0.5 * autoregressive((count, 3), lag_one, rng), {"lower": 10 if mean is flat else 11.5}
    y = rng.normal(mean(x) + sd * autoregressive((count,), lag_one, rng), 0.5)
    return Case(x, {"y": y}, limits, normal_conformance(mean, np.hypot(sd, 0.5), limits))


def machines(rng: np.random.Generator) -> Case:
    """The fourth is one sd better and three times as noisy."""
    x = np.column_stack([rng.uniform(-1, 1, 200), rng.choice(list("ABCD"), 200).astype(object)])

    def moments(x: np.ndarray) -> tuple[Floats, Floats]:
        noisy = x[:, 1] == "D"
        return 10 + x[:, 0].astype(float) + noisy, 1 + 2 * noisy

    def conformance(x: np.ndarray) -> Floats:
        mean, sd = moments(x)
        return ndtr((mean - 9) / sd)

    return Case(x, {"y": rng.normal(*moments(x))}, {"lower": 9}, conformance)


SIMULATIONS = {
    **{
        f"{count} blocks of sd {sd}, {told}": partial(blocks, count, sd, told)
        for count, sd in ((6, 1.5), (6, 0), (3, 0), (2, 0.7))
        for told in ("named", "column")
    },
    "6 blocks of sd 0, hidden": partial(blocks, 6, 0, "hidden"),
    **{f"25 lots, {told}": partial(lots, 1.5, told) for told in ("named", "column", "hidden")},
    "Drift, no effect": partial(drift, flat, 1.5),
    "Drift, with effects": partial(drift, quadratic, 1.5),
    "Curved: 6 blocks, column": partial(blocks, 6, 1.5, "column", mean=curved),
    **{f"Curved: 25 lots, {told}": partial(lots, 1.5, told, mean=curved) for told in ("named", "hidden")},
    "Curved: 35 coils, hidden": coils,
    "Curved: drift": partial(drift, curved, 1.5),
    "Four machines": machines,
}

if __name__ == "__main__":
    print_study(SIMULATIONS, sys.argv[1:])
