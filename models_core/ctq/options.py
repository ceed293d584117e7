"""What a request says about the search for critical-to-quality characteristics."""

from typing import Literal

from pydantic import Field

from setpoint.models_core.ctq.scaling import ScaleName
from setpoint.models_core.domain.spec import Name, NamedSpec, Spec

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
        description="Each part's lot, which stays in one fold. Default: a column named as a lot or batch.",
    )
    max_missing: float = Field(
        USUAL_MAX_MISSING, ge=0, le=0.9, description="Drop columns with a larger share missing."
    )
    scale: ScaleName = Field("ranks", description="Normal scores of the ranks, or z-scores.")
    balance: Literal["weights", "smote"] = Field("weights", description="How the classes are made equal.")
    method: MethodName = Field("bk_lasso_refit", description="How the columns are ranked.")
    bootstrap_samples: int = Field(50, ge=2, le=500, description="Q, the number of bootstrap samples.")
    blocks: int = Field(10, ge=1, le=500, description="K, the number of blocks of columns.")
    penalty: float | None = Field(
        None, ge=0.005, le=1, description="The Lasso's penalty, as a correlation. Default: from the data."
    )
    max_features: int = Field(40, ge=1, le=200, description="How many of the top columns the model uses.")
    classifier: Literal["blend", "extra_trees", "forest", "svm", "linear"] = Field(
        "blend",
        description="What scores the parts. `extra_trees` is a forest with random cuts; `blend` adds a regression.",
    )
    trees: int = Field(400, ge=10, le=1000, description="Trees in a forest.")
    folds: int = Field(5, ge=3, le=10, description="Folds of the cross-validation.")
    repeats: int | None = Field(
        None,
        ge=1,
        le=10,
        description="Repeats of the cross-validation. Default: 4, or fewer with many failures.",
    )
    validation_effort: float = Field(
        0.2, gt=0, le=1, description="The share of `bootstrap_samples` and `trees` that each fold uses."
    )
    false_alarm_rate: float = Field(0.1, gt=0, lt=1, description="The rate at which `recall` is stated.")
    baselines: list[MethodName] = Field(
        ["t_test"], max_length=6, description="Other methods to validate on the same folds."
    )
    sweep: bool = Field(False, description="Also validate K = 3, 4, 5, 8, 10, 15, 20, 25 and 30.")
    comparison_repeats: int = Field(
        1, ge=0, le=10, description="How many of the repeats also serve baselines, sweep and column counts."
    )
    false_discovery_rate: float = Field(
        0.05, ge=0.01, le=0.25, description="The share of false findings tolerated in `selected`."
    )
    shuffles: int = Field(499, ge=199, le=999, description="Shuffles of the outcome that set the threshold.")
    group_correlation: float = Field(
        0.7, ge=0.3, le=0.999, description="Columns that correlate this strongly are reported together."
    )
