"""`python -m benchmarks.studies.ctq_patterns`: a bad chamber, twin sensors and telling blanks, against peers."""

import sys
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import print_table
from benchmarks.production import production, run_ctq
from benchmarks.studies.ctq import mean_and_error
from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.domain.table import Table

ROWS, NEW_ROWS, SENSORS = 1500, 3000, 100


@dataclass(frozen=True)
class Case:
    """Correlated, skewed and partly missing sensors with no effect, and the columns `planted` among them."""

    seed: int
    planted: dict[str, np.ndarray]
    risk: np.ndarray
    causes: set[str]

    def table(self) -> Table:
        failed = np.random.default_rng([2, self.seed]).random(len(self.risk)) < self.risk
        return production(self.seed, len(self.risk), SENSORS, causes=0).table(**self.planted, fail=failed)


def bad_chamber(seed: int, rows: int = ROWS) -> Case:
    chambers = np.char.add("C", np.random.default_rng([1, seed]).integers(1, 25, rows).astype(str))
    return Case(seed, {"chamber": chambers}, np.where(chambers == "C17", 0.5, 0.04), {"chamber = C17"})


def twin_sensors(seed: int, rows: int = ROWS) -> Case:
    """They correlate at 0.97."""
    level, gap = np.random.default_rng([1, seed]).standard_normal((2, rows))
    left, right = (200 + 5 * (0.985**0.5 * level + side * 0.015**0.5 * gap) for side in (1, -1))
    return Case(seed, {"left": left, "right": right}, expit(1.4 * gap - 3.3), {"left", "right"})


def over_range(seed: int, rows: int = ROWS) -> Case:
    """The highest 5% of readings are blank, and only those parts fail more."""
    flow = np.random.default_rng([1, seed]).standard_normal(rows)
    over = flow > 1.645
    return Case(seed, {"flow": np.where(over, np.nan, flow)}, np.where(over, 0.5, 0.04), {"flow"})


CASES = {"One chamber of 24": bad_chamber, "Twin sensors": twin_sensors, "Blank when over range": over_range}


def peer_aucs(table: Table) -> list[float]:
    """Both are given a column for each level, and the regression one for each sensor's blanks."""
    columns = []
    for name in sorted(set(table.names) - {"fail"}):
        values = table.values[name]
        columns += (
            [values == level for level in np.unique(values)] if table.types[name] == "text" else [values]
        )
    x, y = np.column_stack(columns), table.numbers("fail")
    lasso = LogisticRegressionCV(
        Cs=np.logspace(-2, 0, 5),
        l1_ratios=[1],
        solver="liblinear",
        scoring="roc_auc",
        use_legacy_attributes=False,
    )
    peers = (
        make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), lasso),
        HistGradientBoostingClassifier(learning_rate=0.05, max_depth=3, random_state=0),
    )
    return [
        roc_auc_score(y[ROWS:], peer.fit(x[:ROWS], y[:ROWS]).predict_proba(x[ROWS:])[:, 1]) for peer in peers
    ]


def trial(case: Case) -> list[float]:
    """Whether the causes are selected, how much else is, and each model's AUC on new parts."""
    table = case.table()
    outcome = run_ctq(table.take(np.arange(ROWS)), seed=case.seed, repeats=1, comparison_repeats=0)
    (model,) = outcome.models.values()
    cells = {one.column: table.values[one.column][ROWS:].tolist() for one in model.inputs}
    new = [
        {name: cell if cell == cell else None for name, cell in zip(cells, row, strict=True)}
        for row in zip(*cells.values(), strict=True)
    ]
    risks = [one.risk for one in model.predict(PredictRequest(points=new)).predictions]
    selected = set(outcome.result.selected)
    own = [outcome.result.validation.auc, roc_auc_score(table.numbers("fail")[ROWS:], risks)]
    return [case.causes <= selected, len(selected - case.causes), *own, *peer_aucs(table)]


def row(name: str, runs: int) -> list[str]:
    found, others, *aucs = np.array([trial(CASES[name](seed, ROWS + NEW_ROWS)) for seed in range(runs)]).T
    return [name, f"{found.mean():.0%}", f"{others.mean():.2f}", *(mean_and_error(auc, 3) for auc in aucs)]


if __name__ == "__main__":
    header = [
        "Cause",
        "Found",
        "Others selected",
        "AUC reported",
        "On new parts",
        "L1 logistic",
        "Gradient boosting",
    ]
    print_table(header, (row(name, int(sys.argv[1]) if sys.argv[1:] else 30) for name in CASES))
