"""`python -m benchmarks.studies.secom`: `ctq` on UCI's SECOM, from the folder in SETPOINT_REFERENCE_DATA."""

import sys
from typing import get_args

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.harness import print_table
from benchmarks.production import points, run_ctq, secom
from setpoint.models_core.ctq.options import MethodName
from setpoint.models_core.ctq.results import CtqComparison, CtqValidation, HeldOutPerformance
from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.domain.table import Table

COMPARED = {"repeats": 2, "comparison_repeats": 2, "baselines": list(get_args(MethodName))}
# The paper gives no penalty or forest size. This penalty keeps about 150 columns, as the paper did.
PAPER = {
    "method": "bk_lasso",
    "scale": "zscore",
    "balance": "smote",
    "penalty": 0.01,
    "max_features": 150,
    "validation_effort": 1,
}
SETTINGS = {
    "defaults": {"sweep": True},
    "`forest`": {"classifier": "forest"},
    "`svm`": {"classifier": "svm"},
    "paper, `forest`": PAPER | {"sweep": True, "classifier": "forest", "trees": 100},
    "paper, `svm`": PAPER | {"sweep": True, "classifier": "svm"},
}


def figures(test: HeldOutPerformance) -> list[str]:
    auc = f"{test.auc:.3f} ± {test.auc_std_error:.3f}"
    return [auc, f"{test.balanced_error:.1%}", f"{test.average_precision:.2f}", f"{test.recall:.0%}"]


def after_one_cut(table: Table, share: float = 0.7) -> list[str]:
    """The stored model of the earlier parts scores all the later ones, and is never refitted."""
    past, later = np.split(np.argsort(table.values["time"], kind="stable"), [int(share * table.row_count)])
    earlier = table.take(past)
    (model,) = run_ctq(earlier, comparison_repeats=0).models.values()
    names = [one.column for one in model.inputs]
    x = np.column_stack([table.numbers(name)[later] for name in names])
    risks = [one.risk for one in model.predict(PredictRequest(points=points(names, x))).predictions]
    failed = table.numbers("fail")[later] == 1
    row = f"one model of the first {share:.0%}, on the rest ({failed.sum()} failures)"
    return [row, f"{roc_auc_score(failed, risks):.3f}", "", "", ""]


def print_aucs(field: str, comparisons: dict[str, list[CtqComparison]]) -> None:
    aucs = {name: {getattr(one, field): one.auc for one in row} for name, row in comparisons.items() if row}
    rows = ([key, *(f"{column[key]:.3f}" for column in aucs.values())] for key in aucs["defaults"])
    print()
    print_table([field, *aucs], rows)


def main(table: Table) -> None:
    result = run_ctq(table).result
    print(result.summary, end="\n\n")
    tests = {
        f"5 folds × {result.validation.repeats} repeats": result.validation,
        "past to future": result.validation.future,
    }
    print_table(
        ["Test", "AUC", "Balanced error", "Average precision", "Recall"],
        [*([name, *figures(test)] for name, test in tests.items()), after_one_cut(table)],
    )
    runs: dict[str, CtqValidation] = {
        name: run_ctq(table, **COMPARED | options).result.validation for name, options in SETTINGS.items()
    }
    print_aucs("method", {name: run.by_method for name, run in runs.items()})
    print_aucs("blocks", {name: run.by_blocks for name, run in runs.items()})
    print_aucs("feature_count", {"defaults": runs["defaults"].by_feature_count})
    print("\nPast to future:", "; ".join(f"{name} {run.future.auc:.3f}" for name, run in runs.items()))


if __name__ == "__main__":
    main(secom() or sys.exit("Set SETPOINT_REFERENCE_DATA to a folder that holds secom.csv.gz."))
