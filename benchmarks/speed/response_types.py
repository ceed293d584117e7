"""`fit` of each response type and error structure beside a plain measurement of the same size, through Python."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit

import setpoint
from benchmarks.harness import Row, in_turns
from benchmarks.processes import factor_names
from benchmarks.studies.shared_error import autoregressive
from setpoint.models_core.domain.arrays import Floats

SIZES, FACTORS, LOT_SIZE = (60, 600), 4, 6


def recorded(mean: Floats, rng: np.random.Generator) -> dict[str, dict[str, object]]:
    """The columns of each way to record the process. The first is the plain one."""
    y, lots = rng.normal(10 + mean, 0.5), np.arange(len(mean)) // LOT_SIZE
    limit = round(np.quantile(y, 0.2), 2)
    return {
        "plain": {"y": y},
        "pass or fail": {"y": np.where(rng.random(len(y)) < expit(mean), "pass", "fail")},
        "counts": {"y": rng.poisson(np.exp(0.5 + mean / 2))},
        "censored": {"y": [f"<{limit}" if value < limit else f"{value:.4f}" for value in y]},
        "a coarse gauge": {"y": np.round(y) + 40},
        "skewed": {"y": np.exp(y - 10)},
        "a wild value": {"y": y * np.where(np.arange(len(y)) == 7, 10, 1)},
        "lots": {"y": y + rng.normal(0, 1, len(y))[lots], "lot": lots},
        "drift": {"y": y + autoregressive(y.shape, 0.95, rng)},
    }


def tables(runs: int, rng: np.random.Generator) -> dict[str, pl.DataFrame]:
    x = rng.uniform(-1, 1, (runs, FACTORS))
    mean = 2 * np.sin(2 * x[:, 0]) - x[:, 1] + x[:, 0] * x[:, 2]
    settings = dict(zip(factor_names(FACTORS), x.T, strict=True))
    return {name: pl.DataFrame(settings | columns) for name, columns in recorded(mean, rng).items()}


def run() -> Iterator[Row]:
    fit = partial(setpoint.run, "fit", factors=factor_names(FACTORS), responses=["y"])
    for runs in SIZES:
        (_, plain), *others = tables(runs, np.random.default_rng()).items()
        for name, table in others:
            own, usual = in_turns(partial(fit, table), partial(fit, plain), 2)
            yield Row(f"`fit`, {name}, {runs} runs × {FACTORS} factors", own, "A plain measurement", usual)
