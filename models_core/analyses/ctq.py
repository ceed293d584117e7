"""Kind `ctq`: the few measurements behind the failures in wide production data."""

from functools import cache, partial

from pydantic import Field

from setpoint.models_core.analyses.kind import Inputs, Kind, Outcome, Result, Sheet, TableRequest
from setpoint.models_core.ctq.options import CtqOptions
from setpoint.models_core.ctq.parts import read_parts
from setpoint.models_core.ctq.results import (
    CorrelatedGroup,
    CtqComparison,
    CtqValidation,
    DroppedColumn,
    OutcomeDescription,
    RankedColumn,
)
from setpoint.models_core.ctq.roles import read_roles
from setpoint.models_core.ctq.study import Study
from setpoint.models_core.ctq.validation import validate
from setpoint.models_core.ctq.wording import cautions, summarise
from setpoint.models_core.domain.model import new_model_id
from setpoint.models_core.domain.progress import Progress, stage


class CtqRequest(CtqOptions, TableRequest):
    """Find the critical-to-quality characteristics of an outcome."""


class CtqResult(Result):
    model_id: str = Field(description="Scores new parts through predict.")
    outcome: OutcomeDescription
    selected: list[str] = Field(description="Columns tied to the outcome beyond chance, best first.")
    ranking: list[RankedColumn] = Field(description="Every usable column, best first.")
    groups: list[CorrelatedGroup] = Field(description="Correlated columns around the top of the ranking.")
    dropped: list[DroppedColumn]
    penalty: float = Field(description="The Lasso's penalty on all the parts, as a correlation.")
    validation: CtqValidation

    def sheets(self) -> list[Sheet]:
        validation = self.validation
        top = [
            one for place, one in enumerate(self.ranking) if one.selected or place < validation.feature_count
        ]
        groups = Sheet(
            "Correlated groups",
            ["members", "frequency", "selected"],
            [[", ".join(group.members), group.frequency, group.selected] for group in self.groups],
        )
        tests = {"cross-validation": validation, "past to future": validation.future}
        held_out = Sheet(
            "Validation",
            ["test", *(name.replace("_", " ") for name in self._figures)],
            [[name, *(getattr(test, one) for one in self._figures)] for name, test in tests.items() if test],
        )
        twins = ["twin"] * any(one.twin for one in top)
        sheets = [
            Sheet.of(
                "Top of the ranking", top, "name", "selected", "direction", "frequency", "coefficient", *twins
            ),
            held_out,
            groups,
            self._compared("Methods, on shared folds", validation.by_method, "method"),
            self._compared("Columns kept, on shared folds", validation.by_feature_count, "feature_count"),
            self._compared(
                "Sweep over K, on shared folds", validation.by_blocks, "blocks", "chosen_per_sample"
            ),
            Sheet.of("Dropped columns", self.dropped, "name", "reason"),
        ]
        return [sheet for sheet in sheets if sheet.rows]

    @property
    def _figures(self) -> list[str]:
        names = ["auc", "auc_std_error", "balanced_error", "average_precision", "recall", "r2", "rmse"]
        return [name for name in names if getattr(self.validation, name) is not None]

    def _compared(self, title: str, comparisons: list[CtqComparison], *fields: str) -> Sheet:
        return Sheet.of(title, comparisons, *fields, *self._figures)


def run(inputs: Inputs, request: CtqRequest, progress: Progress) -> Outcome[CtqResult]:
    parts = read_parts(inputs.require_table(), request)
    progress(0.03)
    studied = cache(partial(Study.of, parts, request, request.seed))
    validation, calibration = validate(
        parts, request, request.seed, stage(progress, 0.03, 0.97), meanwhile=lambda: studied().scorer
    )
    study = studied()
    ranking, outcome = study.ranked_columns(), parts.outcome.describe()
    selected = [column.name for column in ranking if column.selected]
    result = CtqResult(
        summary=summarise(outcome, len(ranking), selected, validation),
        model_id=new_model_id(),
        outcome=outcome,
        selected=selected,
        ranking=ranking,
        groups=study.groups(),
        dropped=parts.dropped,
        penalty=study.training.penalty,
        validation=validation,
    )
    notices = [*parts.notices, *cautions(study, validation)]
    return Outcome(result, notices, {result.model_id: study.model(calibration)})


KIND = Kind(
    name="ctq",
    purpose="Find the few measurements behind the failures in wide production data.",
    request=CtqRequest,
    result=CtqResult,
    check=lambda inputs, request: read_roles(inputs.require_table(), request),
    run=run,
    long=True,
    heavy_imports=("scipy.special", "sklearn.linear_model", "sklearn.metrics", "sklearn.svm", "sklearn.tree"),
)
