"""Small studies with something wrong in them, drawn at random: a design, a true shape, some faults and limits."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from benchmarks.processes import central_composite, latin_hypercube
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.table import Table

_CUBE = np.array(list(product([-1.0, 1.0], repeat=3)))
_GRID = np.array(list(product([-1.0, 0.0, 1.0], repeat=3)))
_CCD = 2 * central_composite() - 1

DESIGNS: dict[str, Callable[[np.random.Generator], Floats]] = {
    "half fraction": lambda _: _CUBE[_CUBE.prod(axis=1) > 0],
    "factorial": lambda _: _CUBE,
    "factorial with centre": lambda _: np.vstack([_CUBE, np.zeros((4, 3))]),
    "replicated factorial": lambda _: np.repeat(np.vstack([_CUBE, np.zeros((1, 3))]), 3, axis=0),
    "central composite": lambda _: _CCD,
    "replicated composite": lambda _: np.repeat(np.unique(_CCD, axis=0), 3, axis=0),
    "three levels": lambda _: _GRID,
    "hypercube": lambda rng: 2 * latin_hypercube(24, 3, rng) - 1,
    "history": lambda rng: rng.normal(0, 0.4, (50, 3)).round(2),
    "mixture": lambda _: np.repeat((blends := (_GRID[1:] + 1))[blends.sum(axis=1) == 2] / 2, 3, axis=0),
}
SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "flat": lambda x: 0 * x[:, 0],
    "faint": lambda x: 0.6 * x[:, 0],
    "plane": lambda x: 4 * x[:, 0] - 2 * x[:, 1],
    "dome": lambda x: -4 * (x**2).sum(axis=1),
    "saddle": lambda x: 3 * x[:, 0] + 4 * x[:, 0] * x[:, 1] - 3 * x[:, 2] ** 2,
    "cubic": lambda x: 6 * x.prod(axis=1),
    "step": lambda x: 6.0 * (x[:, 0] > 0.2),
    "wave": lambda x: 4 * np.sin(5 * x[:, 0] + 2 * x[:, 1]),
}
FAULTS = (
    "none",
    "no noise",
    "set-ups",
    "lots",
    "drift",
    "uneven",
    "outlier",
    "typo",
    "coarse",
    "skewed",
    "count",
    "pass or fail",
    "blanks",
)
MODELS = ("auto", "auto", "auto", "quadratic", "linear", "kriging")


@dataclass(frozen=True)
class AwkwardStudy:
    description: str
    table: Table
    request: dict[str, Any]


def awkward_study(seed: int) -> AwkwardStudy:
    rng = np.random.default_rng(seed)
    design, shape, model = (str(rng.choice(list(each))) for each in (DESIGNS, SHAPES, MODELS))
    faults = sorted(set(map(str, rng.choice(FAULTS, 2))))
    x = DESIGNS[design](rng)
    x = x[rng.permutation(len(x))]
    lots = np.arange(len(x)) // 4
    y = _measured(SHAPES[shape](x), x, lots, faults, rng)
    columns: dict[str, Any] = {"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "y": y}
    if "lots" in faults:
        columns["lot"] = [f"L{lot}" for lot in lots]
    low, middle, high = np.nanquantile(y, [0.1, 0.5, 0.9]).tolist()
    width = high - low + 1
    wants: list[dict[str, Any]] = [
        {"lower": low - width},
        {"lower": high},
        {"lower": high + width},
        {"lower": middle - width / 8, "upper": middle + width / 8},
        {"goal": "maximize"},
    ]
    wanted = {"type": "pass_fail"} if "pass or fail" in faults else wants[rng.integers(len(wants))]
    return AwkwardStudy(
        f"seed {seed}: {shape} on {design}, {' and '.join(faults)}, {model}",
        Table.of(columns),
        {"factors": ["a", "b", "c"], "responses": [{"name": "y", **wanted}], "model": model},
    )


def _measured(mean: Floats, x: Floats, lots: Floats, faults: list[str], rng: np.random.Generator) -> Floats:
    setting = np.unique(x, axis=0, return_inverse=True)[1]
    sd = ("no noise" not in faults) * np.exp(1.2 * x[:, 1] * ("uneven" in faults))
    y = 50 + mean + sd * rng.normal(size=len(x))
    y += 2 * rng.normal(size=len(x))[setting] * ("set-ups" in faults)
    y += 3 * rng.normal(size=len(x))[lots] * ("lots" in faults)
    y += np.linspace(0, 8, len(x)) * ("drift" in faults)
    y[0] += 7 * ("outlier" in faults)
    if "pass or fail" in faults:
        return (y < np.median(y)).astype(float)
    if "count" in faults:
        y = rng.poisson(np.exp(1.5 + (y - 50).clip(-20, 20) / 6)).astype(float)
    elif "skewed" in faults:
        y = np.exp((y - 50) / 3)
    elif "coarse" in faults:
        y = 2.5 * np.round(y / 2.5)
    y[1] *= 10 if "typo" in faults else 1
    return np.where((x[:, 0] > 0.5) & (x[:, 1] > 0.5) & ("blanks" in faults), np.nan, y)
