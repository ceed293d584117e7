"""`fit` and `optimize` with their defaults through Python, beside statsmodels and pylibkriging on the same runs."""

from collections.abc import Iterator

import numpy as np
import polars as pl

import setpoint
from benchmarks import peers
from benchmarks.harness import Row, best_time
from benchmarks.processes import factor_names, latin_hypercube, piston
from benchmarks.samples import mean_at
from benchmarks.truth import normal_conformance
from benchmarks.workloads import CYCLE_LIMITS

FACTORS, NOISE = 7, 0.02
# Runs, and how many experiments of that size.
SIZES = ((60, 100), (600, 6))
LIMITS = dict(zip(("lower", "upper"), CYCLE_LIMITS, strict=True))


def experiment(runs: int, rng: np.random.Generator) -> list[list[float]]:
    """For each kind: both times, and both methods' quality."""
    u, fresh = latin_hypercube(runs, FACTORS, rng), rng.random((1000, FACTORS))
    y, names = rng.normal(piston(u), NOISE), factor_names(FACTORS)
    table = pl.DataFrame(dict(zip(names, u.T, strict=True)) | {"y": y})
    request = {"factors": names, "responses": [{"name": "y", **LIMITS}], "cores": 1}

    own, fit = best_time(lambda: setpoint.run("fit", table, **request), 1)
    other, kriging = best_time(lambda: peers.validated_kriging(u, y), 1)
    response = fit.model.stored.responses[0]
    means = (
        response.scale.natural(mean_at(response.surface, fresh)),
        kriging.predict(fresh, False, False, False)[0],
    )
    fitting = [own, other, *(np.sqrt(np.mean((each.ravel() - piston(fresh)) ** 2)) for each in means)]

    own, best = best_time(lambda: setpoint.run("optimize", table, **request), 1)
    searching, theirs = best_time(lambda: peers.most_conforming(kriging, FACTORS, *CYCLE_LIMITS), 1)
    true = normal_conformance(piston, NOISE, LIMITS)(np.array([[*best.result.setting.values()], theirs]))
    return [fitting, [own, other + searching, *true]]


def run() -> Iterator[Row]:
    rng = np.random.default_rng()
    # The first call imports the libraries.
    experiment(SIZES[0][0], rng)
    for runs, count in SIZES:
        means = np.mean([experiment(runs, rng) for _ in range(count)], axis=0)
        kinds = (
            ("fit", "statsmodels and pylibkriging, in the same folds", "RMSE"),
            ("optimize", "The same, then SciPy differential evolution", "true probability"),
        )
        for (kind, peer, quality), (own, other, ours, theirs) in zip(kinds, means, strict=True):
            note = f"{quality} {ours:.4f}; the peer's {theirs:.4f}; means of {count}"
            yield Row(f"`{kind}` in Python, {runs} runs × {FACTORS} factors", own, peer, other, note)
