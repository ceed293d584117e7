"""A job of every kind at any size, on freshly simulated data, with a peer that does the same work where one exists."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.processes import (
    camel,
    factor_names,
    latin_hypercube,
    piston,
    polymer_activity,
    polymer_conversion,
)
from benchmarks.production import production
from setpoint.models_core.domain.arrays import Floats

CYCLE_LIMITS = (0.45, 0.55)
TWO_RESPONSES = [
    {"name": "conversion", "goal": "maximize", "lower": 80},
    {"name": "activity", "lower": 55, "upper": 60},
]
SETTING = {"x1": 0.35, "x2": 0.85, "x3": 0.35}


@dataclass(frozen=True)
class Workload:
    kind: str
    size: str
    table: bytes | None
    request: dict[str, Any]
    peer: str = ""
    peer_work: Callable[[], object] | None = None


def csv_of(u: Floats, **responses: Floats) -> bytes:
    columns = dict(zip(factor_names(u.shape[1]), u.T, strict=True)) | responses
    return pd.DataFrame(columns).to_csv(index=False, float_format="%.6g").encode()


def factors(count: int, **options: float) -> list[dict[str, Any]]:
    return [{"name": name, **options} for name in factor_names(count)]


def workloads(scale: int, rng: np.random.Generator) -> Iterator[Workload]:
    yield from _curved(60 * scale, rng)
    yield from _two_responses(scale, rng)
    yield from _replicated(100 * scale, rng)
    parts = production(int(rng.integers(2**32)), 1500 * scale, 500)
    table = csv_of(parts.x, fail=parts.failed.astype(int))
    yield Workload("ctq", f"{1500 * scale:,} × 500", table, {"outcome": {"name": "fail"}})
    plan = {"factors": factors(6, low=0, high=1), "design": {"type": "d_optimal", "runs": 36 * scale}}
    yield Workload("design", f"D-optimal, {36 * scale} runs × 6 factors", None, plan)


def _curved(runs: int, rng: np.random.Generator) -> Iterator[Workload]:
    u = latin_hypercube(runs, 7, rng)
    y = piston(u) + 0.02 * rng.standard_normal(runs)
    response = {"name": "y", "lower": CYCLE_LIMITS[0], "upper": CYCLE_LIMITS[1]}
    size, table = f"{runs} runs × 7 factors", csv_of(u, y=y)
    request = {"factors": factors(7), "responses": [response]}
    validate = partial(peers.validated_kriging, u, y)
    yield Workload("fit", size, table, request, "statsmodels and pylibkriging, in the same folds", validate)
    yield Workload(
        "optimize",
        size,
        table,
        request,
        "The same, then SciPy differential evolution",
        lambda: peers.most_conforming(validate(), 7, *CYCLE_LIMITS),
    )
    yield Workload("compare", f"11 methods, {size}", table, request)


def _two_responses(scale: int, rng: np.random.Generator) -> Iterator[Workload]:
    def measured(u: Floats) -> dict[str, Floats]:
        noise = rng.standard_normal((2, len(u)))
        return {
            "conversion": polymer_conversion(u) + 2 * noise[0],
            "activity": polymer_activity(u) + 0.7 * noise[1],
        }

    u = latin_hypercube(30 * scale, 3, rng)
    responses = measured(u)
    size, table, y = (
        f"{len(u)} runs × 3 factors",
        csv_of(u, **responses),
        np.column_stack([*responses.values()]),
    )
    request = {"factors": factors(3), "responses": TWO_RESPONSES}
    quadratic, point, draws = request | {"model": "quadratic"}, np.array([*SETTING.values()]), 10_000 * scale
    yield Workload(
        "simulate",
        f"{draws:,} draws, quadratics on {len(u)} runs",
        table,
        quadratic | {"setting": SETTING, "draws": draws},
        "NumPy and SciPy `multivariate_t`",
        lambda: peers.count_by_scipy(peers.PlainModel(u, y), point, draws),
    )
    front = partial(peers.front_by_pymoo, u, y)
    yield Workload("pareto", f"quadratics on {size}", table, quadratic, "pymoo NSGA-II, 100 × 60", front)
    yield Workload("window", size, table, request | {"min_probability": 0.8})
    yield Workload("next-runs", size, table, request)
    observations = pd.DataFrame(measured(np.tile(point, (10 * scale, 1)))).to_dict("records")
    checked = request | {"setting": SETTING, "observations": observations}
    yield Workload("confirm", f"{len(observations)} parts, {size}", table, checked)


def _replicated(points: int, rng: np.random.Generator) -> Iterator[Workload]:
    u = np.repeat(latin_hypercube(points, 6, rng), 2, axis=0)
    table = csv_of(u, y=camel(u) + 0.5 * rng.standard_normal(len(u)))
    for kind in ("screen", "f-check"):
        request = {"factors": factors(6), "responses": [{"name": "y"}]}
        yield Workload(kind, f"{points:,} settings twice × 6 factors", table, request)
