"""`python -m benchmarks.studies.ctq`: false findings, planted causes and calibration, on simulated data."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.signal import lfilter

from benchmarks.harness import print_table
from benchmarks.production import Production, points, production, run_ctq
from setpoint.models_core.ctq.options import CtqOptions
from setpoint.models_core.ctq.parts import read_parts
from setpoint.models_core.ctq.ranking import rank
from setpoint.models_core.ctq.study import Study
from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.domain.table import Table

DEFAULTS = CtqOptions(outcome={"name": "fail"})
LENGTHS = (8, 12, 20, 40)
METHODS = (DEFAULTS.method, "bk_lasso", "lasso", "t_test")
SHAPE = 600, 101
HOURS = np.arange(600).astype("datetime64[h]")
LOTS = np.arange(600) // 10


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


def unrelated(values: np.ndarray, failed: np.ndarray | None = None, **others: np.ndarray) -> Table:
    """Sensors from all columns but the first, whose highest tenth fails."""
    sensors = {f"s{index}": column for index, column in enumerate(values.T[1:])}
    return Table.of(sensors | {"fail": worst(values[:, 0], 60) if failed is None else failed} | others)


def lot_noise(seed: int) -> Table:
    """Every sensor, and the failure rate, differ from lot to lot."""
    random = np.random.default_rng([1, seed])
    lots = random.integers(40, size=600)
    return unrelated(random.standard_normal((40, 101))[lots] + random.standard_normal(SHAPE), lot=lots)


def whole_lot_noise(seed: int) -> Table:
    """Lots fail whole, and the sensors hardly vary within one."""
    random = np.random.default_rng([1, seed])
    values = random.standard_normal((60, 101))[LOTS] + 0.3 * random.standard_normal(SHAPE)
    return unrelated(values, worst(random.random(60), 8)[LOTS], lot=LOTS)


def wandering(seed: int) -> np.ndarray:
    random = np.random.default_rng([1, seed])
    return lfilter([0.2], [1, -0.98], random.standard_normal(SHAPE), axis=0) + random.standard_normal(SHAPE)


def drift_noise(seed: int) -> Table:
    return unrelated(wandering(seed), made=HOURS)


def undated_drift_noise(seed: int) -> Table:
    return unrelated(wandering(seed))


def drifting_lot_noise(seed: int) -> Table:
    return unrelated(wandering(seed), made=HOURS, lot=LOTS)


def trend_noise(seed: int) -> Table:
    """Every sensor has a steady trend, and failures grow commoner."""
    random = np.random.default_rng([1, seed])
    slopes = np.r_[1, random.standard_normal(100)]
    return unrelated(np.outer(np.linspace(-1, 1, 600), slopes) + random.standard_normal(SHAPE), made=HOURS)


def drifting_twin_noise(seed: int) -> Table:
    """Sensors come in close pairs, whose differences drift too."""
    values = wandering(seed)
    values[:, 2::2] = values[:, 1::2] + 0.25 * values[:, 2::2]
    return unrelated(values, made=HOURS)


def outage_noise(seed: int) -> Table:
    """Each sensor is blank for a spell, and the failures come in a spell of their own."""
    random = np.random.default_rng([1, seed])
    spells = (np.arange(600)[:, None] - random.integers(600, size=101)) % 600 < 60
    failed = random.random(600) < np.where(spells[:, 0], 0.5, 0.04)
    return unrelated(np.where(spells, np.nan, random.standard_normal(SHAPE)), failed, made=HOURS)


def noise(name: str, make, runs: int = 100, validated: int = 30) -> list[str]:
    found = np.mean([study(make(seed), seed).findings.selected.any() for seed in range(runs)])
    quick = {"repeats": 1, "comparison_repeats": 0, "trees": 100}
    results = [run_ctq(make(seed), seed=seed, **quick).result.validation for seed in range(validated)]
    tests = [result.future or result for result in results]
    figure = "R²" if tests[0].auc is None else "AUC"
    values = [test.r2 if test.auc is None else test.auc for test in tests]
    later = ", past to future" if results[0].future else ""
    return [name, f"{found:.0%}", f"{figure} {mean_and_error(values, 3)}{later}"]


def mean_and_error(values, digits: int = 2) -> str:
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.{digits}f}"


def planted(action: str, runs: int) -> Iterator[tuple[Production, Study]]:
    for seed in range(runs):
        data = production(seed, action=action)
        yield data, study(data.table(), seed)


def tally(data: Production, found: Study) -> list[int]:
    """Columns selected; those that are a cause or in its reported group; in its family; causes named."""
    selected = np.array(
        [data.names.index(one.name) for one in found.ranked_columns() if one.selected], dtype=int
    )
    groups = [group for group in found.findings.groups if np.isin(group, data.causes).any()]
    grouped = np.isin(selected, np.concatenate([data.causes, *groups]))
    related = np.isin(data.families[selected], data.families[data.causes])
    return [len(selected), grouped.sum(), related.sum(), np.isin(data.causes, selected).sum()]


def selection_row(action: str, tallies: list[list[int]]) -> list[str]:
    length, grouped, related, named = np.array(tallies).T
    shares = [f"{right.sum() / length.sum():.1%}" for right in (grouped, related)]
    return [action, str(len(tallies)), f"{length.mean():.1f}", *shares, mean_and_error(named)]


def recalls(data: Production, found: Study) -> list[list[int]]:
    orders = [rank(found.training, DEFAULTS.replace(method=method)).order for method in METHODS[1:]]
    return [
        [np.isin(data.causes, order[:length]).sum() for length in LENGTHS]
        for order in (found.ranking.order, *orders)
    ]


def recall_rows(runs: list[list[list[int]]]) -> Iterator[list[str]]:
    default, *others = np.array(runs).transpose(1, 2, 0)
    yield [METHODS[0], *map(mean_and_error, default)]
    for method, counts in zip(METHODS[1:], others, strict=True):
        yield [f"its lead over {method}", *map(mean_and_error, default - counts)]


def calibration(runs: int = 6) -> list[list[str]]:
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


def main() -> None:
    tallies, ranked = zip(*((tally(*run), recalls(*run)) for run in planted("steady", 100)), strict=True)
    rows = [selection_row("steady", tallies)]
    rows += [
        selection_row(one, [tally(*run) for run in planted(one, 30)]) for one in ("as read", "both ways")
    ]
    print_table(
        ["Causes act", "Runs", "Selected", "A cause or in its group", "In its family", "Causes named"], rows
    )
    print()
    print_table(["Causes in the top", *map(str, LENGTHS)], recall_rows(ranked))
    print()
    cases = [
        ("200 × 500, 14 failures", small_noise),
        ("1,500 × 500, 7% failures", large_noise),
        ("200 × 500, a measured outcome", measured_noise),
        ("600 × 100 in 40 lots that differ", lot_noise),
        ("600 × 100 in 60 lots that fail whole", whole_lot_noise),
        ("600 × 100 that drift", drift_noise),
        ("600 × 100 that drift, with no time column", undated_drift_noise),
        ("600 × 100 that drift, in 60 lots", drifting_lot_noise),
        ("600 × 100 with steady trends", trend_noise),
        ("600 × 100 that drift, in close pairs", drifting_twin_noise),
        ("600 × 100 with outages", outage_noise),
    ]
    print_table(["No cause", "Anything selected", "Reported"], (noise(*case) for case in cases))
    print()
    print_table(["Stated risk", "Mean stated", "Mean true"], calibration())


if __name__ == "__main__":
    main()
