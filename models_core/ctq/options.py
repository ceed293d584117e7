"""What a request says about the search for critical-to-quality characteristics."""

from typing import Literal

from pydantic import Field

from setpoint.models_core.ctq.scaling import ScaleName
from setpoint.models_core.domain.spec import ExcludedRows, Name, NamedSpec, Spec

MethodName = Literal["bk_lasso_refit", "bk_lasso", "lasso", "k_split_lasso", "bootstrap_lasso", "t_test"]
MAX_COLUMNS = 20_000
USUAL_MAX_MISSING = 0.2


class OutcomeSpec(NamedSpec):
    """The result to explain: pass or fail under any two labels, or a measured number."""

    name: Name = Field(description="The outcome's column.", examples=["result"])
    fail: Name | None = Field(
        None,
        description="The failing label, as text. Default: one such as FAIL or NG, else the rarer.",
        examples=["fail"],
    )


class CtqOptions(Spec):
    outcome: OutcomeSpec = Field(description="What to explain. Every other column is a candidate.")
    exclude_rows: ExcludedRows = Field(default_factory=list)
    exclude: list[Name] = Field(
        default_factory=list, max_length=MAX_COLUMNS, description="Columns that are not candidates."
    )
    keep: list[Name] = Field(
        default_factory=list,
        max_length=MAX_COLUMNS,
        description="Measurements to keep though they look like an identifier or a copy of the outcome.",
    )
    time: Name | None = Field(
        None, description="When each part was made, as a time or a number. Default: the finest time column."
    )
    group: Name | None = Field(
        None,
        description="Each part's lot; the model is tested on whole lots that it has not seen. Default: a column "
        "named as a lot or batch.",
    )
    drift: bool | None = Field(
        None,
        description="Without a time column: whether the rows are in the order of making. Default: found.",
    )
    max_missing: float = Field(
        USUAL_MAX_MISSING, ge=0, le=0.9, description="Drop columns with a larger share missing."
    )
    scale: ScaleName = Field(
        "ranks", description="Take each column by its ranks, which tames wild values, or by its values."
    )
    balance: Literal["weights", "smote"] = Field(
        "weights", description="How to make up for failures being rare."
    )
    method: MethodName = Field("bk_lasso_refit", description="How the columns are ranked.")
    bootstrap_samples: int = Field(
        50, ge=2, le=500, description="How many random redraws of the parts the ranking rests on."
    )
    blocks: int = Field(10, ge=1, le=500, description="How many blocks the columns are searched in.")
    penalty: float | None = Field(
        None,
        ge=0.005,
        le=1,
        description="The least correlation with the outcome that lets a column in. Default: from the data.",
    )
    max_features: int = Field(40, ge=1, le=200, description="How many of the top columns the model uses.")
    classifier: Literal["blend", "extra_trees", "forest", "svm", "linear"] = Field(
        "blend",
        description="What scores the parts, such as a forest with random cuts (`extra_trees`), or that with a "
        "regression (`blend`).",
    )
    trees: int = Field(400, ge=10, le=1000, description="Trees in a forest.")
    folds: int = Field(
        5,
        ge=3,
        le=10,
        description="The parts are split into this many portions, and each in turn tests a model made without it.",
    )
    repeats: int | None = Field(
        None,
        ge=1,
        le=10,
        description="How often that test is repeated. Default: 4, or fewer with many failures.",
    )
    validation_effort: float = Field(
        0.2, gt=0, le=1, description="The share of the redraws and trees that each test uses."
    )
    false_alarm_rate: float = Field(
        0.1,
        gt=0,
        lt=1,
        description="The share of good parts that may be flagged, for stating how many failures are caught.",
    )
    baselines: list[MethodName] = Field(
        ["t_test"], max_length=6, description="Other methods to test on the same parts."
    )
    sweep: bool = Field(False, description="Also test 3, 4, 5, 8, 10, 15, 20, 25 and 30 blocks.")
    comparison_repeats: int = Field(
        1,
        ge=0,
        le=10,
        description="How many of the repeats also test the other methods, blocks and numbers of columns.",
    )
    false_discovery_rate: float = Field(
        0.05,
        ge=0.01,
        le=0.25,
        description="The share of false findings tolerated among the columns reported.",
    )
    shuffles: int = Field(
        499,
        ge=199,
        le=999,
        description="How often the outcome is shuffled, to learn what chance alone would find.",
    )
    group_correlation: float = Field(
        0.7, ge=0.3, le=0.999, description="Columns that correlate this strongly are reported together."
    )
