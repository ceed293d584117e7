"""Optimisation and draws, beside general tools given the same quadratics."""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.harness import EXAMPLES, Row, analyse, best_time, clean_table, in_turns
from benchmarks.peers import DRAWS, PlainModel, by_pymoo, by_scipy, count_by_scipy, smoothly_by_scipy
from benchmarks.tight_window import HALF_WIDTH, TightWindow
from setpoint.models_core.domain.table import Table
from setpoint.models_core.optimize.goals import Goals
from setpoint.models_core.optimize.objectives import ConformanceObjective
from setpoint.models_core.optimize.optimum import find_optimum
from setpoint.models_core.optimize.region import Region

SCIPY = "SciPy differential evolution"


def run() -> Iterator[Row]:
    yield from polymer()
    yield tight_window()


def columns(table: Table, names: list[str]) -> np.ndarray:
    return np.column_stack([table.numbers(name) for name in names])


def polymer() -> Iterator[Row]:
    table = clean_table(EXAMPLES / "polymer.csv")
    request = json.loads((EXAMPLES / "polymer.json").read_text(encoding="utf-8")) | {"region": "box"}
    optimise = partial(analyse, "optimize", table, **request, model="polynomial")
    outcome = optimise()
    [stored], setting = outcome.models.values(), outcome.result.setting
    x, y = stored.space.to_coded(columns(table, stored.space.names)), columns(table, stored.predictive.names)
    plain, ours = PlainModel(x, y), stored.space.encode([setting])[0]
    for peer, search, repeats in (("pymoo GA, 100 × 60", by_pymoo, 10), (SCIPY, by_scipy, 100)):
        seconds, peer_seconds = in_turns(optimise, partial(search, x, y), repeats)
        theirs = search(x, y)
        note = f"true probability {plain.true_probability(ours):.4f}; the peer's {plain.true_probability(theirs):.4f}"
        yield Row(
            "Optimise polymer, quadratics: check, fit, search, caveats", seconds, peer, peer_seconds, note
        )
    goals = Goals(stored, Region(stored.space, stored.factors))
    searching, peer_seconds = in_turns(
        lambda: find_optimum(goals, ConformanceObjective(), np.random.default_rng(0)),
        partial(by_scipy, x, y),
        100,
    )
    yield Row("The search alone", searching, SCIPY, peer_seconds)
    auto_seconds, seconds = in_turns(partial(analyse, "optimize", table, **request), optimise, 30)
    yield Row(
        "Optimise polymer, `auto`", auto_seconds, note=f"{auto_seconds / seconds:.1f} times the quadratics"
    )
    for draws in (DRAWS, 100 * DRAWS):
        simulate = partial(analyse, "simulate", stored=stored, setting=setting, draws=draws)
        count = partial(count_by_scipy, plain, ours, draws)
        seconds, peer_seconds = in_turns(simulate, count, 20)
        note = f"share good {simulate().result.probability:.4f}; the peer's {count():.4f}"
        yield Row(f"Draw and bin {draws:,} parts", seconds, "SciPy `multivariate_t`", peer_seconds, note)


def tight_window() -> Row:
    """Means over five processes."""
    figures = []
    for process in map(TightWindow, np.random.default_rng().integers(2**32, size=5)):
        request = process.request | {"model": "polynomial", "region": "box"}
        seconds, outcome = best_time(partial(analyse, "optimize", process.table, **request), 1)
        u, y = (
            columns(process.table, [each["name"] for each in request[role]])
            for role in ("factors", "responses")
        )
        limits = process.centres - HALF_WIDTH, process.centres + HALF_WIDTH
        peer_seconds, theirs = best_time(partial(smoothly_by_scipy, u, y, *limits), 1)
        settings = np.array([list(outcome.result.setting.values()), theirs])
        figures.append([seconds, peer_seconds, *process.true_probability(settings)])
    seconds, peer_seconds, ours, theirs = np.mean(figures, axis=0)
    note = f"true probability {ours:.4f}; the peer's {theirs:.4f}"
    return Row(
        "Optimise 8 factors and 6 tight responses", seconds, f"{SCIPY}, log marginals", peer_seconds, note
    )
