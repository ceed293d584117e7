"""Simulated production records whose causes of failure are known."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from benchmarks.harness import analyse
from setpoint.models_core.analyses.ctq import CtqResult
from setpoint.models_core.analyses.kind import Outcome
from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.table import Table

# How the causes act: from their normal drivers and their skewed readings, to effects of unit spread.
Action = Callable[[Floats, Floats], Floats]
ACTIONS: dict[str, Action] = {
    "steady": lambda drivers, readings: drivers,
    "as read": lambda drivers, readings: readings,
    "both ways": lambda drivers, readings: np.abs(drivers - 0.3),
}


@dataclass(frozen=True)
class Production:
    """`families` gives each column's set of correlated sensors; `risk` is each part's true chance to fail."""

    x: Floats
    failed: Flags
    risk: Floats
    causes: Ints
    families: Ints

    @property
    def names(self) -> list[str]:
        return [f"s{index:04d}" for index in range(self.x.shape[1])]

    def table(self, rows: slice = slice(None), **others: object) -> Table:
        columns = dict(zip(self.names, self.x[rows].T, strict=True))
        return Table.of(columns | {"fail": self.failed[rows]} | others)


def production(
    seed: int,
    rows: int = 1500,
    columns: int = 500,
    causes: int = 8,
    effects: tuple[float, float] = (0.4, 1.0),
    failure_rate: float = 0.07,
    action: str = "steady",
) -> Production:
    """Families of 1 to 10 sensors correlate at 0.3 to 0.95; half are skewed; 5% of cells are lost.

    Each cause is in a family of its own, with an effect in log-odds for each standard deviation.
    """
    random = np.random.default_rng(seed)
    families = np.repeat(np.arange(columns), random.integers(1, 11, columns))[:columns]
    count = families[-1] + 1
    shared = random.uniform(0.3, 0.95, count)[families]
    drivers = np.sqrt(shared) * random.standard_normal((rows, count))[:, families]
    drivers += np.sqrt(1 - shared) * random.standard_normal((rows, columns))
    skew = random.uniform(0.3, 1.0, columns)
    x = np.where(random.random(columns) < 0.5, np.exp(skew * drivers), drivers)

    chosen = random.choice(count, causes, replace=False)
    planted = np.array(
        [random.choice(np.flatnonzero(families == family)) for family in chosen], dtype=np.intp
    )
    acting = ACTIONS[action](drivers[:, planted], x[:, planted])
    sizes = np.linspace(*effects, causes) * random.choice([-1, 1], causes)
    log_odds = (acting - acting.mean(axis=0)) / acting.std(axis=0) @ sizes
    risk = expit(log_odds + brentq(lambda shift: expit(log_odds + shift).mean() - failure_rate, -50, 50))
    x[random.random(x.shape) < random.uniform(0, 0.1, columns)] = np.nan
    return Production(x, random.random(rows) < risk, risk, planted, families)


def secom() -> Table | None:
    """UCI's SECOM (McCann and Johnston, 2008), if SETPOINT_REFERENCE_DATA names a folder that holds it."""
    import polars

    folder = os.environ.get("SETPOINT_REFERENCE_DATA")
    if not folder:
        return None
    frame = polars.read_csv(Path(folder) / "secom.csv.gz", try_parse_dates=True, infer_schema_length=None)
    return Table.of({column.name: column.to_numpy() for column in frame})


def run_ctq(table: Table, **options: object) -> Outcome[CtqResult]:
    return analyse("ctq", table, **{"outcome": {"name": "fail"}} | options)


def points(names: list[str], x: Floats) -> list[dict[str, float | None]]:
    """Rows as predict takes them."""
    return [dict(zip(names, row, strict=True)) for row in np.where(np.isnan(x), None, x).tolist()]
