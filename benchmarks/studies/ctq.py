"""`python -m benchmarks.studies.ctq`: false findings, planted causes and calibration, on simulated data."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.signal import lfilter

from benchmarks.harness import print_table
from benchmarks.production import Production, points, production, run_ctq
from models_core.domain.model import PredictRequest
from models_core.domain.table import Table
from models_core.selection.options import CtqOptions
from models_core.selection.parts import read_parts
from models_core.selection.ranking import rank
from models_core.selection.study import Study

DEFAULTS = CtqOptions(outcome={"name": "fail"})
LENGTHS = (8, 12, 20, 40)


def study(table: Table, seed: int) -> Study:
    return Study.of(read_parts(table, DEFAULTS), DEFAULTS, seed)


def worst(values: np.ndarray, count: int) -> np.ndarray:
    return values >= np.sort(values)[-count]


def small_noise(seed: int) -> Table:
    random = np.random.default_rng([1, seed])
    return replace(production(seed, 200, 500, causes=0), failed=worst(random.random(200), 14)).table()


def large_noise(seed: int) -> Table:
    return production(seed, causes=0).table()


def measured_noise(seed: int) -> Table:
    return production(seed, 200, 500, causes=0).table(
        fail=np.random.default_rng([1, seed]).lognormal(size=200)
    )


def lot_noise(seed: int) -> Table:
    """Every sensor, and the failure rate, differ from lot to lot; none is related to another."""
    random = np.random.default_rng([1, seed])
    lots = random.integers(40, size=600)
    values = random.standard_normal((40, 101))[lots] + random.standard_normal((600, 101))
    data = replace(production(seed, 600, 100, causes=0), x=values[:, 1:], failed=worst(values[:, 0], 60))
    return data.table(lot=lots)


def drift_noise(seed: int) -> Table:
    """Every sensor, and the failure rate, wander slowly; none is related to another."""
    random = np.random.default_rng([1, seed])
    values = lfilter([0.2], [1, -0.98], random.standard_normal((600, 101)), axis=0)
    values += random.standard_normal((600, 101))
    data = replace(production(seed, 600, 100, causes=0), x=values[:, 1:], failed=worst(values[:, 0], 60))
    return data.table(made=np.arange(600).astype("datetime64[h]"))


def noise(name: str, make, runs: int = 200, validated: int = 30) -> list[str]:
    found = np.mean([study(make(seed), seed).findings.selected.any() for seed in range(runs)])
    quick = {"repeats": 1, "comparison_repeats": 0, "trees": 100}
    results = [run_ctq(make(seed), seed=seed, **quick).result.validation for seed in range(validated)]
    tests = [result.future or result for result in results]
    figure = "R²" if tests[0].auc is None else "AUC"
    values = [test.r2 if test.auc is None else test.auc for test in tests]
    return [name, f"{found:.1%} of {runs}", f"{figure} {mean_and_error(values, 3)}"]


def mean_and_error(values, digits: int = 2) -> str:
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.{digits}f}"


def recalls(data: Production, found: Study) -> dict[str, list[int]]:
    methods = ("bk_lasso_refit", "bk_lasso", "lasso", "t_test")
    orders = {method: rank(found.training, DEFAULTS.replace(method=method)).order for method in methods}
    return {
        method: [np.isin(data.causes, order[:length]).sum() for length in LENGTHS]
        for method, order in orders.items()
    }


def planted(action: str, runs: int = 100) -> tuple[list[str], list[dict[str, list[int]]]]:
    counts, ranked = [], []
    for seed in range(runs):
        data = production(seed, action=action)
        found = study(data.table(), seed)
        selected = np.flatnonzero(found.findings.selected)
        causal = data.families[data.causes]
        named, near = np.isin(data.causes, selected).sum(), np.isin(causal, data.families[selected]).sum()
        counts.append([len(selected), np.isin(data.families[selected], causal).sum(), named, near])
        ranked.append(recalls(data, found))
    length, right, named, near = np.array(counts).T
    row = [action, f"{length.mean():.1f}", f"{right.sum() / length.sum():.1%}"]
    return [*row, mean_and_error(named), mean_and_error(near)], ranked


def calibration(runs: int = 10) -> list[list[str]]:
    stated, true = [], []
    for seed in range(runs):
        data = production(seed, rows=3500)
        (model,) = run_ctq(data.table(slice(1500)), comparison_repeats=0).models.values()
        answer = model.predict(PredictRequest(points=points(data.names, data.x[1500:])))
        stated += [prediction.risk for prediction in answer.predictions]
        true += data.risk[1500:].tolist()
    stated, true = np.array(stated), np.array(true)
    edges = (0, 0.02, 0.05, 0.1, 0.2, 0.4, 1)
    bands = {f"{low:.0%} to {high:.0%}": (low <= stated) & (stated < high) for low, high in pairwise(edges)}
    return [[name, f"{stated[band].mean():.1%}", f"{true[band].mean():.1%}"] for name, band in bands.items()]


if __name__ == "__main__":
    cases = {
        "200 × 500, 14 failures": small_noise,
        "1,500 × 500, 7% failures": large_noise,
        "200 × 500, a measured outcome": measured_noise,
        "600 × 100 in 40 lots that differ": lot_noise,
        "600 × 100 that drift (past to future)": drift_noise,
    }
    print_table(["No cause", "Anything selected", "Reported"], (noise(*case) for case in cases.items()))
    print()
    rows, ranked = zip(*map(planted, ("steady", "as read")), strict=True)
    print_table(["Causes act", "Selected", "In a cause's family", "Causes named", "Families found"], rows)
    print()
    every = [run for runs in ranked for run in runs]
    print_table(
        ["Causes in the top", *map(str, LENGTHS)],
        (
            [method, *(f"{mean:.2f}" for mean in np.mean([run[method] for run in every], axis=0))]
            for method in every[0]
        ),
    )
    print()
    print_table(["Stated risk", "Mean stated", "Mean true"], calibration())
