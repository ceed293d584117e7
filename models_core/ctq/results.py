"""The parts of a critical-to-quality result."""

from typing import Literal

from pydantic import Field

from setpoint.models_core.domain.spec import Record

Direction = Literal[
    "raises", "lowers", "raises_both_ways", "lowers_both_ways", "raises_when_blank", "lowers_when_blank"
]


class RankedColumn(Record):
    name: str = Field(description="The column; for a level of a text column, `column = level`.")
    frequency: float = Field(description="Share of bootstrap samples that chose it. High by chance too.")
    coefficient: float = Field(description="Mean coefficient, with column and outcome in standard scores.")
    direction: Direction = Field(
        description="What a higher value does to the risk, or to a measured outcome; "
        "`both_ways`, what a value farther from `centre` does; `when_blank`, what having no value does."
    )
    twin: str | None = Field(
        None,
        description="If it acts by how far it departs from a like sensor, that one. `direction` is for the departure.",
    )
    centre: float | None = Field(description="Where the effect turns, if it does. Rough: not a set point.")
    selected: bool


class CorrelatedGroup(Record):
    """Columns that move together, of which the Lasso keeps one at random."""

    members: list[str] = Field(description="Best first; each correlates strongly with the first.")
    frequency: float = Field(description="Share of bootstrap samples that chose any member.")
    selected: bool = Field(description="Some member is selected.")


class DroppedColumn(Record):
    name: str
    reason: str = Field(
        description="`excluded`, `missing`, `constant`, `identifier`, `restates_outcome` or `not_numeric`."
    )


class HeldOutPerformance(Record):
    """On parts that took no part in ranking or training.

    `r2` and `rmse` are for a measured outcome, and the rest for pass or fail; the others are null.
    """

    auc: float | None = Field(None, description="Area under the ROC curve; 0.5 is chance.")
    auc_std_error: float | None = Field(None, description="From the number of parts, or of lots, tested.")
    average_precision: float | None = Field(None, description="Chance gives the failure rate.")
    balanced_error: float | None = Field(None, description="Mean of the miss and false-alarm rates.")
    recall: float | None = Field(None, description="Share of failures caught at `false_alarm_rate`.")
    r2: float | None = None
    rmse: float | None = None


class RocPoint(Record):
    false_alarm_rate: float
    recall: float


class PrecisionPoint(Record):
    recall: float
    precision: float


class HeldOutCurves(Record):
    """Empty for a measured outcome."""

    roc: list[RocPoint] = Field(default_factory=list)
    precision_recall: list[PrecisionPoint] = Field(default_factory=list)


class CtqComparison(HeldOutPerformance):
    """One way to choose columns. All comparisons share their folds: the first `comparison_repeats`."""

    method: str
    blocks: int = Field(description="The `blocks` option; only methods that split the columns use it.")
    feature_count: int
    chosen_per_sample: float = Field(description="Mean number of columns with a coefficient.")


class PeriodPerformance(HeldOutPerformance):
    """Trained on all the earlier parts, and tested on one period."""

    past_rows: int
    rows: int


class FuturePerformance(HeldOutPerformance):
    """The mean over the periods, weighted by their failures, or for a measured outcome by their parts."""

    periods: list[PeriodPerformance] = Field(description="Earliest first.")


class CtqValidation(HeldOutPerformance, HeldOutCurves):
    feature_count: int = Field(description="Columns that the model uses.")
    folds: int
    repeats: int
    false_alarm_rate: float
    group: str | None = Field(description="The column of lots, each of which stayed in one fold.")
    time: str | None = Field(description="The column that ordered the parts.")
    future: FuturePerformance | None = Field(description="Null where the order of making is unknown.")
    by_feature_count: list[CtqComparison] = Field(description="Against the number of columns kept.")
    by_method: list[CtqComparison] = Field(description="The chosen method, then the baselines.")
    by_blocks: list[CtqComparison] = Field(description="The sweep over K, if asked for.")


class OutcomeDescription(Record):
    name: str
    rows: int
    fail: str | None = Field(None, description="The failing label; null for a measured outcome.")
    failures: int | None = None
    failure_rate: float | None = Field(None, description="A part with a higher risk counts as an alarm.")
