"""Optimisation and draws, beside general tools given the same quadratics."""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.harness import EXAMPLES, Row, analyse, best_time, clean_table
from benchmarks.peers import DRAWS, PlainModel, by_pymoo, by_scipy, count_by_scipy, smoothly_by_scipy
from benchmarks.tight_window import HALF_WIDTH, TightWindow
from models_core.domain.table import Table
from models_core.optimize.goals import Goals
from models_core.optimize.objectives import ConformanceObjective
from models_core.optimize.optimum import find_optimum
from models_core.optimize.region import Region

SCIPY = "SciPy differential evolution"


def run() -> Iterator[Row]:
    yield from polymer()
    yield tight_window()


def columns(table: Table, names: list[str]) -> np.ndarray:
    return np.column_stack([table.numbers(name) for name in names])


def polymer() -> Iterator[Row]:
    table = clean_table(EXAMPLES / "polymer.csv")
    request = json.loads((EXAMPLES / "polymer.json").read_text(encoding="utf-8")) | {"region": "box"}
    seconds, outcome = best_time(partial(analyse, "optimize", table, **request, model="polynomial"), 30)
    [stored], setting = outcome.models.values(), outcome.result.setting
    x, y = stored.space.to_coded(columns(table, stored.space.names)), columns(table, stored.law.names)
    plain, ours = PlainModel(x, y), stored.space.encode([setting])[0]
    for peer, search, repeats in (("pymoo GA, 100 × 60", by_pymoo, 5), (SCIPY, by_scipy, 30)):
        peer_seconds, theirs = best_time(partial(search, x, y), repeats)
        note = f"true probability {plain.true_probability(ours):.4f}; the peer's {plain.true_probability(theirs):.4f}"
        yield Row(
            "Optimise polymer, quadratics: check, fit, search, caveats", seconds, peer, peer_seconds, note
        )
    goals = Goals(stored, Region(stored.space, stored.factors))
    searching = best_time(lambda: find_optimum(goals, ConformanceObjective(), np.random.default_rng(0)), 30)[
        0
    ]
    yield Row("The search alone", searching, SCIPY, peer_seconds)
    auto_seconds = best_time(partial(analyse, "optimize", table, **request), 30)[0]
    yield Row(
        "Optimise polymer, `auto`", auto_seconds, note=f"{auto_seconds / seconds:.1f} times the quadratics"
    )
    for draws in (DRAWS, 100 * DRAWS):
        seconds, drawn = best_time(
            partial(analyse, "simulate", stored=stored, setting=setting, draws=draws), 10
        )
        peer_seconds, share = best_time(partial(count_by_scipy, plain, ours, draws), 10)
        note = f"share good {drawn.result.probability:.4f}; the peer's {share:.4f}"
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
