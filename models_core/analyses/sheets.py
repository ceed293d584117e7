"""Tables that several kinds share: one setting, and the run sheet that goes to the plant floor."""

from abc import abstractmethod
from collections.abc import Sequence

from pydantic import Field

from setpoint.models_core.analyses.kind import ProcessResult, Sheet
from setpoint.models_core.domain.definition import Definition
from setpoint.models_core.domain.spec import Cell, Record, Setting
from setpoint.models_core.predictive.assessment import Assessment
from setpoint.models_core.predictive.variance_shares import VarianceShare
from setpoint.models_core.screening.effects import Effects

QUALITY = "Model quality"


def setting_sheets(result: ProcessResult, found: Assessment, shares: list[VarianceShare]) -> list[Sheet]:
    """The setting, the responses there, then any covariates and sources of variance."""
    fields = ("name", "mean", "sd", "prediction_lower", "prediction_upper", "probability", "ppk")
    setting = Sheet("Setting", ["factor", "value"], [[name, value] for name, value in found.setting.items()])
    sheets = [
        with_ranges(setting, "value", result),
        with_limits(Sheet.of("Responses", found.responses, *fields), result),
    ]
    if found.covariates:
        assumed: list[list[Cell | bool | None]] = [
            [name, "varies as in the data" if value is None else value]
            for name, value in found.covariates.items()
        ]
        sheets.append(with_ranges(Sheet("Covariates", ["covariate", "assumed"], assumed), "assumed", result))
    if shares:
        rows: list[list[float | str | None]] = [
            [each.response, each.factor or "(noise)", each.share] for each in shares
        ]
        sheets.append(Sheet("Sources of variance", ["response", "source", "share"], rows))
    return sheets


def with_ranges(sheet: Sheet, last: str, result: ProcessResult) -> Sheet:
    """A table by factor, with each one's unit and the range of its runs after the column `last`."""
    factors = result.process.factors if result.process else []
    sheet = sheet.beside(last, "tested to", {spec.name: spec.high for spec in factors})
    sheet = sheet.beside(last, "tested from", {spec.name: spec.low for spec in factors})
    return sheet.beside(last, "unit", result.units)


def with_limits(sheet: Sheet, result: ProcessResult) -> Sheet:
    """A table by response, with each one's unit and what is wanted of it."""
    specs = result.process.responses if result.process else []
    for column, cells in (
        ("goal", {spec.name: None if spec.goal == "target" else spec.goal for spec in specs}),
        ("target", {spec.name: spec.target for spec in specs}),
        ("upper limit", {spec.name: spec.upper for spec in specs}),
        ("lower limit", {spec.name: spec.lower for spec in specs}),
        ("unit", response_units(result)),
    ):
        sheet = sheet.beside("name", column, cells)
    return sheet


def response_units(result: ProcessResult) -> dict[str, str]:
    return result.units | {
        spec.name: "share that passes" if spec.counts_passes else "share that fails"
        for spec in (result.process.responses if result.process else [])
        if spec.type == "pass_fail"
    }


def quality_sheets(result: ProcessResult) -> list[Sheet]:
    """Empty for a model that was stored without its quality."""
    if not (result.process and result.process.quality):
        return []
    records = [each.replace(verdict=each.verdict.replace("_", " ")) for each in result.process.quality]
    fields = ("name", "verdict", "runs", "r2", "predicted_r2", "prediction_error")
    return [Sheet.of(QUALITY, records, *fields).beside("prediction error", "unit", response_units(result))]


BOOKKEEPING = ("run", "standard order", "block")


class PlannedRun(Record):
    run: int = Field(description="Its place in the run order, from 1.")
    setting: Setting = Field(description="Each factor's value, in its own units.")


class PlannedRuns(Record):
    """The part of a result that gives a run sheet."""

    definition: Definition | None = Field(None, description="What to analyse the filled run sheet with.")

    @abstractmethod
    def run_sheet(self) -> Sheet:
        """Its first column numbers the runs."""


def run_sheet(runs: Sequence[PlannedRun], factors: list[str], responses: list[str], *fields: str) -> Sheet:
    """`fields` of the runs come between the run's number and its setting."""
    kept = Sheet.of("Run sheet", runs, "run", *fields)
    rows = [
        [*row, *(run.setting[name] for name in factors), *[None] * len(responses)]
        for row, run in zip(kept.rows, runs, strict=True)
    ]
    return Sheet(kept.title, [*kept.columns, *factors, *responses], rows)


def effect_sheets(name: str, found: Effects) -> list[Sheet]:
    """`name` is the response's, with its unit."""
    rows: list[list[Cell | bool | None]] = [
        [each.label, each.effect, each.p_value, each.active, ", ".join(each.aliases)]
        for each in found.effects
    ]
    return (
        [Sheet(f"Effects on {name}", ["term", "effect", "Lenth p value", "active", "aliases"], rows)]
        if rows
        else []
    )
